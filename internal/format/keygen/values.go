package keygen

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// Hudi escapes nothing in a key, so different values can get the same key. A row that is ambiguous by itself is bad
// input. Doubtful finds the other keys that may be shared, and comparing their rows' Values settles it.

// imitableSeparators returns the separators that lie between text fields. Only a text value can contain one.
func imitableSeparators(fields []field) (separators []string) {
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], isText) && slices.ContainsFunc(fields[i:], isText) {
			separators = append(separators, ","+f.name+":")
		}
	}
	return separators
}

// splitsTwoWays reports whether a key can be cut into its fields' values in more than one way.
func (g *Generator) splitsTwoWays(key string) bool {
	if len(g.separators) == 0 || strings.Count(key, ",") < len(g.keyFields) {
		return false
	}
	first, from, to := make([]int, len(g.separators)), 0, len(key)
	for i, separator := range g.separators {
		first[i] = from + strings.Index(key[from:], separator)
		from = first[i] + len(separator)
	}
	for i, separator := range slices.Backward(g.separators) {
		to = strings.LastIndex(key[:to], separator)
		if to != first[i] {
			return true
		}
	}
	return false
}

// ambiguity returns why a text value makes a key that other values have too, or nil.
func (g *Generator) ambiguity(key, value string) error {
	switch {
	case value == NullPart || value == EmptyPart:
		return fmt.Errorf("the value %q is what a record key of several columns has for a null or an empty text", value)
	case strings.IndexByte(value, ',') < 0:
	case slices.ContainsFunc(g.separators, func(s string) bool { return strings.Contains(value, s) }) &&
		g.splitsTwoWays(key):
		return fmt.Errorf("the value %.200q gives the record key %.200q, which other values give too", value, key)
	}
	return nil
}

func (g *Generator) rejectAmbiguous(batch rows.Batch, located *Located) error {
	if len(g.keyFields) < 2 {
		return nil
	}
	for _, c := range columnsOf(g.keyFields, batch.Record) {
		texts, ok := c.values.(*array.String)
		for row := 0; ok && row < texts.Len(); row++ {
			if c.isNull(row) || texts.ValueLen(row) == 0 {
				g.hadPlaceholder.Store(true)
				continue
			}
			cause := g.ambiguity(located.Keys.Value(row), texts.Value(row))
			if cause == nil || located.Partition[row] == Rejected {
				continue
			}
			if err := batch.Reject(row, c.name, cause); err != nil {
				return err
			}
			located.Partition[row] = Rejected
		}
	}
	return nil
}

// Doubtful returns a test of whether a key that Locate has given may also be that of other values, or nil if none may.
// A timestamp spelled as a date and time loses its microseconds, and an hour repeats when clocks go back. A stored
// row may also have NullPart or EmptyPart as its real value.
func (g *Generator) Doubtful() func(key string) bool {
	// A clock in a path holds only whole milliseconds.
	inexact := func(f field) bool {
		inPath := g.PathClock && slices.ContainsFunc(g.partitionFields, func(p field) bool { return p.name == f.name })
		return isZonedTime(f) && (g.Local || !f.typ.Millis && !inPath)
	}
	switch {
	case g.KeyClock && slices.ContainsFunc(g.keyFields, inexact):
		return func(string) bool { return true }
	case g.hadPlaceholder.Load():
		return func(key string) bool { return strings.Contains(key, NullPart) || strings.Contains(key, EmptyPart) }
	}
	return nil
}

// Fields are some key or partition fields of a schema.
type Fields []field

// FindFields fails for a field that the schema lacks, or that has no text.
func FindFields(s *schema.Schema, names []string) (Fields, error) {
	fields := make(Fields, len(names))
	for i, name := range names {
		var err error
		if fields[i], err = findField(s, name, "key"); err != nil {
			return nil, err
		}
		if fields[i].typ.Kind.Nested() {
			return nil, noStableText(fields[i])
		}
	}
	return fields, nil
}

// Values are those of some Fields in one batch, whatever their spelling.
type Values []column

// In returns the fields' values in a batch of their schema.
func (f Fields) In(record arrow.RecordBatch) Values { return columnsOf(f, record) }

// Append appends bytes that are equal for two rows only if their values are.
func (v Values) Append(dst []byte, row int) []byte {
	for i := range v {
		dst = v[i].appendIdentity(dst, row)
	}
	return dst
}

// Null reports whether a row has none of the values.
func (v Values) Null(row int) bool {
	return !slices.ContainsFunc(v, func(c column) bool { return !c.isNull(row) })
}

// Text returns a row's values for a message.
func (v Values) Text(row int) string {
	parts := make([]string, len(v))
	for i, c := range v {
		switch {
		case c.isNull(row):
			parts[i] = "null"
		case isZonedTime(*c.field):
			parts[i] = c.time(row).Format(time.RFC3339Nano)
		default:
			parts[i] = string(c.appendText(nil, row, nil))
		}
		if len(v) > 1 {
			parts[i] = c.name + ":" + parts[i]
		}
	}
	return strings.Join(parts, ",")
}
