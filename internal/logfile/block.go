// Package logfile reads and writes Hudi's log files, which are sequences of blocks of rows, deletes and commands.
package logfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hudictl/hudictl/timeline"
)

// Kind is the type of a block, in Hudi's numbering.
type Kind int32

// The kinds of block. Hudi has others, which hold no rows that we can read.
const (
	Command Kind = 0
	Deletes Kind = 1
	Corrupt Kind = 2
	Avro    Kind = 3
	HFile   Kind = 4
	Parquet Kind = 5
	CDC     Kind = 6
)

const (
	magic          = "#HUDI#"
	formatVersion  = 1
	contentVersion = 3
	// prefixBytes covers the magic and the length, which counts what follows it.
	prefixBytes = int64(len(magic)) + 8
	// rollbackCommand is the only command that Hudi has.
	rollbackCommand = "0"
)

// The keys of a block's header.
const (
	keyInstant   = 0
	keyTarget    = 1
	keySchema    = 2
	keyCommand   = 3
	keyCompacted = 4
	keyPartial   = 7
)

// Block is the header and the place of one block. A Corrupt one has as much of its header as could be read.
type Block struct {
	Kind    Kind
	Instant timeline.Time
	// Target is the instant whose earlier blocks a Command cancels.
	Target timeline.Time
	// Schema is the Avro schema of the rows, with meta columns.
	Schema string
	// Compacted holds the instants whose blocks this one stands in for.
	Compacted []timeline.Time
	// Partial says that the rows change only the columns that they have.
	Partial bool
	// Start and End bound the whole block in its file.
	Start, End int64
	// Damage says what is wrong with a Corrupt block.
	Damage error

	file        *File
	contentFrom int64
	contentSize int64
}

// File is the bytes of a log file.
type File struct {
	io.ReaderAt
	// Name is what errors call the file.
	Name string
	Size int64
}

// File returns the file that holds the block.
func (b *Block) File() *File { return b.file }

// Content returns the block's content, which for a Parquet block is a whole Parquet file.
func (b *Block) Content() *io.SectionReader {
	return io.NewSectionReader(b.file, b.contentFrom, b.contentSize)
}

// Blocks reads the header of every block. Bytes that are no whole block make a Corrupt one, which is what a writer
// that died leaves: whether that matters depends on the timeline. An error is the store's.
func (f *File) Blocks() ([]*Block, error) {
	const headerWindow = 16 << 10
	in := &window{file: f, end: f.Size, step: headerWindow}
	var blocks []*Block
	for in.offset < f.Size {
		block := &Block{file: f, Start: in.offset}
		if block.Damage = block.parse(in); block.Damage != nil && in.failure == nil {
			block.Kind = Corrupt
			in.seekMagic(block.Start + 1)
		}
		if in.failure != nil {
			return nil, in.failure
		}
		block.End = in.offset
		blocks = append(blocks, block)
	}
	return blocks, nil
}

var errCutShort = errors.New("it is cut short")

func (b *Block) parse(in *window) error {
	in.short = false
	if string(in.next(int64(len(magic)))) != magic {
		return errors.New("it does not begin as a block does")
	}
	length, version := in.int64(), in.int32()
	b.Kind = Kind(in.int32())
	if version != formatVersion && !in.short {
		return fmt.Errorf("it has the unknown format version %d", version)
	}
	command := b.parseHeader(in)
	b.contentSize = in.int64()
	b.contentFrom = in.offset
	in.skip(b.contentSize)
	new(Block).parseHeader(in) // the footer, which holds nothing yet
	trailer := in.int64()
	switch {
	case in.short:
		return errCutShort
	case in.offset-b.Start != prefixBytes+length || trailer != length+int64(len(magic)):
		return errors.New("its lengths disagree")
	case b.Kind == Command && (command != rollbackCommand || b.Target == ""):
		return errors.New("it holds an unknown command")
	case b.Kind == Corrupt:
		return errors.New("its writer marked it as corrupt")
	}
	return nil
}

func (b *Block) parseHeader(in *window) (command string) {
	const maxEntries = 64
	count := in.int32()
	in.short = in.short || count < 0 || count > maxEntries
	for ; count > 0 && !in.short; count-- {
		key, length := in.int32(), int64(in.int32())
		switch key {
		case keyInstant:
			b.Instant = timeline.Time(in.next(length))
		case keyTarget:
			b.Target = timeline.Time(in.next(length))
		case keySchema:
			b.Schema = string(in.next(length))
		case keyCommand:
			command = string(in.next(length))
		case keyCompacted:
			for instant := range strings.SplitSeq(string(in.next(length)), ",") {
				b.Compacted = append(b.Compacted, timeline.Time(instant))
			}
		case keyPartial:
			b.Partial = strings.EqualFold(string(in.next(length)), "true")
		default:
			in.skip(length)
		}
	}
	return command
}

// window reads a range of a file in steps. Once short is set, because the range ends or the store fails, it reads zeros.
type window struct {
	file        *File
	offset, end int64
	step        int64
	// buffer holds the bytes at offset.
	buffer, storage []byte
	short           bool
	failure         error
}

// peek returns the next n bytes and perhaps more, which are valid until the next read.
func (w *window) peek(n int64) []byte {
	if w.short = w.short || n < 0 || n > w.end-w.offset; w.short {
		return nil
	}
	if held := int64(len(w.buffer)); held < n {
		size := min(max(n, w.step), w.end-w.offset)
		if int64(cap(w.storage)) < size {
			w.storage = make([]byte, size)
		}
		copy(w.storage[:size], w.buffer)
		w.buffer = w.storage[:size]
		if read, err := w.file.ReadAt(w.buffer[held:], w.offset+held); int64(read) < size-held {
			w.short, w.failure, w.buffer = true, err, nil
		}
	}
	return w.buffer
}

func (w *window) next(n int64) []byte {
	data := w.peek(n)
	if w.short {
		return nil
	}
	w.buffer, w.offset = data[n:], w.offset+n
	return data[:n]
}

func (w *window) skip(n int64) {
	if w.short = w.short || n < 0 || n > w.end-w.offset; !w.short {
		w.buffer, w.offset = w.buffer[min(n, int64(len(w.buffer))):], w.offset+n
	}
}

func (w *window) int32() int32 {
	if data := w.next(4); data != nil {
		return int32(binary.BigEndian.Uint32(data))
	}
	return 0
}

func (w *window) int64() int64 {
	if data := w.next(8); data != nil {
		return int64(binary.BigEndian.Uint64(data))
	}
	return 0
}

// seekMagic moves to the first magic at or after an offset, or else to the end.
func (w *window) seekMagic(from int64) {
	const maxStep = 4 << 20
	w.offset, w.buffer, w.short = from, nil, false
	for step := w.step; ; step = min(2*step, maxStep) {
		data := w.peek(min(step, w.end-w.offset))
		if i := bytes.Index(data, []byte(magic)); i >= 0 {
			w.skip(int64(i))
			return
		}
		if w.short || int64(len(data)) == w.end-w.offset {
			w.offset = w.end
			return
		}
		w.skip(int64(len(data) - len(magic)))
	}
}
