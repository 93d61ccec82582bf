package pqread

import (
	"errors"
	"slices"
	"unsafe"
)

var errNewerType = errors.New("a logical type of a newer Parquet")

// screenFooter prepares a footer for arrow-go. It refuses counts that the bytes do not bear out, by which arrow-go
// would allocate, and a logical type that arrow-go does not know. It takes out the keys and values, which keep the
// footer's memory: a bloom filter among them has megabytes, which arrow-go would copy several times.
func screenFooter(footer []byte) (rest []byte, properties map[string]string, err error) {
	const schemaField, propertiesField, emptyList = 2, 5, thriftStruct
	var elements, children int64
	var newer bool
	t, rest := thrift{data: footer}, footer
	t.fields(func(id, kind int) {
		switch {
		case id == schemaField && kind == thriftList:
			t.list(func(int) {
				count, unknown := t.schemaElement()
				elements, children, newer = elements+1, children+int64(uint32(count)), newer || unknown
			})
		case id == propertiesField && kind == thriftList && properties == nil:
			before := footer[:len(footer)-len(t.data)]
			properties = t.properties()
			rest = slices.Concat(before, []byte{emptyList}, t.data)
		default:
			t.skip(kind)
		}
	})
	switch {
	case t.short:
		err = errors.New("it is malformed")
	case children > elements:
		err = errors.New("its schema has fewer fields than it declares")
	case newer:
		err = errNewerType
	}
	return rest, properties, err
}

// schemaElement returns an element's number of children, and whether it has a logical type that arrow-go does not know.
func (t *thrift) schemaElement() (children int, unknown bool) {
	const childrenField, logicalField = 5, 10
	const unusedType, lastKnownType = 9, 18 // 18 is GEOGRAPHY
	t.fields(func(id, kind int) {
		if id != logicalField || kind != thriftStruct {
			t.into(kind, id-childrenField+1, &children)
			return
		}
		unknown = true
		t.fields(func(id, kind int) {
			unknown = unknown && (id < 1 || id > lastKnownType || id == unusedType || kind != thriftStruct)
			t.skip(kind)
		})
	})
	return children, unknown
}

// properties keeps the first value of each key.
func (t *thrift) properties() map[string]string {
	properties := map[string]string{}
	t.list(func(kind int) {
		var pair [2][]byte
		t.short = t.short || kind != thriftStruct
		t.fields(func(id, kind int) {
			if kind == thriftBinary && (id == 1 || id == 2) {
				pair[id-1] = t.take(t.uvarint())
			} else {
				t.skip(kind)
			}
		})
		if _, twice := properties[string(pair[0])]; !twice && pair[1] != nil {
			properties[string(pair[0])] = unsafe.String(unsafe.SliceData(pair[1]), len(pair[1]))
		}
	})
	return properties
}
