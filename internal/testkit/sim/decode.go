package sim

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/pqread"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/timeline"
)

// block is a whole base file, or one block of a log.
type block struct {
	instant timeline.Time
	rows    rows
	// deletes holds the ordering value of each deleted key, or unranked.
	deletes map[int64]int64
	// cancels is the instant whose earlier blocks a rollback has cancelled.
	cancels timeline.Time
}

// unranked is the ordering value of a delete that has none.
const unranked = 0

func (o *object) decode() (_ []block, err error) {
	switch {
	case o.blocks != nil:
	case o.name.IsLog():
		o.blocks, err = decodeLog(o)
	default:
		o.blocks, err = decodeBase(o)
	}
	return o.blocks, err
}

func decodeBase(o *object) ([]block, error) {
	file, err := pqread.Open(pqread.Source{ReaderAt: bytes.NewReader(o.data), Name: o.key, Size: int64(len(o.data))})
	if err != nil {
		return nil, err
	}
	whole := block{instant: o.name.Instant}
	names, positions := ownColumns(file.Names())
	if whole.rows, err = rowsOf(names, file.Batches(positions, max(file.Rows(), 1))); err != nil {
		return nil, fmt.Errorf("%s: %w", o.key, err)
	}
	return []block{whole}, nil
}

func decodeLog(o *object) ([]block, error) {
	stored, err := (&logfile.File{ReaderAt: bytes.NewReader(o.data), Name: o.key, Size: int64(len(o.data))}).Blocks()
	if err != nil {
		return nil, err
	}
	blocks := make([]block, len(stored))
	for i, b := range stored {
		if blocks[i], err = decodeBlock(b); err != nil {
			return nil, fmt.Errorf("%s: %w", o.key, err)
		}
	}
	return blocks, nil
}

func decodeBlock(stored *logfile.Block) (b block, err error) {
	b.instant = stored.Instant
	switch stored.Kind {
	case logfile.Command:
		b.cancels = stored.Target
	case logfile.Deletes:
		b.deletes = map[int64]int64{}
		err = stored.EachDelete(func(entry logfile.Delete) error {
			key, err := strconv.ParseInt(entry.Key, 10, 64)
			b.deletes[key] = unranked
			if len(entry.Order) > 0 {
				b.deletes[key], _ = entry.Order[0].(int64)
			}
			return err
		})
	case logfile.Avro:
		var columns *schema.Schema
		if columns, err = schema.ParseAvro(stored.Schema); err == nil {
			columns = columns.WithMeta()
			names, positions := ownColumns(columns.Names())
			b.rows, err = rowsOf(names, stored.Batches(columns, positions))
		}
	default:
		err = fmt.Errorf("a block of kind %d: %w", stored.Kind, stored.Damage)
	}
	return b, err
}

func ownColumns(all []string) (names []string, positions []int) {
	for i, name := range all {
		if isOwnColumn(name) {
			names, positions = append(names, name), append(positions, i)
		}
	}
	return names, positions
}

func rowsOf(names []string, batches iter.Seq2[[]arrow.Array, error]) (rows, error) {
	all := rows{}
	for columns, err := range batches {
		if err != nil {
			return nil, err
		}
		for row := range columns[0].Len() {
			f := fieldsAt(names, columns, row)
			if err := errors.Join(f.checkWhole(), all.add(rows{f["key"]: f["value"]})); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}
