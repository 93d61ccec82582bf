package scan

import (
	"context"

	"github.com/hudictl/hudictl/internal/format/pqread"
	"github.com/hudictl/hudictl/internal/hudi/merge"
)

// span is consecutive rows of one row group.
//
// A column can be decoded only in order, so the tasks of a span take turns at each column: while one decodes its rows
// of the second column, the next has the first. A row group of any size thus keeps several cores busy in little memory.
type span struct {
	*reading
	group int
	// first is the position of the group's first row, from which from and to count.
	first, from, to int64
	// loggedOnly says that the statistics rule out the base rows, and keysOnly that the log just needs their keys.
	loggedOnly, keysOnly bool

	// stages has the key's columns first, where the key is needed. keyStages counts those.
	stages    []*stage
	keyStages int
	batchRows int64
}

type stage struct {
	column int
	// reader is nil for a column that the file lacks.
	reader *pqread.Column
	// err is set by the task that fails, for those that follow.
	err error
}

func (s *span) keyed() bool { return s.log != nil || s.wanted != nil }

func (s *span) columns() []int {
	switch {
	case !s.keyed():
		return union(s.outputs)
	case s.keysOnly:
		return union(s.keys)
	case s.log == nil:
		return union(s.keys, s.outputs)
	case s.loggedOnly && !s.log.Mixes():
		return union(s.keys, s.plan.OrderingColumns())
	}
	return union(s.keys, s.plan.OrderingColumns(), s.outputs)
}

func (s *span) open() error {
	var stored []int
	var readers []**pqread.Column
	for _, column := range s.columns() {
		stage := &stage{column: column}
		if field := s.layout.locate(s.fields[column]); field >= 0 {
			stored, readers = append(stored, field), append(readers, &stage.reader)
		}
		s.stages = append(s.stages, stage)
	}
	columns, err := s.base.Columns(s.group, stored)
	for i, column := range columns {
		column.Skip(s.from)
		*readers[i] = column
	}
	s.batchRows = s.to
	if len(s.stages) > 0 {
		s.batchRows = min(s.base.BatchRows(s.group, stored, s.batchBytes), s.loggedBatchRows())
	}
	if s.keyed() {
		s.keyStages = len(union(s.keys))
	}
	return err
}

func (s *span) eachTask(run func(task) error) error {
	previous := make([]chan struct{}, len(s.stages))
	for from := s.from; from < s.to; from += s.batchRows {
		own := &share{span: s, first: s.first + from, rows: min(s.batchRows, s.to-from), turns: make([]turn, len(s.stages))}
		for i := range own.turns {
			own.turns[i] = turn{after: previous[i], done: make(chan struct{})}
			previous[i] = own.turns[i].done
		}
		s.baseTasks.Add(1)
		err := run(func(ctx context.Context, early func(Batch) error) (Batch, error) {
			defer s.baseTasks.Done()
			return own.read(ctx, early)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *span) finish(rows *merge.Rows, first, count int64) (Batch, error) {
	log := s.log
	switch {
	case !s.keyed():
		return s.batch(rows.Columns, count, first, nil)
	case s.keysOnly:
		log.Meet(rows.Keys)
		return Batch{}, nil
	case log == nil:
		log = s.plan.NewLog()
	}
	return s.merged(log.Patch(rows, s.wanted.selector(), s.loggedOnly), first)
}
