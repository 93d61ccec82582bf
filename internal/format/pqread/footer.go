package pqread

import "errors"

// checkCounts refuses a footer that would make arrow-go allocate by a number that its bytes do not bear out.
func checkCounts(footer []byte) error {
	const schemaField, childrenField = 2, 5
	var elements, children int64
	t := thrift{data: footer}
	t.fields(func(id, kind int) {
		if id != schemaField || kind != thriftList {
			t.skip(kind)
			return
		}
		t.list(func(int) {
			var n int
			t.fields(func(id, kind int) { t.into(kind, id-childrenField+1, &n) })
			elements, children = elements+1, children+int64(uint32(n))
		})
	})
	switch {
	case t.short:
		return errors.New("it is malformed")
	case children > elements:
		return errors.New("its schema has fewer fields than it declares")
	}
	return nil
}
