package logfile

import (
	"errors"
	"fmt"
	"iter"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/hfile"
)

// step is how much of a block's content is held at a time, and about the most that a batch has.
func (b *Block) step() int64 { return min(max(b.file.Memory.Part(128), 64<<10), 4<<20) }

// Damaged returns the error for a block whose rows are needed and cannot be read.
func (b *Block) Damaged(cause error) error {
	return fault.Damaged(b.file.Name, fmt.Errorf("the log block at byte %d: %w", b.Start, cause))
}

func (b *Block) contentWindow() *window {
	return &window{file: b.file, offset: b.contentFrom, end: b.contentFrom + b.contentSize, step: b.step()}
}

// finish returns the error, if any, of reading a block's content to its end.
func (b *Block) finish(in *window) error {
	switch {
	case in.failure != nil:
		return in.failure
	case in.short:
		return b.Damaged(errCutShort)
	case in.offset != in.end:
		return b.Damaged(errors.New("it is longer than its records"))
	}
	return nil
}

// Records yields the undecoded records of an Avro block. Each is valid until the next.
func (b *Block) Records() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		in, limit := b.contentWindow(), b.file.Memory.StoredRow()
		version, count := in.int32(), in.int32()
		if !in.short && (version < 1 || version > contentVersion) {
			yield(nil, b.Damaged(fmt.Errorf("its content has the unknown version %d", version)))
			return
		}
		for ; count > 0; count-- {
			size := int64(in.int32())
			if size > limit.Bytes && size <= in.end-in.offset {
				yield(nil, fault.Refused.New(spill.CodeLimit, "%s has a row that takes %s", b.file.Name, limit.Passed()))
				return
			}
			record := in.next(size)
			if in.short {
				break
			}
			if !yield(record, nil) {
				return
			}
		}
		if err := b.finish(in); err != nil {
			yield(nil, err)
		}
	}
}

// HFile opens the content of an HFile block.
func (b *Block) HFile() (*hfile.File, error) {
	return hfile.Open(b.Content(), b.contentSize, b.file.Name)
}
