package keyed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/write/insert"
)

// waiting holds what a job has decided to write, until it writes.
type waiting struct {
	spill *spill.Store
	// rowTypes are a key and the table's columns, and deleteTypes a key and the ordering columns.
	rowTypes, deleteTypes []arrow.DataType
	arrow                 *arrow.Schema
	// numbered counts the rows that have been given sequence numbers.
	numbered *atomic.Int64

	// fresh takes the rows of new file groups. It is made at first need.
	fresh      *insert.Buffer
	freshMutex sync.Mutex
	freshSeq   int64
}

func (j *job) prepareWaiting() {
	j.spill, j.arrow = spill.New(j.Memory/12, ""), j.columns.Arrow()
	text := []arrow.DataType{arrow.BinaryTypes.String}
	j.rowTypes = slices.Concat(text, typesOf(j.arrow.Fields()))
	j.deleteTypes = slices.Concat(text, typesOf(j.rules.ordering().Arrow().Fields()))
}

// conformed returns the batch's columns as the table now has them.
func (j *job) conformed(batch heldBatch) (_ []arrow.Array, err error) {
	given := batch.columns()
	if batch.schema == j.columns {
		return given, nil
	}
	columns := make([]arrow.Array, len(j.columns.Fields))
	for i, field := range j.columns.Fields {
		if from, has := batch.schema.Find(field.Name); !has {
			columns[i] = field.Fill(batch.keys.Len())
		} else if columns[i], err = schema.Promote(given[from], batch.schema.Fields[from], field); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (j *job) pileOf(slot **pile, types []arrow.DataType) *pile {
	j.mu.Lock()
	defer j.mu.Unlock()
	if *slot == nil {
		*slot = newPile(j.spill, types)
	}
	return *slot
}

func (j *job) addRows(e *edit, batch heldBatch, chosen []int32) error {
	columns, err := j.conformed(batch)
	if err != nil {
		return err
	}
	return j.pileOf(&e.rows, j.rowTypes).add(append([]arrow.Array{batch.keys}, columns...), chosen)
}

// addDeletes takes stored rows whose first columns are their key and ordering values.
func (j *job) addDeletes(e *edit, stored arrow.RecordBatch, chosen []int32) error {
	if len(chosen) == 0 || j.preview || !j.logsDeletes() {
		return nil
	}
	return j.pileOf(&e.deleted, j.deleteTypes).add(stored.Columns()[:len(j.deleteTypes)], chosen)
}

// addNew leaves the encoding to the encoders, unless they are nil.
func (j *job) addNew(ctx context.Context, batch heldBatch, chosen []int32, encoders *errgroup.Group) error {
	columns, err := j.conformed(batch)
	if err == nil && (encoders != nil || len(chosen) < batch.keys.Len()) {
		columns, err = arrays.Take(columns, arrays.RunsOf(chosen))
	}
	if err != nil {
		return err
	}
	j.freshMutex.Lock()
	if j.fresh == nil {
		j.fresh, err = insert.New(j.cfg, j.columns, j.insertOptions(j.Memory/2, j.numbered))
	}
	seq := j.freshSeq
	j.freshSeq++
	j.freshMutex.Unlock()
	if err != nil {
		return err
	}
	fresh := rows.Batch{Record: array.NewRecordBatch(j.arrow, columns, int64(len(chosen))), Seq: seq}
	if encoders == nil {
		return j.fresh.Add(ctx, fresh)
	}
	encoders.Go(func() error { return j.fresh.Add(ctx, fresh) })
	return nil
}

func (w *waiting) Close() (err error) {
	if w.fresh != nil {
		err = w.fresh.Close()
	}
	if w.spill != nil {
		err = errors.Join(err, w.spill.Close())
	}
	return err
}
