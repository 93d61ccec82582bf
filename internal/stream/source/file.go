package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/fault"
	"github.com/hudictl/hudictl/internal/input"
	"github.com/hudictl/hudictl/internal/input/dialect"
)

// fileRead reads one file from its mark to the size that it was seen to have.
type fileRead struct {
	*scan
	file    input.Listed
	seen    sighting
	content io.ReaderAt

	mark *Mark
	// head is the file's first bytes, and tail those just before the mark's offset.
	head, tail []byte
}

var errChanged = errors.New("it was cut short, rewritten or removed while it was read")

const (
	printBytes = 1024
	// bucketBytes is read at once from a bucket, where each read is a request.
	bucketBytes = 8 << 20
	// quietTime is how long a file that can only be read whole must have been left alone before a fault in it counts.
	quietTime = time.Minute
)

func (r *fileRead) read(offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := r.content.ReadAt(data, offset)
	switch {
	case int64(n) == size:
		return data, nil
	case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
		return nil, r.changed()
	}
	return nil, fmt.Errorf("read %s: %w", r.file.Name, err)
}

func (r *fileRead) changed() error {
	return fault.Busy.New("source_changed", "%s: %w", r.file.Name, errChanged)
}

func (r *fileRead) print(offset int64, tail []byte) string {
	sum := sha256.Sum256(slices.Concat(r.head[:min(offset, printBytes)], tail))
	return fmt.Sprintf("%x", sum[:12])
}

func (r *fileRead) run(ctx context.Context) (err error) {
	if r.head, err = r.read(0, min(r.seen.size, headBytes)); err != nil {
		return err
	}
	if err := r.findMark(); err != nil {
		return err
	}
	if r.mark.Whole || !r.parser.InPlace(r.head) || isJSONArray(r.head) {
		return r.readWhole(ctx)
	}
	return r.readInPlace(ctx)
}

