package scan

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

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

	// stages has the key's columns first, where the key is needed.
	stages    []*stage
	batchRows int64
}

type stage struct {
	column int
	// reader is nil for a column that the file lacks.
	reader *pqread.Column
	// err is set by the task that fails, for those that follow.
	err error
}

// turn is one task's place in the queue for a stage. The first task has nothing to wait for.
type turn struct{ after, done chan struct{} }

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
		s.batchRows = rowsPerBatch(s.base.GroupRows(s.group), s.base.DecodedBytes(s.group, stored))
	}
	return err
}

func (s *span) eachTask(run func(task) error) error {
	previous := make([]turn, len(s.stages))
	for from := s.from; from < s.to; from += s.batchRows {
		turns := make([]turn, len(s.stages))
		for i := range turns {
			turns[i] = turn{after: previous[i].done, done: make(chan struct{})}
		}
		previous = turns
		s.baseTasks.Add(1)
		err := run(func(ctx context.Context) (Batch, error) {
			defer s.baseTasks.Done()
			return s.read(ctx, turns, s.first+from, min(s.batchRows, s.to-from))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *span) read(ctx context.Context, turns []turn, first, count int64) (Batch, error) {
	rows := &merge.Rows{Columns: make([]arrow.Array, len(s.fields))}
	var err error
	passing := false
	// Whatever happens, a task takes all its turns, since the next one waits for them.
	for i, stage := range s.stages {
		if turns[i].after != nil {
			<-turns[i].after
		}
		var stored arrow.Array
		if stage.err == nil {
			stage.err = cmp.Or(err, context.Cause(ctx))
		}
		stored, err = stage.next(count, passing)
		close(turns[i].done)
		if err != nil || passing {
			continue
		}
		rows.Columns[stage.column], err = s.layout.conform(s.fields[stage.column], stored, int(count))
		if err == nil && s.keyed() && stage.column == s.keys[len(s.keys)-1] {
			rows.Keys, err = s.recordKeys(s.layout.name, rows.Columns)
			passing = err == nil && s.wanted != nil && !s.wanted.anyOf(rows.Keys)
		}
	}
	if err != nil || passing {
		return Batch{}, err
	}
	return s.finish(rows, first, count)
}

// next returns nil for a column that the file lacks, and for rows that are passed over.
func (s *stage) next(rows int64, passing bool) (values arrow.Array, _ error) {
	switch {
	case s.err != nil || s.reader == nil:
	case passing:
		s.reader.Skip(rows)
	default:
		values, s.err = s.reader.Read(int(rows))
	}
	return values, s.err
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
