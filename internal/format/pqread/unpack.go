package pqread

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/hudictl/hudictl/internal/base/spill"
)

// An unpacker decompresses a page in little memory. It stops soon after the size that the page should have.
type unpacker func(to spill.Scratch, from *bufio.Reader, size int64) error

var unpackers = map[compress.Compression]unpacker{
	compress.Codecs.Snappy: unpackSnappy,
	compress.Codecs.Gzip: func(to spill.Scratch, from *bufio.Reader, size int64) error {
		in, err := gzip.NewReader(from)
		if err != nil {
			return err
		}
		return copyAtMost(to, in, size)
	},
	compress.Codecs.Zstd: func(to spill.Scratch, from *bufio.Reader, size int64) error {
		in, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return err
		}
		defer in.Close()
		return copyAtMost(to, in, size)
	},
}

func copyPlain(to spill.Scratch, from *bufio.Reader, size int64) error {
	return copyAtMost(to, from, size)
}

func copyAtMost(to io.Writer, from io.Reader, size int64) error {
	_, err := io.CopyBuffer(to, io.LimitReader(from, size+1), make([]byte, asideWindow))
	return err
}

var errSnappy = errors.New("it copies bytes from before its start")

// unpackSnappy is our own, since the libraries decode Snappy's block format only from and into memory.
func unpackSnappy(to spill.Scratch, from *bufio.Reader, size int64) error {
	if stated, err := binary.ReadUvarint(from); err != nil || stated != uint64(size) {
		return errPageSize
	}
	out := snappyOutput{file: to, recent: make([]byte, 0, 2*asideWindow+maxSnappyCopy)}
	for out.start+int64(len(out.recent)) < size {
		length, distance, err := snappyElement(from)
		switch {
		case err != nil:
		case distance < 0:
			err = out.literal(from, min(length, size+1))
		default:
			err = out.repeat(int(length), distance)
		}
		if err != nil {
			return err
		}
	}
	_, err := to.Write(out.recent[to.Size()-out.start:])
	return err
}

const maxSnappyCopy = 64

// snappyElement reads how many bytes come next, and how far back they are copied from, or -1 if they follow.
func snappyElement(from *bufio.Reader) (length, distance int64, _ error) {
	tag, err := from.ReadByte()
	if err != nil {
		return 0, 0, err
	}
	length = int64(tag>>2) + 1
	extra := [4]int{max(int(length)-60, 0), 1, 2, 4}[tag&3]
	field, err := from.Peek(extra)
	number := int64(load(field))
	_, _ = from.Discard(len(field)) // they are buffered
	switch {
	case tag&3 == 1:
		return int64(tag>>2&7) + 4, int64(tag>>5)<<8 | number, err
	case tag&3 > 1:
		return length, number, err
	case extra > 0:
		return number + 1, -1, err
	}
	return length, -1, err
}

// snappyOutput keeps the last bytes in memory, as nearly all copies are of those.
type snappyOutput struct {
	file spill.Scratch
	// recent begins at the offset start. All that is before it, and some of it, is in the file.
	recent []byte
	start  int64
}

func (o *snappyOutput) makeRoom() error {
	if len(o.recent) < 2*asideWindow {
		return nil
	}
	_, err := o.file.Write(o.recent[o.file.Size()-o.start:])
	dropped := len(o.recent) - asideWindow
	o.recent, o.start = append(o.recent[:0], o.recent[dropped:]...), o.start+int64(dropped)
	return err
}

func (o *snappyOutput) literal(from io.Reader, length int64) (err error) {
	for length > 0 && err == nil {
		var added []byte
		o.recent, added = extend(o.recent, int(min(length, int64(cap(o.recent)-len(o.recent)))))
		length -= int64(len(added))
		if _, err = io.ReadFull(from, added); err == nil {
			err = o.makeRoom()
		}
	}
	return err
}

func (o *snappyOutput) repeat(length int, distance int64) error {
	source := int64(len(o.recent)) - distance
	if distance == 0 || o.start+source < 0 {
		return errSnappy
	}
	var added []byte
	o.recent, added = extend(o.recent, length)
	if source < 0 {
		if _, err := o.file.ReadAt(added, o.start+source); err != nil {
			return err
		}
		return o.makeRoom()
	}
	// The bytes may overlap their source, and then repeat.
	for done := 0; done < length; {
		done += copy(added[done:], o.recent[source:source+distance+int64(done)])
	}
	return o.makeRoom()
}
