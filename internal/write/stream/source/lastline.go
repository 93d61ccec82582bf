package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/rowio/input"
	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
)

// No byte tells half a line from the last line of a finished file. So a line without an end is read only once its file
// has been left alone and no process has it open for writing, and is looked at again if the file grows all the same.
const (
	// quietTime is how long a followed file must have been left alone to count as finished.
	quietTime = time.Minute
	// briefTime is the same for a stream that ends with its input, which waits for that long.
	briefTime = 2 * time.Second
)

// localPath returns false for an object in a bucket, which never grows.
func localPath(name string) (string, bool) {
	path, isFileURL := strings.CutPrefix(name, "file://")
	if !isFileURL {
		return name, !input.IsURL(name)
	}
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	return strings.TrimPrefix(path, "localhost"), true
}

// quietFor returns how long a file has been left alone. A time that is ahead of our clock says nothing.
func (s *scan) quietFor(seen sighting) time.Duration {
	if age := time.Since(time.Unix(0, seen.modified)); age >= 0 {
		return age
	}
	return time.Since(s.began)
}

// finished reports whether the file's end also ends its last record. midLine says that no line end comes before it.
func (r *fileRead) finished(ctx context.Context, midLine bool) bool {
	path, local := localPath(r.file.Name)
	switch {
	case !local:
		return true
	case r.Follow && (!midLine || r.quietFor(r.seen) < quietTime), openForWriting(path):
		return false
	case midLine && parallel.Sleep(ctx, briefTime-r.quietFor(r.seen)) != nil:
		return false
	}
	info, err := os.Stat(path)
	return err != nil || info.Size() == r.seen.size
}

// endsWithObject reports whether the file is JSON Lines, and its last line has a whole object and no end. No wait can
// add to that record. A followed file is left to grow first, since each step back from such a line cuts it all again.
func (r *fileRead) endsWithObject() bool {
	if r.Follow {
		return false
	}
	size := min(r.seen.size, headBytes)
	end, err := r.read(r.seen.size-size, size)
	start := bytes.LastIndexByte(end, '\n') + 1
	if err != nil || start == 0 && size < r.seen.size || !bytes.HasSuffix(end, []byte("}")) ||
		!json.Valid(end[start:]) {
		return false
	}
	found, _ := r.detectDialect(true) // the read that follows reports any error
	return found != nil && found.Format == dialect.JSONLines
}

// settle notes that all of the file has been read, but for a last record that has no end yet, if it dangles.
func (r *fileRead) settle(dangles bool) {
	r.settled[r.file.Name] = r.seen
	path, _ := localPath(r.file.Name)
	delete(r.dangling, r.file.Name)
	switch {
	case !dangles:
	case r.Follow && (r.age < quietTime || openForWriting(path)):
		r.dangling[r.file.Name] = r.seen
	default:
		r.warnOfDangling(r.file.Name)
	}
}

// revisitDangling has the next look read each file again whose last record has become whole by being left alone.
func (s *scan) revisitDangling() {
	for name, seen := range s.dangling {
		switch path, _ := localPath(name); {
		case s.quietFor(seen) < quietTime:
		case openForWriting(path):
			s.warnOfDangling(name)
		default:
			delete(s.dangling, name)
			delete(s.settled, name)
		}
	}
}

func (s *scan) warnOfDangling(name string) {
	s.warnOnce("source_unfinished",
		"%s is still being written, so its last record, which has no end yet, is left for later", name)
}

// stepBack moves a mark that follows a line without an end to the start of that record, if the file has grown since.
// It returns how many bytes of the record had been read.
func (r *fileRead) stepBack(ctx context.Context, found *dialect.Dialect) (had int64, err error) {
	end := r.mark.Offset
	if end == r.seen.size || end == int64(found.Start) ||
		bytes.HasSuffix(r.tail, []byte("\n")) || found.Format == dialect.JSON && bytes.HasSuffix(r.tail, []byte("}")) {
		return 0, nil
	}
	r.moveToStart(found)
	records := cutter{parser: r.parser, name: r.file.Name, dialect: found, line: found.StartLine}
	err = r.blocks(ctx, r.mark.Offset, end, func(block []byte) error {
		records.pending = slices.Concat(records.pending, block)
		chunk, err := records.cut(false)
		r.moveOver(chunk.Data, records.line)
		return err
	})
	return end - r.mark.Offset, err
}

// resumeAt returns where to go on in a chunk whose first bytes were read when the file ended with them.
func (f *feeder) resumeAt(ctx context.Context, chunk input.Chunk, had int64) (int64, error) {
	if chunk.Dialect == nil || had == 0 || had >= chunk.Len() {
		return min(had, chunk.Len()), nil
	}
	start := int64(chunk.Dialect.Cut(chunk.Data[:had]))
	_, rest := chunk.Split(start)
	length, _ := rest.Take(1)
	half, _ := rest.Split(had - start)
	whole, _ := rest.Split(length)
	switch {
	case start == had:
		return had, nil
	case bytes.Equal(bytes.TrimRight(half.Data, "\r\n"), bytes.TrimRight(whole.Data, "\r\n")):
		return start + length, nil
	}
	if err := f.prepare(chunk); err != nil {
		return 0, err
	}
	// Unless the half gave a row, the table has nothing of the record.
	resume, mended := start, true
	err := f.withRow(ctx, half, func(stored arrow.RecordBatch) error {
		if chunk.Dialect.IsJSON() { // an object that was whole cannot grow
			resume = had
			return nil
		}
		mended = false
		return f.withRow(ctx, whole, func(right arrow.RecordBatch) error {
			if array.RecordEqual(stored, right) {
				resume = start + length
			}
			mended = resume > start || f.from.Replaces != nil && f.from.Replaces(stored, right)
			return nil
		})
	})
	if err == nil && !mended {
		err = fault.Refused.New("source_line_grew", "%s, line %d had no end and was taken for the last of a "+
			"finished file, but has grown since, and the whole line would not replace the row that it gave: undo the "+
			"commit that has that row with `hudictl rollback TABLE INSTANT --completed`, which takes the stream back too",
			chunk.Name, rest.Line)
	}
	return resume, err
}

// withRow lends a record's row to use, unless the record is bad.
func (f *feeder) withRow(ctx context.Context, record input.Chunk, use func(arrow.RecordBatch) error) error {
	record, err := f.converted(record)
	if err == nil {
		_, err = f.text.decode(ctx, record, func(batch rows.Batch) error {
			if batch.Record.NumRows() == 0 {
				return nil
			}
			return use(batch.Record)
		})
	}
	if errors.Is(err, fault.BadInput) {
		return nil
	}
	return err
}
