package input

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/localfile"
	"github.com/hudictl/hudictl/internal/base/phrase"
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

func (r Reject) String() string {
	if r.Column == "" {
		return fmt.Sprintf("%s, %s %d: %s", r.File, r.unit, r.Line, r.Reason)
	}
	return fmt.Sprintf("%s, %s %d, column %q: %s", r.File, r.unit, r.Line, r.Column, r.Reason)
}

// RejectsFile adds bad records to a file as JSON Lines. It never takes anything out of the file,
// which may have the only copy of a record that came through a pipe.
type RejectsFile struct {
	Count int64
	first Reject
	most  *int64
	// file is nil in a dry run.
	file *os.File
	// torn says that the file ends in the middle of a line, as a kill can leave it.
	torn bool
	// held has the lines that are not in the file yet. A reading that starts again drops them.
	held spool
}

// OpenRejects opens the file of Options.Rejects, if there is one. A dry run writes only to a pipe or a device.
func OpenRejects(opts Options) (_ *RejectsFile, err error) {
	f := &RejectsFile{most: opts.MaxRejects, held: spool{tempDir: opts.TempDir}}
	if opts.Rejects == "" || opts.DryRun && !localfile.Special(opts.Rejects) {
		return f, nil
	}
	if f.file, err = os.OpenFile(opts.Rejects, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, errRejects(err)
	}
	f.torn = endsInMidLine(opts.Rejects)
	// Where the name cannot be synced, as in /dev/fd or a directory that may not be read, the records still can.
	_ = localfile.SyncDir(filepath.Dir(opts.Rejects))
	return f, nil
}

func endsInMidLine(path string) bool {
	if localfile.Special(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	last := make([]byte, 1)
	_, err = file.ReadAt(last, size-1)
	return err == nil && last[0] != '\n'
}

// checkRejects keeps a slip such as `write TABLE --rejects data.csv` from damaging the data.
func checkRejects(path string) error {
	// The name of a descriptor, such as /dev/stderr, may lead to a log.
	if path == "" || localfile.Special(path) {
		return nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return errRejects(err)
	}
	defer file.Close()
	for lines := bufio.NewReader(file); err == nil; {
		var line []byte
		if start, _ := lines.Peek(1); len(start) == 0 || start[0] == '{' || start[0] == '\n' {
			line, err = lines.ReadBytes('\n')
			if isReject(bytes.TrimSpace(line)) {
				continue
			}
		}
		return fault.Usage.New("bad_flag_value",
			"--rejects %s names a file that holds something other than rejected records; name another file", phrase.Word(path))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errRejects(err)
}

// isReject also takes the start of one, which is what a kill leaves.
func isReject(line []byte) bool {
	const start = `{"file":"`
	if !bytes.HasPrefix(line, []byte(start)) {
		return bytes.HasPrefix([]byte(start), line)
	}
	var r Reject
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&r)
	return errors.Is(err, io.ErrUnexpectedEOF) || err == nil && r.Reason != "" && bytes.Contains(line, []byte(`"record":`))
}

func errRejects(err error) error {
	if err == nil {
		return nil
	}
	return fault.Failed.New("rejects_failed", "cannot keep the rejected records: %w", err)
}

// report says what becomes of the records, and shows the first.
func (f *RejectsFile) report() string {
	if f.file == nil {
		return "a dry run does not keep them. The first: " + f.first.String()
	}
	return "they are added to " + f.file.Name() + ". The first: " + f.first.String()
}

// Add holds records for Keep. It returns bad input once there are more than Options.MaxRejects.
func (f *RejectsFile) Add(rejects []Reject) error {
	lines := json.NewEncoder(&f.held)
	lines.SetEscapeHTML(false)
	for _, r := range rejects {
		f.Count++
		if f.Count == 1 {
			f.first = r
		}
		if f.file != nil {
			if err := lines.Encode(r); err != nil {
				return errRejects(err)
			}
		}
		if f.most != nil && f.Count > *f.most {
			return fault.BadInput.New("too_many_rejects",
				"more than %d record(s) are bad, which is the most that --max-rejects allows; %s", *f.most, f.report())
		}
	}
	return nil
}

// Keep makes the records durable, as they must be before the rows around them are committed.
func (f *RejectsFile) Keep() error {
	if f.held.size == 0 {
		return nil
	}
	err := errors.Join(f.appendHeld(), f.held.Close())
	f.held = spool{tempDir: f.held.tempDir}
	if info, statErr := f.file.Stat(); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return errRejects(cmp.Or(err, statErr))
	}
	return errRejects(localfile.Sync(f.file))
}

// appendHeld writes whole lines at a time, so that those of two processes do not mix.
func (f *RejectsFile) appendHeld() error {
	const blockBytes = 1 << 20
	var block []byte
	if f.torn {
		block, f.torn = []byte("\n"), false
	}
	lines := bufio.NewReader(io.NewSectionReader(&f.held, 0, f.held.size))
	for {
		line, ended := lines.ReadBytes('\n')
		block = append(block, line...)
		if ended == nil && len(block) < blockBytes {
			continue
		}
		if _, err := f.file.Write(block); err != nil || errors.Is(ended, io.EOF) {
			return err
		}
		block = block[:0]
		if ended != nil {
			return ended
		}
	}
}

// Close drops the records that were not kept.
func (f *RejectsFile) Close() error {
	if f.file == nil {
		return nil
	}
	return errRejects(errors.Join(f.held.Close(), f.file.Close()))
}
