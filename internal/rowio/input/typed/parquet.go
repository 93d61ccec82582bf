package typed

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/spill"
	"github.com/hudictl/hudictl/internal/format/pqread"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

func openParquet(source Source) (*File, error) {
	file, err := pqread.Open(pqread.Source{
		ReaderAt: source, Name: "it", Size: source.Size(), Remote: source.Remote,
		Foreign: true, KeepNanos: !source.TruncateTimes, Memory: source.Memory,
	})
	if err != nil {
		return nil, inputError(err)
	}
	if file.Leaves() > columns.MaxColumns {
		return nil, refusal{columns.ErrTooWide}
	}
	read := func(emit func(Batch) bool) error { return inputError(readParquet(file, emit)) }
	return &File{Schema: arrow.NewSchema(file.Fields(), nil), opaque: file.Opaque, read: read}, nil
}

func readParquet(file *pqread.File, emit func(Batch) bool) error {
	fields := file.Fields()
	all := make([]int, len(fields))
	for i := range all {
		all[i] = i
	}
	var rows int64
	for batch, err := range file.Batches(all, batchRows) {
		if err != nil {
			return err
		}
		for i, values := range batch {
			fields[i].Type = values.DataType()
		}
		record := array.NewRecordBatch(arrow.NewSchema(fields, nil), batch, -1)
		rows += record.NumRows()
		if !emit(Batch{record, float64(rows) / float64(file.Rows()), arrays.Size(record)}) {
			break
		}
	}
	return nil
}

// inputError drops the kind that a file's error would have in a table, so that it counts as bad input.
// An error of the store keeps its kind.
func inputError(err error) error {
	switch e, sorted := errors.AsType[*fault.Error](err); {
	case errors.Is(err, pqread.ErrNanos):
		return refuse("%w; --truncate-times drops those digits", err)
	case fault.IsDamaged(err):
		return errors.New(errors.Unwrap(e.Unwrap()).Error()) // only the cause, since explain calls the file damaged
	case sorted && (e.Code == "unsupported_format" || e.Code == "legacy_calendar" || e.Code == spill.CodeLimit):
		return refusal{err}
	}
	return err
}
