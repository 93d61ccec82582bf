package pqread

import (
	"slices"
	"unsafe"
)

// splitProperties takes the keys and values out of a footer, whose memory they keep. A bloom filter among them has
// megabytes, which arrow-go would copy several times. A footer that is not plainly made comes back whole, with nil.
func splitProperties(footer []byte) (rest []byte, properties map[string]string) {
	const propertiesField, noStructs = 5, thriftStruct
	t, rest := thrift{data: footer}, footer
	t.fields(func(id, kind int) {
		if id != propertiesField || kind != thriftList || properties != nil {
			t.skip(kind)
			return
		}
		before := footer[:len(footer)-len(t.data)]
		properties = t.properties()
		rest = slices.Concat(before, []byte{noStructs}, t.data)
	})
	if t.short {
		return footer, nil
	}
	return rest, properties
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
