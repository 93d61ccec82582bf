package pqread

import "encoding/binary"

// thrift reads Thrift's compact protocol. Once short is set, because the data ends or makes no sense, it reads zeros.
type thrift struct {
	data  []byte
	short bool
	depth int
}

// The types of a Thrift field.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftByte   = 3
	thriftI16    = 4
	thriftI32    = 5
	thriftI64    = 6
	thriftDouble = 7
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// into stores an integer field in the target for its id, counted from 1, and skips any other field.
func (t *thrift) into(kind, id int, targets ...*int) {
	if kind == thriftI32 && id >= 1 && id <= len(targets) && targets[id-1] != nil {
		*targets[id-1] = int(int32(zigzag(t.uvarint())))
		return
	}
	t.skip(kind)
}

func (t *thrift) fields(visit func(id, kind int)) {
	t.depth++
	t.short = t.short || t.depth > maxDepth
	for id := 0; !t.short; {
		first := t.take(1)
		if t.short || first[0] == 0 {
			break
		}
		tag := int(first[0])
		id += tag >> 4
		if tag>>4 == 0 {
			id = int(zigzag(t.uvarint()))
		}
		visit(id, tag&0xf)
	}
	t.depth--
}

// skip knows the types that page headers and footers hold.
func (t *thrift) skip(kind int) {
	switch kind {
	case thriftTrue, thriftFalse:
	case thriftI16, thriftI32, thriftI64:
		t.uvarint()
	case thriftByte:
		t.take(1)
	case thriftDouble:
		t.take(8)
	case thriftBinary:
		t.take(t.uvarint())
	case thriftList:
		t.list(t.skip)
	case thriftStruct:
		t.fields(func(_, kind int) { t.skip(kind) })
	default:
		t.short = true
	}
}

// list refuses booleans, which take a byte there and none as a field. So every element takes up some data.
// An empty list may have any type, or as fastparquet writes it, none.
func (t *thrift) list(visit func(kind int)) {
	tag := t.take(1)
	t.depth++
	if t.short || t.depth > maxDepth || tag[0]&0xf <= thriftFalse && tag[0]>>4 != 0 {
		t.short = true
		return
	}
	count := uint64(tag[0] >> 4)
	if count == 0xf {
		count = t.uvarint()
	}
	for ; count > 0 && !t.short; count-- {
		visit(int(tag[0] & 0xf))
	}
	t.depth--
}

func (t *thrift) take(n uint64) (taken []byte) {
	t.short = t.short || n > uint64(len(t.data))
	if !t.short {
		taken, t.data = t.data[:n], t.data[n:]
	}
	return taken
}

func (t *thrift) uvarint() uint64 {
	value, n := binary.Uvarint(t.data)
	if n <= 0 {
		t.short = true
		return 0
	}
	t.data = t.data[n:]
	return value
}

func zigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }
