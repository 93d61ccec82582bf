package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/hudictl/hudictl/internal/rowio/input"
	"github.com/hudictl/hudictl/internal/rowio/input/dialect"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (r *fileRead) fingerprint(offset int64, tail []byte) string {
	sum := sha256.Sum256(slices.Concat(r.head[:min(offset, edgeBytes)], tail))
	return fmt.Sprintf("%x", sum[:12])
}

// findMark finds the file's mark by its identity or its name. A mark counts only if all that it read is still there.
func (r *fileRead) findMark(ctx context.Context) error {
	defer r.lookout.spend(time.Now())
	old := r.byName[r.file.Name]
	for _, mark := range slices.Compact([]*Mark{r.byIdentity[r.seen.identity], old}) {
		if mark == nil || mark.Offset > r.seen.size {
			continue
		}
		if known, err := r.adopt(ctx, mark); known || err != nil {
			return err
		}
	}
	r.lastID++
	r.mark, r.stored, r.tail = Mark{ID: r.lastID, Fingerprint: r.fingerprint(0, nil)}, new(Mark), nil
	if old != nil && old.Offset > 0 && !r.replaced[old.ID] {
		r.replaced[old.ID] = true
		r.Input.Log.Warn(r.file.Name+" was truncated or replaced, and is read from its start", "code", "source_replaced")
	}
	return nil
}

// adopt takes a mark for the file's, if the bytes before it are the same.
func (r *fileRead) adopt(ctx context.Context, mark *Mark) (known bool, err error) {
	size := min(mark.Offset, edgeBytes)
	r.tail, err = r.read(mark.Offset-size, size)
	if err != nil || r.fingerprint(mark.Offset, r.tail) != mark.Fingerprint {
		return false, err
	}
	crc, err := r.checksum(ctx, 0, 0, mark.Offset)
	if err != nil || mark.CRC != 0 && mark.CRC != crc {
		return false, err
	}
	rewritten := mark.Identity != r.seen.identity || mark.Size == r.seen.size && mark.Modified != r.seen.modified
	if mark.CRC == 0 && mark.Offset > 2*edgeBytes && rewritten {
		r.warnOnce("source_unchecked", "%s may have been replaced, but its position has no checksum, and its first "+
			"and last KiB are the same, so it is not read again; if its rows differ, load it with `hudictl write`",
			r.file.Name)
	}
	r.mark, r.stored = *mark, mark
	r.mark.CRC = crc
	return true, nil
}

// checksum adds a range of the file to the checksum of the bytes before it.
func (r *fileRead) checksum(ctx context.Context, crc uint32, from, to int64) (uint32, error) {
	err := r.blocks(ctx, from, to, func(block []byte) error {
		crc = crc32.Update(crc, castagnoli, block)
		return nil
	})
	return crc, err
}

// blocks lends a range of the file to use, a part at a time.
func (r *fileRead) blocks(ctx context.Context, from, to int64, use func([]byte) error) error {
	buffer := make([]byte, min(to-from, r.blockBytes()))
	for ; from < to; from += int64(len(buffer)) {
		block := buffer[:min(to-from, int64(len(buffer)))]
		if err := r.fill(block, from); err != nil {
			return err
		}
		if err := cmp.Or(ctx.Err(), use(block)); err != nil {
			return err
		}
	}
	return nil
}

func (r *fileRead) blockBytes() int64 {
	if input.IsURL(r.file.Name) {
		return bucketBytes
	}
	return chunkBytes
}

// moveToStart puts the mark before the file's first record.
func (r *fileRead) moveToStart(found *dialect.Dialect) {
	r.mark.Offset, r.mark.CRC, r.tail = 0, 0, nil
	r.moveOver(r.head[:found.Start], found.StartLine)
}

// moveOver moves the mark over the next bytes of the file.
func (r *fileRead) moveOver(data []byte, nextLine int64) {
	r.tail = slices.Concat(r.tail, data[max(0, len(data)-edgeBytes):])
	r.tail = r.tail[max(0, len(r.tail)-edgeBytes):]
	r.mark.Offset, r.mark.Line = r.mark.Offset+int64(len(data)), nextLine
	r.mark.Fingerprint, r.mark.CRC = r.fingerprint(r.mark.Offset, r.tail), crc32.Update(r.mark.CRC, castagnoli, data)
}

// moveToEnd makes the mark of a file that is read whole stand for all of its bytes.
func (r *fileRead) moveToEnd(ctx context.Context) (err error) {
	// An object of a usual size is fetched once, for the checksum and the rows.
	if input.IsURL(r.file.Name) && r.mark.Offset < r.seen.size && r.seen.size <= 4*bucketBytes {
		all, err := r.read(0, r.seen.size)
		if err != nil {
			return err
		}
		r.content = bytes.NewReader(all)
	}
	if r.mark.CRC, err = r.checksum(ctx, r.mark.CRC, r.mark.Offset, r.seen.size); err != nil {
		return err
	}
	size := min(r.seen.size, edgeBytes)
	r.tail, err = r.read(r.seen.size-size, size)
	r.mark.Whole, r.mark.Offset, r.mark.Fingerprint = true, r.seen.size, r.fingerprint(r.seen.size, r.tail)
	return err
}
