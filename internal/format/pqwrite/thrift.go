package pqwrite

import "encoding/binary"

// thrift appends Thrift's compact protocol, the form of Parquet's metadata. arrow-go keeps its own internal.
type thrift struct {
	out []byte
	// last is the id of the current struct's last field. Ids here rise by at most 15 at a time.
	last byte
}

// The protocol's types.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftInt32  = 5
	thriftInt64  = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

func (t *thrift) field(id, kind byte) { t.out, t.last = append(t.out, (id-t.last)<<4|kind), id }

func (t *thrift) stop() { t.out = append(t.out, 0) }

func (t *thrift) number(value int64) { t.out = binary.AppendVarint(t.out, value) }

func (t *thrift) length(n int) { t.out = binary.AppendUvarint(t.out, uint64(n)) }

func (t *thrift) bool(id byte, value bool) {
	if value {
		t.field(id, thriftTrue)
	} else {
		t.field(id, thriftFalse)
	}
}

func (t *thrift) int32(id byte, value int32) {
	t.field(id, thriftInt32)
	t.number(int64(value))
}

func (t *thrift) int64(id byte, value int64) {
	t.field(id, thriftInt64)
	t.number(value)
}

func (t *thrift) binary(id byte, value []byte) {
	t.field(id, thriftBinary)
	t.length(len(value))
	t.out = append(t.out, value...)
}

func (t *thrift) string(id byte, value string) { t.binary(id, []byte(value)) }

// list begins a list, whose elements follow.
func (t *thrift) list(id, kind byte, n int) {
	t.field(id, thriftList)
	t.out = append(t.out, byte(min(n, 15))<<4|kind)
	if n >= 15 {
		t.length(n)
	}
}

func (t *thrift) structure(id byte, fields func()) {
	t.field(id, thriftStruct)
	t.element(fields)
}

// element writes a struct that is not a field.
func (t *thrift) element(fields func()) {
	outer := t.last
	t.last = 0
	fields()
	t.stop()
	t.last = outer
}

func noFields() {}
