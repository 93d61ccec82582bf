package keygen

import (
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/rows"
)

// What a key of several fields holds in place of a value.
const (
	NullPart  = "__null__"
	EmptyPart = "__empty__"
)

var errNoKey = errors.New("the record key is null or empty")

// KeyColumn returns the column whose values are the record keys as they stand, if there is one.
func (g *Generator) KeyColumn() (int, bool) {
	if len(g.keyFields) != 1 || g.Named || len(g.keyFields[0].path) > 1 || !isText(g.keyFields[0]) {
		return 0, false
	}
	return g.keyFields[0].path[0], true
}

func (g *Generator) locateKeys(batch rows.Batch, located *Located) (err error) {
	if located.Keys, err = g.Keys(batch.Record); err != nil {
		return err
	}
	keys := located.Keys
	if keys.Len() == 0 {
		return nil
	}
	offsets, hasNulls := keys.ValueOffsets(), keys.NullN() > 0
	for row := range located.Partition {
		if offsets[row] == offsets[row+1] || hasNulls && keys.IsNull(row) {
			if err := batch.Reject(row, g.keyFields[0].name, errNoKey); err != nil {
				return err
			}
			located.Partition[row] = Rejected
		}
	}
	return g.rejectAmbiguous(batch, located)
}

// Keys returns the rows' record keys, which may share their memory. That of a row without one is null or empty.
func (g *Generator) Keys(record arrow.RecordBatch) (*array.String, error) {
	if i, ok := g.KeyColumn(); ok {
		return record.Column(i).(*array.String), nil
	}
	columns := columnsOf(g.keyFields, record)
	n := int(record.NumRows())
	offsets, data := make([]int32, n+1), make([]byte, 0, 12*n*len(columns))
	for row := range n {
		switch {
		case g.Named:
			data = g.appendNamed(data, columns, row)
		case !columns[0].isNull(row):
			data = columns[0].appendText(data, row, g.clock(g.KeyClock))
		}
		if len(data) > math.MaxInt32 {
			return nil, fault.BadInput.New("bad_value", "the record keys of one batch exceed 2 GiB; choose a shorter key")
		}
		offsets[row+1] = int32(len(data))
	}
	return arrays.Strings(offsets, data), nil
}

func columnsOf(fields []field, record arrow.RecordBatch) []column {
	columns := make([]column, len(fields))
	for i := range fields {
		columns[i] = fields[i].in(record)
	}
	return columns
}

func (g *Generator) appendNamed(dst []byte, columns []column, row int) []byte {
	start, hasValue := len(dst), false
	for i := range columns {
		c := &columns[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(dst, c.name...), ':')
		if c.isNull(row) {
			dst = append(dst, NullPart...)
			continue
		}
		before := len(dst)
		dst = c.appendText(dst, row, g.clock(g.KeyClock))
		if len(dst) == before {
			dst = append(dst, EmptyPart...)
		} else {
			hasValue = true
		}
	}
	if !hasValue {
		return dst[:start]
	}
	return dst
}

// Compare orders record keys as Java does, by UTF-16 units. A base file's key range is in this order.
// It differs from the order of bytes only in putting U+E000 to U+FFFF after all other characters.
func Compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if x >= 0xEE && y >= 0xEE && (x >= 0xF0) != (y >= 0xF0) {
				return cmp.Compare(y, x)
			}
			return cmp.Compare(x, y)
		}
	}
	return strings.Compare(a, b)
}
