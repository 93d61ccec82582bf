package input

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/hudictl/hudictl/internal/atomicfile"
	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/fsync"
	"github.com/hudictl/hudictl/internal/phrase"
)

// Reject is a bad record, and a line of the rejects file.
type Reject struct {
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	Record string `json:"record"`
	// Bytes stands in for a Record that is not UTF-8, which JSON would damage.
	Bytes []byte `json:"record_base64,omitempty"`

	at   int32
	unit string
}

func (r *Reject) setRecord(text []byte) {
	if r.Record = string(text); !utf8.Valid(text) {
		r.Bytes = []byte(r.Record)
	}
}

func (r Reject) String() string {
	if r.Column == "" {
		return fmt.Sprintf("%s, %s %d: %s", r.File, r.unit, r.Line, r.Reason)
	}
	return fmt.Sprintf("%s, %s %d, column %q: %s", r.File, r.unit, r.Line, r.Column, r.Reason)
}

// RejectsFile keeps bad records as JSON Lines.
type RejectsFile struct {
	Count int64
	first Reject
	most  *int64
	file  *os.File
}

// OpenRejects opens the file of Options.Rejects, and empties it unless records are to be added to those it has.
func OpenRejects(opts Options, add bool) (*RejectsFile, error) {
	if holdsOtherData(opts.Rejects) {
		return nil, fault.Usage.New("bad_flag_value",
			"--rejects %s names a file that holds something other than rejected records; name a new file, or delete that one",
			phrase.Word(opts.Rejects))
	}
	mode := os.O_TRUNC
	if add {
		mode = os.O_APPEND
	}
	f, err := os.OpenFile(opts.Rejects, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return nil, errRejects(err)
	}
	// Where the name cannot be synced, as in /dev/fd or a directory that may not be read, the records still can.
	_ = fsync.Dir(filepath.Dir(opts.Rejects))
	return &RejectsFile{file: f, most: opts.MaxRejects}, nil
}

// holdsOtherData keeps a slip such as `write TABLE --rejects data.csv` from emptying the data.
func holdsOtherData(path string) bool {
	const start = `{"file":`
	// The name of a descriptor, such as /dev/stderr, may lead to a log.
	if atomicfile.Special(path) {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, len(start))
	n, _ := f.Read(head)
	return string(head[:n]) != start[:n]
}

func errRejects(err error) error {
	if err == nil {
		return nil
	}
	return fault.Failed.New("rejects_failed", "cannot keep the rejected records: %w", err)
}

// Add writes records. It returns bad input once there are more than Options.MaxRejects.
func (f *RejectsFile) Add(rejects []Reject) error {
	if len(rejects) == 0 {
		return nil
	}
	out := bufio.NewWriter(f.file)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	for _, r := range rejects {
		if f.Count++; f.Count == 1 {
			f.first = r
		}
		if err := lines.Encode(r); err != nil {
			return errRejects(err)
		}
		if f.most != nil && f.Count > *f.most {
			return errors.Join(errRejects(out.Flush()), fault.BadInput.New("too_many_rejects",
				"more than %d record(s) are bad, which is the most that --max-rejects allows; see %s. The first: %s", *f.most, f.file.Name(), f.first))
		}
	}
	return errRejects(out.Flush())
}

// Sync makes the records durable, as they must be before the rows around them are committed.
func (f *RejectsFile) Sync() error {
	if info, err := f.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errRejects(err)
	}
	return errRejects(fsync.File(f.file))
}

// Close syncs and closes the file.
func (f *RejectsFile) Close() error { return errors.Join(f.Sync(), errRejects(f.file.Close())) }
