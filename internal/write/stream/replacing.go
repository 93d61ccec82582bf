package stream

import (
	"bytes"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/format/sortkey"
	"github.com/hudictl/hudictl/internal/write/keyed"
)

// replacing returns the session's source.From.Replaces. Only an upsert replaces a row: one of the same key
// and partition whose ordering values are not greater.
func (s *session) replacing() func(first, second arrow.RecordBatch) bool {
	if s.intent.Op != keyed.Upsert {
		return nil
	}
	table := s.snap.Config
	placing := slices.Concat(table.KeyFields, table.PartitionFields, []string{schema.DeletedColumn})
	deciding := slices.Concat(placing, table.OrderingFields)
	return func(first, second arrow.RecordBatch) bool {
		for i, column := range first.Schema().Fields() {
			within := func(field string) bool { return strings.HasPrefix(field, column.Name+".") }
			fixed := slices.Contains(placing, column.Name) || slices.ContainsFunc(deciding, within)
			order := func(row arrow.RecordBatch) []byte { return sortkey.Append(nil, row.Columns()[i:i+1], 0) }
			if fixed && !array.Equal(first.Column(i), second.Column(i)) ||
				slices.Contains(table.OrderingFields, column.Name) && bytes.Compare(order(first), order(second)) > 0 {
				return false
			}
		}
		return true
	}
}
