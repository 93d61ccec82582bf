package sortkey

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hudictl/hudictl/internal/format/schema"
)

var errCut = errors.New("a sort key is cut short")

// Converter returns a function that brings a key up to date after its columns' types have been promoted.
// It reports false if the columns are not the same ones, or if a new type orders the values differently.
func Converter(from, to []schema.Field) (convert func(key []byte) ([]byte, error), ok bool) {
	if len(from) != len(to) {
		return nil, false
	}
	same := true
	for i := range from {
		was, now := from[i].Type, to[i].Type
		if !strings.EqualFold(from[i].Name, to[i].Name) || !schema.Promotes(was, now) || isText(was) != isText(now) {
			return nil, false
		}
		same = same && was.Equal(now)
	}
	if same {
		return func(key []byte) ([]byte, error) { return key, nil }, true
	}
	return func(key []byte) (converted []byte, _ error) {
		for i := range from {
			size := sizeOf(key, from[i].Type)
			if size > len(key) {
				return nil, errCut
			}
			converted, key = appendWidened(append(converted, key[0]), key[1:size], from[i].Type, to[i].Type), key[size:]
		}
		return converted, nil
	}, true
}

func isText(t schema.Type) bool { return t.Kind == schema.String || t.Kind == schema.Bytes }

// sizeOf returns the length of a key's first value, with the byte that says whether it is null.
func sizeOf(key []byte, t schema.Type) int {
	switch {
	case len(key) == 0 || key[0] == 0:
		return 1
	case isText(t):
		text, _, _ := bytes.Cut(key, []byte{0, 0})
		return len(text) + 2
	case t.Kind == schema.Boolean:
		return 2
	case t.Kind == schema.Decimal:
		return 17
	}
	return 9
}

func appendWidened(dst, value []byte, from, to schema.Type) []byte {
	if len(value) == 0 {
		return dst
	}
	whole := func() int64 { return int64(binary.BigEndian.Uint64(value) ^ signBit) }
	switch wasWhole := from.Kind == schema.Int || from.Kind == schema.Long; {
	case wasWhole && to.Kind == schema.Float:
		return appendFloat(dst, float64(float32(whole())))
	case wasWhole && to.Kind == schema.Double:
		return appendFloat(dst, float64(whole()))
	case from.Kind == schema.Decimal:
		number := decimal128.New(whole(), binary.BigEndian.Uint64(value[8:]))
		return appendDecimal(dst, number.IncreaseScaleBy(int32(to.Scale-from.Scale)))
	}
	return append(dst, value...)
}
