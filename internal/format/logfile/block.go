// Package logfile reads and writes Hudi's log files, which are sequences of blocks of rows, deletes and commands.
package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/julian"
	"github.com/hudictl/hudictl/internal/store"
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
	// Calendar is assumed of the blocks that other engines wrote.
	Calendar julian.Calendar
	// Memory sets the size of batches, and the limit on a row.
	Memory spill.Bound
}

// Fetch reads the whole file into memory. In a bucket that is one request, in place of several for each block.
func (f *File) Fetch() error {
	data := make([]byte, f.Size)
	if _, err := io.ReadFull(io.NewSectionReader(f.ReaderAt, 0, f.Size), data); err != nil {
		return err
	}
	f.ReaderAt = bytes.NewReader(data)
	return nil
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
		block.Damage = block.parse(in)
		if block.Damage != nil && in.failure == nil {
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

// Headers returns the blocks of a stored log of a known size. The log is closed again, so their content cannot be read.
func Headers(ctx context.Context, st *store.Store, key string, size int64) ([]*Block, error) {
	reader, err := st.NewReader(ctx, key, size)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return (&File{ReaderAt: reader, Name: key, Size: size}).Blocks()
}
