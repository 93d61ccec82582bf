package pqwrite

import "encoding/binary"

// structure is a struct of Thrift, the form of Parquet's metadata; arrow-go keeps its own Thrift code internal.
// Each value stands at the id of its field, and nil is a field that is left out. Ids rise by at most 15 at a time.
type structure []any

// encoded is a structure that is in the compact protocol already. Many of them cost far less to keep.
type encoded []byte

// The types of Thrift's compact protocol.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftInt32  = 5
	thriftInt64  = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// appendTo appends the struct in the compact protocol.
func (s structure) appendTo(dst []byte) []byte {
	last := 0
	for id, value := range s {
		if value != nil {
			out, kind := appendThrift(append(dst, 0), value)
			out[len(dst)] = byte(id-last)<<4 | kind
			dst, last = out, id
		}
	}
	return append(dst, 0)
}

// appendThrift appends a value, and returns its type. An int is Thrift's i32.
func appendThrift(dst []byte, value any) (_ []byte, kind byte) {
	switch value := value.(type) {
	case bool:
		if value {
			return dst, thriftTrue
		}
		return dst, thriftFalse
	case int:
		return binary.AppendVarint(dst, int64(value)), thriftInt32
	case int64:
		return binary.AppendVarint(dst, value), thriftInt64
	case string:
		return append(binary.AppendUvarint(dst, uint64(len(value))), value...), thriftBinary
	case []byte:
		return append(binary.AppendUvarint(dst, uint64(len(value))), value...), thriftBinary
	case []int:
		return appendList(dst, thriftInt32, value), thriftList
	case []string:
		return appendList(dst, thriftBinary, value), thriftList
	case []structure:
		return appendList(dst, thriftStruct, value), thriftList
	case []encoded:
		return appendList(dst, thriftStruct, value), thriftList
	case encoded:
		return append(dst, value...), thriftStruct
	}
	return value.(structure).appendTo(dst), thriftStruct
}

func appendList[T any](dst []byte, kind byte, items []T) []byte {
	dst = append(dst, byte(min(len(items), 15))<<4|kind)
	if len(items) >= 15 {
		dst = binary.AppendUvarint(dst, uint64(len(items)))
	}
	for _, item := range items {
		dst, _ = appendThrift(dst, item)
	}
	return dst
}
