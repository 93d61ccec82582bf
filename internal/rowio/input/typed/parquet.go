package typed

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/pqread"
	"github.com/hudictl/hudictl/internal/rowio/input/columns"
)

func openParquet(source Source) (*File, error) {
	file, err := pqread.Open(pqread.Source{
		ReaderAt: source, Name: "it", Size: source.Size(), Remote: source.Remote, Foreign: true, KeepNanos: !source.TruncateTimes,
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
	rowBytes := int64(1)
	for group := range file.Groups() {
		rowBytes = max(rowBytes, file.DecodedBytes(group, all)/max(file.GroupRows(group), 1))
	}
	var rows int64
	for arrays, err := range file.Batches(all, min(max(batchBytes/rowBytes, 1), batchRows)) {
		if err != nil {
			return err
		}
		for i, values := range arrays {
			fields[i].Type = values.DataType()
		}
		record := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, -1)
		rows += record.NumRows()
		if !emit(Batch{record, float64(rows) / float64(file.Rows())}) {
			break
		}
	}
	return nil
}

// inputError takes from an error of the file the kind that it would have in a table. One of the store keeps its own.
func inputError(err error) error {
	switch {
	case errors.Is(err, pqread.ErrNanos):
		return refuse("%s; --truncate-times drops those digits", err.Error())
	case fault.IsDamaged(err):
		return errors.New(strings.TrimPrefix(err.Error(), "it is damaged: "))
	case err != nil && slices.Contains([]string{"unsupported_format", "legacy_calendar"}, fault.CodeOf(err)):
		return refuse("%s", err.Error())
	}
	return err
}
