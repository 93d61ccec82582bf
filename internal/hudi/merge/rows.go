package merge

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// Rows are versions of rows, with their record keys. A column that partial rows lack is nil.
type Rows struct {
	Keys    *array.String
	Columns []arrow.Array

	// states is nil if none of the rows is a delete.
	states []state
	// aside is nil unless some columns are nil because they are out of memory.
	aside *aside
}

type state uint8

const (
	live state = iota
	// ordered is a delete that wins and loses as a row with its ordering values would.
	ordered
	// absolute is a delete without ordering values. It beats every earlier version, and every later one beats it.
	absolute
)

func (r *Rows) state(row int32) state {
	if r.states == nil {
		return live
	}
	return r.states[row]
}

func (r *Rows) size() int64 {
	const arrayBytes = 400
	size, keys := int64(len(r.states)), int64(r.Keys.Data().SizeInBytes())
	for _, column := range r.Columns {
		if column != nil && column != arrow.Array(r.Keys) {
			size += arrayBytes + int64(column.Data().SizeInBytes())
		}
	}
	return size + arrayBytes + keys
}

// Plan is rules applied to a list of columns.
type Plan struct {
	Rules
	fields []schema.Field
	// ordering holds positions in fields, and so do the next three, or -1.
	ordering                   []int
	deleted, operation, marker int
}

// Inputs returns the columns that merging looks at, where a table has them.
func (r Rules) Inputs() []string {
	return append([]string{schema.DeletedColumn, schema.OperationColumn, r.DeleteColumn}, r.Ordering...)
}

// Over applies the rules to rows of these fields, which include those of the Inputs that the table has.
func (r Rules) Over(fields []schema.Field) *Plan {
	index := schema.NewIndex(fields)
	find := func(name string) int {
		if i, ok := index.Find(name); ok && name != "" {
			return i
		}
		return -1
	}
	p := &Plan{Rules: r, fields: fields}
	p.deleted, p.operation, p.marker = find(schema.DeletedColumn), find(schema.OperationColumn), find(r.DeleteColumn)
	for _, name := range r.Ordering {
		if i := find(name); i >= 0 {
			p.ordering = append(p.ordering, i)
		}
	}
	return p
}

// OrderingColumns returns the positions of the columns that decide between a base row and a logged one.
func (p *Plan) OrderingColumns() []int { return p.ordering }

// MarksDeletes reports whether the rows have a column by which one can say that it is a delete.
func (p *Plan) MarksDeletes() bool { return p.deleted >= 0 || p.operation >= 0 || p.marker >= 0 }

// MarkDeletes finds the rows that say that they are deletes.
func (p *Plan) MarkDeletes(rows *Rows) error {
	mark := func(column int, markers ...string) error {
		if column < 0 || rows.Columns[column] == nil || rows.Columns[column].NullN() == rows.Columns[column].Len() {
			return nil
		}
		text, err := textOf(rows.Columns[column])
		if err != nil {
			return fmt.Errorf("column %s cannot mark deletes: %w", p.fields[column].Name, err)
		}
		for row := range rows.Columns[column].Len() {
			if rows.Columns[column].IsValid(row) && (text(row) == markers[0] || text(row) == markers[len(markers)-1]) {
				p.markDelete(rows, row, rows.Columns[column].Len())
			}
		}
		return nil
	}
	if p.deleted >= 0 && p.fields[p.deleted].Type.Kind == schema.Boolean {
		_ = mark(p.deleted, "true") // a boolean always has a text
	}
	if err := mark(p.operation, "D", "-U"); err != nil {
		return err
	}
	return mark(p.marker, p.DeleteMarker)
}

func textOf(column arrow.Array) (func(row int) string, error) {
	if column.DataType().ID() == arrow.BOOL {
		return column.ValueStr, nil
	}
	text, err := schema.Conform(column, schema.Of(schema.String))
	if err != nil {
		return nil, err
	}
	return text.ValueStr, nil
}

func (p *Plan) markDelete(rows *Rows, row, count int) {
	if rows.states == nil {
		rows.states = make([]state, count)
	}
	rows.states[row] = ordered
	if len(p.ordering) != 1 {
		return
	}
	// Hudi's stand-in for no ordering value is the int 0, which an int column can also hold.
	column := rows.Columns[p.ordering[0]]
	if ints, ok := column.(*array.Int32); column == nil || column.IsNull(row) || ok && ints.Value(row) == 0 {
		rows.states[row] = absolute
	}
}

// OrderingFields returns the ordering columns.
func (p *Plan) OrderingFields() (fields []arrow.Field) {
	for _, column := range p.ordering {
		fields = append(fields, arrow.Field{Name: p.fields[column].Name, Type: p.fields[column].Type.Arrow()})
	}
	return fields
}

// deleteRows turns the entries of a delete block into rows that have ordering columns only.
func (p *Plan) deleteRows(deletes []logfile.Delete) *Rows {
	rows := &Rows{Columns: make([]arrow.Array, len(p.fields)), states: make([]state, len(deletes))}
	keys := array.NewStringBuilder(memory.DefaultAllocator)
	for i, entry := range deletes {
		keys.Append(entry.Key)
		rows.states[i] = ordered
	}
	rows.Keys = keys.NewStringArray()
	for position, column := range p.ordering {
		builder := array.NewBuilder(memory.DefaultAllocator, p.fields[column].Type.Arrow())
		for i, entry := range deletes {
			var value any
			if len(entry.Order) == len(p.ordering) {
				value = entry.Order[position]
			}
			if !appendOrder(builder, value) {
				rows.states[i] = absolute
			}
		}
		rows.Columns[column] = builder.NewArray()
	}
	return rows
}

// Deletes reports whether MarkDeletes found a row to be a delete, and one that applies whatever the ordering values.
func (r *Rows) Deletes(row int) (isDelete, isAbsolute bool) {
	return r.state(int32(row)) != live, r.state(int32(row)) == absolute
}
