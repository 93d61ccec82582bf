package input

import (
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/schema"
)

// decodeArrow returns the batch of a typed file as it is if that loses nothing and breaks no rule.
// Otherwise it returns nil, having checked and added the values one by one.
func (d *Decoder) decodeArrow() (arrow.RecordBatch, error) {
	in := d.chunk.record
	names := make([]string, in.NumCols())
	for i := range names {
		names[i] = in.ColumnName(i)
	}
	d.scanner = nil
	if err := d.bind(names, func(int) bool { return false }); err != nil {
		return nil, err
	}
	if record := d.passThrough(in); record != nil {
		return record, nil
	}
	for row := range int(in.NumRows()) {
		var cause error
		for i := 0; i < len(names) && cause == nil; i++ {
			if d.targets[i] >= 0 {
				cause = d.builder.AddArrow(d.targets[i], in.Column(i), row)
			}
		}
		if err := d.endRecord(span{Start: int32(row), End: int32(row)}, cause); err != nil {
			return nil, err
		}
	}
	return nil, nil // the builder has the rows
}

func (d *Decoder) passThrough(in arrow.RecordBatch) arrow.RecordBatch {
	if len(d.Nulls) > 0 { // they are spellings, so each value has to be spelled
		return nil
	}
	out := make([]arrow.Array, len(d.plan.Schema.Fields))
	for i, target := range d.targets {
		if target < 0 {
			continue
		}
		f := d.plan.Schema.Fields[target]
		natural, err := schema.TypeFromArrow(in.Column(i).DataType())
		if err != nil || d.plan.Watches(target) || natural.Kind.Nested() || !natural.Equal(f.Type) && (natural.Kind != schema.Int || f.Type.Kind != schema.Long) {
			return nil
		}
		if stamp, ok := in.Column(i).DataType().(*arrow.TimestampType); ok && stamp.TimeZone == "" && d.rules.Times.Zone != nil {
			return nil
		}
		if out[target], err = schema.Conform(in.Column(i), f.Type); err != nil || !f.Nullable && out[target].NullN() > 0 || !isText(out[target]) {
			return nil
		}
	}
	if slices.Contains(out, nil) {
		return nil
	}
	return array.NewRecordBatch(d.plan.Schema.Arrow(), out, in.NumRows())
}

// isText reports false for a string array with a value that is not UTF-8.
func isText(a arrow.Array) bool {
	if texts, ok := a.(*array.String); ok {
		for i := range texts.Len() {
			if !utf8.ValidString(texts.Value(i)) {
				return false
			}
		}
	}
	return true
}

// rowText spells the row of a typed file for the rejects file.
func rowText(record arrow.RecordBatch, row int) string {
	values := map[string]any{}
	for i, a := range record.Columns() {
		values[record.ColumnName(i)] = nil
		if a.DataType().ID() != arrow.NULL && a.IsValid(row) {
			values[record.ColumnName(i)] = a.ValueStr(row)
		}
	}
	text, _ := json.Marshal(values) // strings and nulls always encode
	return string(text)
}
