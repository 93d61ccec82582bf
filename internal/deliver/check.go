package deliver

import (
	"path/filepath"
	"strings"

	"github.com/hudictl/hudictl/internal/atomicfile"
	"github.com/hudictl/hudictl/internal/cursor"
	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/output"
	"github.com/hudictl/hudictl/internal/phrase"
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
	case j.EscapeFormulas && j.Format != output.CSV:
		problem = "--escape-formulas is for --format csv"
	case sameFile(j.Path, cursorPath), sameFile(j.Path, j.TokenPath), sameFile(cursorPath, j.TokenPath):
		problem = "-o, --cursor and --token-out each need a file of their own"
	default:
		return nil
	}
	return fault.Usage.New("conflicting_flags", "%s", problem)
}

func sameFile(a, b string) bool {
	absoluteA, _ := filepath.Abs(a)
	absoluteB, _ := filepath.Abs(b)
	return a != "" && absoluteA == absoluteB && !atomicfile.Special(a)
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