func isJSONArray(head []byte) bool {
	rest, opens := bytes.CutPrefix(bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\ufeff"))), []byte("["))
	rest = bytes.TrimSpace(rest)
	return opens && (len(rest) == 0 || rest[0] == '{' || rest[0] == ']')
}

// findMark knows a file again by its identity or its name, and only if the bytes that were read are still there.
func (r *fileRead) findMark() (err error) {
	known := []*Mark{r.byIdentity[r.seen.identity], r.byName[r.file.Name]}
	for _, mark := range known {
		if mark == nil || mark.Offset > r.seen.size {
			continue
		}
		size := min(mark.Offset, printBytes)
		if r.tail, err = r.read(mark.Offset-size, size); err != nil {
			return err
		}
		if r.print(mark.Offset, r.tail) == mark.Print {
			r.mark = mark
			return nil
		}
	}
	r.lastID++
	r.mark, r.tail = &Mark{ID: r.lastID, Print: r.print(0, nil)}, nil
	if old := known[1]; old != nil && old.Offset > 0 && !r.replaced[old.ID] {
		r.replaced[old.ID] = true
		r.Input.Log.Warn(r.file.Name+" was truncated or replaced, and is read from its start", "code", "source_replaced")
	}
	return nil
}

// advance moves the mark with a piece. atEnd says that all of the file, as it was seen, has been read.
func (r *fileRead) advance(piece *Piece, atEnd bool) error {
	if r.byName[r.mark.Name] == r.mark && r.mark.Name != r.file.Name {
		delete(r.byName, r.mark.Name)
	}
	r.mark.Name, r.mark.Identity, r.mark.Size, r.mark.Modified = r.file.Name, r.seen.identity, 0, 0
	if atEnd {
		r.mark.Size, r.mark.Modified = r.seen.size, r.seen.modified
	}
	r.remember(r.mark)
	piece.Mark = new(*r.mark)
	if piece.text != nil {
		piece.Position = fmt.Sprintf("%s:%d", r.file.Name, r.mark.Line-1)
	}
	return r.emit(piece)
}

func (r *fileRead) readInPlace(ctx context.Context) error {
	// An object in a bucket never grows, so its last line needs no end.
	complete := !r.Follow || input.IsURL(r.file.Name) && r.file.Name[:5] != "file:"
	found, err := r.detectDialect(complete)
	if err != nil || found == nil {
		r.settle(r.head[bytes.LastIndexAny(r.head, "\r\n")+1:])
		return err
	}
	if start := int64(found.Start); r.mark.Offset < start || r.mark.Line == 0 {
		r.mark.Offset, r.mark.Line, r.tail = start, found.StartLine, r.head[max(0, start-printBytes):start]
		r.mark.Print = r.print(start, r.tail)
	}
	records := cutter{name: r.file.Name, dialect: found, line: r.mark.Line}
	pieces := feeder{reading: r.reading, from: r.from, want: r.from.Want, pacer: &r.pacer, raw: true}
	for at := r.mark.Offset; at < r.seen.size && ctx.Err() == nil; {
		block, err := r.readOn(at, records.pending)
		if err != nil {
			return err
		}
		for more := range slices.Chunk(block, chunkBytes) {
			records.pending, at = slices.Concat(records.pending, more), at+int64(len(more))
			chunk, err := records.cut(complete && at == r.seen.size)
			if err == nil {
				chunk.AtEnd = chunk.AtEnd && at == r.seen.size
				err = pieces.feed(r.file.Adopt(chunk), r.placeInPlace)
			}
			if err != nil {
				return err
			}
		}
	}
	r.settle(records.pending)
	if pieces.text == nil && r.mark.Offset == r.seen.size {
		// It was touched, renamed or has only a header. The mark says so, and the next start need not open it.
		return r.advance(&Piece{}, true)
	}
	return ctx.Err()
}

// settle notes that all of the file has been read, but for a rest that has no end yet.
func (r *fileRead) settle(rest []byte) {
	r.settled[r.file.Name] = r.seen
	if delete(r.dangling, r.file.Name); len(bytes.TrimSpace(rest)) > 0 {
		r.dangling[r.file.Name] = time.Unix(0, r.seen.modified)
	}
}

func (r *fileRead) detectDialect(complete bool) (found *dialect.Dialect, err error) {
	for {
		all := int64(len(r.head)) == r.seen.size
		if found, err = r.detect(r.file.Name, r.head, complete && all, r.from.Want.Table); found != nil || err != nil || all {
			return found, err
		}
		if r.head, err = r.read(0, min(r.seen.size, 4*int64(len(r.head)))); err != nil {
			return nil, err
		}
	}
}

// readOn returns the next bytes from an offset. It reads the bytes just before them again in the same call,
// so that a file which is truncated and grows again meanwhile is not taken for the same.
func (r *fileRead) readOn(at int64, pending []byte) ([]byte, error) {
	before := slices.Concat(r.tail, pending[max(0, len(pending)-printBytes):])
	before = before[max(0, len(before)-printBytes):]
	size := int64(chunkBytes)
	if input.IsURL(r.file.Name) {
		size = bucketBytes
	}
	block, err := r.read(at-int64(len(before)), int64(len(before))+min(size, r.seen.size-at))
	if err == nil && !bytes.HasPrefix(block, before) {
		err = r.changed()
	}
	return block[min(len(block), len(before)):], err
}

func (r *fileRead) placeInPlace(piece *Piece, part input.Chunk, nextLine int64) error {
	r.tail = slices.Concat(r.tail, part.Data[max(0, len(part.Data)-printBytes):])
	r.tail = r.tail[max(0, len(r.tail)-printBytes):]
	r.mark.Offset, r.mark.Line = r.mark.Offset+part.Len(), nextLine
	r.mark.Print = r.print(r.mark.Offset, r.tail)
	return r.advance(piece, r.mark.Offset == r.seen.size)
}

// readWhole reads a file that has no place to go on from, and passes over what the mark has had.
func (r *fileRead) readWhole(ctx context.Context) (err error) {
	size := min(r.seen.size, printBytes)
	if r.tail, err = r.read(r.seen.size-size, size); err != nil {
		return err
	}
	if r.mark.Whole && r.mark.Size == r.seen.size { // it was read to its end, and has only been touched or renamed
		r.settle(nil)
		return r.advance(&Piece{}, true)
	}
	pieces := feeder{reading: r.reading, from: r.from, pacer: &r.pacer}
	place := func(piece *Piece, part input.Chunk, nextLine int64) error {
		r.mark.Whole, r.mark.Offset, r.mark.Print = true, r.seen.size, r.print(r.seen.size, r.tail)
		r.mark.Consumed, r.mark.Line = r.mark.Consumed+part.Len(), nextLine
		return r.advance(piece, false)
	}
	skip, passedOn := r.mark.Consumed, error(nil)
	opened := io.NewSectionReader(r.content, 0, r.seen.size)
	err = r.parser.Chunks(ctx, r.file, opened, r.from.Want, func(want input.Want) { pieces.want = want }, func(chunk input.Chunk) error {
		had := min(skip, chunk.Len())
		_, chunk = chunk.Split(had)
		skip -= had
		if r.mayBeUnfinished() && chunk.Dangles() {
			return r.changed()
		}
		passedOn = pieces.feed(chunk, place)
		return passedOn
	})
	if passedOn == nil && (errors.Is(err, fault.BadInput) || errors.Is(err, errChanged)) && r.mayBeUnfinished() {
		r.warnOnce("source_unfinished", "%s may still be being written, and is tried again", r.file.Name)
		return nil
	}
	if err != nil {
		return err
	}
	r.mark.Whole, r.mark.Offset, r.mark.Print = true, r.seen.size, r.print(r.seen.size, r.tail)
	r.settle(nil)
	return r.advance(&Piece{}, true)
}

func (r *fileRead) mayBeUnfinished() bool {
	return r.Follow && time.Since(time.Unix(0, r.seen.modified)) < quietTime
}
