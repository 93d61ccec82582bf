package keyed

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/rows"
)

var (
	errOutside     = errors.New("the row does not match --where, and so is outside what is being overwritten")
	errNoOrdering  = errors.New("the ordering value is null, so the row cannot be compared with a stored one")
	errNoPartition = errors.New("the record lacks this partition column, without which its stored row cannot be found")
)

// screen rejects the rows that the operation cannot take, and returns the rest.
func (b *Buffer) screen(batch rows.Batch) (rows.Batch, error) {
	var rejected []bool
	count := int(batch.Record.NumRows())
	err := b.eachFlaw(batch, func(row int, column string, cause error) error {
		if rejected == nil {
			rejected = make([]bool, count)
		}
		if rejected[row] {
			return nil
		}
		rejected[row] = true
		return batch.Reject(row, column, cause)
	})
	if err != nil || rejected == nil {
		return batch, err
	}
	rest := remainder{whole: batch}
	for row, isRejected := range rejected {
		if !isRejected {
			rest.rows = append(rest.rows, int32(row))
		}
	}
	return rest.batch()
}

func (b *Buffer) eachFlaw(batch rows.Batch, reject func(row int, column string, cause error) error) error {
	if b.filter != nil {
		for row, matches := range b.filter.Match(batch.Record) {
			if matches {
				continue
			}
			if err := reject(row, slices.Concat(b.filter.Columns(), b.columns.Names())[0], errOutside); err != nil {
				return err
			}
		}
	}
	if b.opts.Op != Upsert {
		return nil
	}
	for _, name := range b.cfg.PartitionFields {
		column, found := b.columns.Find(name)
		for row := 0; found && batch.Missing != nil && !b.cfg.GlobalKeys && row < int(batch.Record.NumRows()); row++ {
			if !batch.Lacks(row, column) {
				continue
			}
			if err := reject(row, name, errNoPartition); err != nil {
				return err
			}
		}
	}
	return b.eachUnordered(batch, reject)
}

// eachUnordered finds the rows with a null ordering value, which Hudi's writers refuse too. A delete needs none.
func (b *Buffer) eachUnordered(batch rows.Batch, reject func(row int, column string, cause error) error) error {
	for _, column := range b.rules.ranked {
		values := batch.Record.Column(column)
		if !b.rules.eventTime || values.NullN() == 0 {
			continue
		}
		asked, err := b.rules.askedDeletes(batch.Record.Columns())
		for row := 0; row < values.Len() && err == nil; row++ {
			if values.IsNull(row) && asked(row) == 0 && !batch.Lacks(row, column) {
				err = reject(row, b.columns.Fields[column].Name, errNoOrdering)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// remainder is some rows of a batch. It is their origin.
type remainder struct {
	whole rows.Batch
	rows  []int32
}

func (r remainder) Reject(row int, column string, cause error) error {
	return r.whole.Reject(int(r.rows[row]), column, cause)
}

func (r remainder) batch() (rows.Batch, error) {
	columns, err := take(r.whole.Record.Columns(), runsOf(r.rows))
	if err != nil {
		return rows.Batch{}, err
	}
	batch := rows.Batch{Record: array.NewRecordBatch(r.whole.Record.Schema(), columns, int64(len(r.rows))), Seq: r.whole.Seq, Origin: r}
	for column := range r.whole.Missing {
		lacks := make([]bool, len(r.rows))
		for i, row := range r.rows {
			lacks[i] = r.whole.Lacks(int(row), column)
		}
		batch.Missing = append(batch.Missing, lacks)
	}
	return batch, nil
}
