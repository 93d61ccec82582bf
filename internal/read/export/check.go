package export

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/localfile"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/protocol/cursor"
	"github.com/hudictl/hudictl/internal/protocol/token"
	"github.com/hudictl/hudictl/internal/rowio/output"
)

// Check refuses a job that cannot work, before anything is read. cursorPath may be empty.
func (j Job) Check(cursorPath string) error {
	for _, path := range []string{j.Path, cursorPath, j.TokenPath} {
		if strings.Contains(path, "://") {
			return fault.Usage.New("bad_flag_value", "-o, --cursor and --token-out take a local file, not a URL; --consumer keeps a cursor in the table")
		}
	}
	var problem string
	switch {
	case j.Format.Binary() && j.Width > 0:
		problem = "--format " + phrase.Word(j.Format) + " is not for a terminal; give -o FILE, or redirect the output"
	case j.Format == output.Parquet && j.Endless:
		problem = "a Parquet file is whole only at its end, and --follow has none; use --format jsonl, csv or arrow"
	case j.Format == output.ArrowFile && j.Endless:
		problem = "an Arrow file is whole only at its end, and --follow has none; a name that ends in .arrows gets a stream"
	case j.EscapeFormulas && j.Format != output.CSV:
		problem = "--escape-formulas is for --format csv"
	case sameFile(j.Path, cursorPath), sameFile(j.Path, j.TokenPath), sameFile(cursorPath, j.TokenPath):
		problem = "-o, --cursor and --token-out each need a file of their own"
	default:
		return checkTokenFile(j.TokenPath)
	}
	return fault.Usage.New("conflicting_flags", "%s", problem)
}

// checkTokenFile keeps a slip such as `--token-out rows.csv` from replacing the rows.
func checkTokenFile(path string) error {
	if path == "" || localfile.Special(path) {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil // it is new, or writing it will say what is wrong
	}
	defer file.Close()
	const most = 16 << 20
	held, _ := io.ReadAll(io.LimitReader(file, most))
	if _, err := token.Parse(string(held)); errors.Is(err, fault.Usage) && len(bytes.TrimSpace(held)) > 0 {
		return fault.Usage.New("bad_flag_value",
			"--token-out %s names a file that holds something other than a token; name another file", phrase.Word(path))
	}
	return nil
}

func sameFile(a, b string) bool {
	absoluteA, _ := filepath.Abs(a)
	absoluteB, _ := filepath.Abs(b)
	return a != "" && absoluteA == absoluteB && !localfile.Special(a)
}

// Start returns the token to read from. One that is given can start a new cursor, but not move one. The keeper may be nil.
func Start(keeper cursor.Keeper, given string) (string, error) {
	switch {
	case keeper == nil || keeper.Cursor().Token == "":
		return given, nil
	case given != "":
		return "", fault.Usage.New("conflicting_flags",
			"the cursor already holds a token; leave out --token, or remove the cursor file or consumer to start it there")
	}
	return keeper.Cursor().Token, nil
}
