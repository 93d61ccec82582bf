package merge

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
)

// Fewer beaten rows than minWaste are not worth a copy, unless they take minWasteBytes.
const minWaste, minWasteBytes = 1 << 15, 4 << 20

// repackIfSparse drops the rows that no version uses any more, once they may be a third of all.
func (l *Log) repackIfSparse() error {
	waste := l.stored - l.kept - len(l.heads)*3/2
	if waste < minWaste && int64(waste)*(l.bytes/int64(max(l.stored, 1))) < minWasteBytes {
		return nil
	}
	return l.repack()
}

func (l *Log) repack() error {
	// places holds for each row 0 if it is unused, and else first 1 and then its new position.
	places := make([][]int32, len(l.chunks))
	for i, rows := range l.chunks {
		if rows != nil {
			places[i] = make([]int32, rows.Keys.Len())
		}
	}
	l.eachRef(func(at *ref) { places[at.chunk][at.row] = 1 })
	packed, moved := chunks{nil}, make([]int32, len(l.chunks))
	l.stored, l.bytes, l.whole = 0, 0, 0
	for i, rows := range l.chunks {
		runs, count := renumber(places[i])
		if count == 0 {
			continue
		}
		kept, err := rows.take(runs)
		if err != nil {
			return err
		}
		moved[i], packed, l.stored = int32(len(packed)), append(packed, kept), l.stored+count
		l.chunks[i], l.bytes = nil, l.bytes+kept.size()
	}
	l.eachRef(func(at *ref) { *at = ref{moved[at.chunk], places[at.chunk][at.row]} })
	l.chunks, l.kept = packed, 2*(l.stored-len(l.heads))
	return nil
}

func (l *Log) eachRef(visit func(*ref)) {
	for i := range l.heads {
		visit(&l.heads[i])
	}
	for _, mix := range l.mixes {
		for i := range mix {
			visit(&mix[i])
		}
	}
}

func renumber(places []int32) (runs []arrays.Run, count int) {
	for row, used := range places {
		if used == 1 {
			runs, places[row] = arrays.AppendRow(runs, 0, int32(row)), int32(count)
			count++
		}
	}
	return runs, count
}

func (r *Rows) take(runs []arrays.Run) (*Rows, error) {
	keys, err := arrays.Gather(r.Keys.DataType(), []arrow.Array{r.Keys}, runs)
	if err != nil {
		return nil, err
	}
	taken := &Rows{Keys: keys.(*array.String), Columns: make([]arrow.Array, len(r.Columns)), aside: r.aside.take(runs)}
	for i, column := range r.Columns {
		switch column {
		case nil:
		case r.Keys:
			taken.Columns[i] = keys
		default:
			if taken.Columns[i], err = arrays.Gather(column.DataType(), []arrow.Array{column}, runs); err != nil {
				return nil, err
			}
		}
	}
	for i := 0; r.states != nil && i < len(runs); i++ {
		taken.states = append(taken.states, r.states[runs[i].Start:][:runs[i].Rows]...)
	}
	return taken, nil
}
