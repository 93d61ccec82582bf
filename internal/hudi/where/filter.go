// Package where evaluates SQL conditions on Arrow batches, and on what is known of rows that have not been read.
//
// Logic has SQL's three values, and a row matches only where the condition is true.
// As in Spark, NaN equals itself and is above every other number. Text compares by bytes.
package where

import (
	"errors"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// Filter is a condition that has been checked against a schema. It is safe for concurrent use.
type Filter struct {
	root    condition
	columns []string
}

// Compile parses a condition on the columns of a schema.
func Compile(source string, s *schema.Schema) (*Filter, error) {
	p := &parser{schema: s}
	var root condition
	var err error
	if p.tokens, err = lex(source); err == nil {
		root, err = p.filter()
	}
	if m, ok := errors.AsType[*mistake](err); ok {
		return nil, fault.Usage.New("bad_where", "--where, at character %d: %w", 1+utf8.RuneCountInString(source[:m.at]), m)
	}
	return &Filter{root, p.columns}, err
}

// Columns returns the names of the columns that the filter reads.
func (f *Filter) Columns() []string { return f.columns }

// Match tells for each row whether it matches. The record must have the filter's Columns.
func (f *Filter) Match(record arrow.RecordBatch) []bool {
	truths := make([]truth, record.NumRows())
	f.root.evaluate(record, truths)
	matches := make([]bool, len(truths))
	for i, t := range truths {
		matches[i] = t == yes
	}
	return matches
}

// Range is what is known of one column in some rows. The zero Range knows nothing.
type Range struct {
	NoNulls, OnlyNulls bool
	// Bounds is nil, or has the column's type and pairs of rows. Each value, NaN aside, is within one of the pairs.
	Bounds arrow.Array
}

// Facts gives the Range of a column.
type Facts func(column string) Range

// Excludes reports whether no row with these facts can match.
func (f *Filter) Excludes(facts Facts) bool { return f.root.judge(facts).high != yes }

// Includes reports whether every row with these facts must match.
func (f *Filter) Includes(facts Facts) bool { return f.root.judge(facts).low == yes }
