package merge

import (
	"bytes"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/hudictl/hudictl/internal/base/arrays"
)

// pieceBytes is about what is read back to get one row.
const pieceBytes = 32 << 10

// aside is the columns of a chunk that are out of memory, in pieces of Arrow IPC.
type aside struct {
	columns []int
	data    io.ReaderAt
	// offsets bounds the pieces, of which each has pieceRows rows.
	offsets   []int64
	pieceRows int32
	// rows holds, once the chunk has been repacked, the number that each of its rows had before.
	rows []int32
}

// SetAside gives put all columns but those that decide which version wins. A result reads back the rows that it has.
// The log must never mix versions, before or after.
func (l *Log) SetAside(put func([]byte) (io.ReaderAt, error)) error {
	for l.whole = max(l.whole, 1); l.whole < len(l.chunks); l.whole++ {
		rows := l.chunks[l.whole]
		before := rows.size()
		if err := rows.setAside(l.plan.ordering, put); err != nil {
			return err
		}
		l.bytes += rows.size() - before
		l.asideRowBytes = max(l.asideRowBytes, (before-rows.size())/int64(max(rows.Keys.Len(), 1)))
	}
	return nil
}

// HasAside reports whether SetAside has moved anything.
func (l *Log) HasAside() bool { return l.asideRowBytes > 0 }

// FullSize is about what Size would be with nothing set aside.
func (l *Log) FullSize() int64 { return l.Size() + l.asideRowBytes*int64(len(l.heads)) }

func (r *Rows) setAside(ordering []int, put func([]byte) (io.ReaderAt, error)) (err error) {
	a, count := &aside{offsets: []int64{0}}, int64(r.Keys.Len())
	var fields []arrow.Field
	var values []arrow.Array
	for i, column := range r.Columns {
		if column != nil && column != arrow.Array(r.Keys) && !slices.Contains(ordering, i) {
			a.columns, values = append(a.columns, i), append(values, column)
			fields = append(fields, arrow.Field{Type: column.DataType(), Nullable: true})
		}
	}
	if len(values) == 0 || count == 0 || r.aside != nil {
		return nil
	}
	a.pieceRows = int32(min(max(pieceBytes*count/r.size(), 1), count))
	var encoded bytes.Buffer
	for from, layout := int32(0), arrow.NewSchema(fields, nil); int64(from) < count; from += a.pieceRows {
		run := arrays.Run{Start: from, Rows: min(a.pieceRows, int32(count)-from)}
		piece, err := arrays.Take(values, []arrays.Run{run})
		if err == nil {
			err = ipc.NewWriter(&encoded, ipc.WithSchema(layout)).Write(array.NewRecordBatch(layout, piece, int64(run.Rows)))
		}
		if err != nil {
			return err
		}
		a.offsets = append(a.offsets, int64(encoded.Len()))
	}
	if a.data, err = put(encoded.Bytes()); err != nil {
		return err
	}
	for _, column := range a.columns {
		r.Columns[column] = nil
	}
	r.aside = a
	return nil
}

func (a *aside) number(row int32) int32 {
	if a.rows == nil {
		return row
	}
	return a.rows[row]
}

// take is Rows.take for the part that is aside, which may be nil.
func (a *aside) take(runs []arrays.Run) *aside {
	if a == nil {
		return nil
	}
	taken := *a
	taken.rows = nil
	for _, run := range runs {
		for row := range run.Rows {
			taken.rows = append(taken.rows, a.number(run.Start+row))
		}
	}
	return &taken
}

// readBack returns some rows, which are all of one piece, with every column.
func (r *Rows) readBack(rows []int32) (*Rows, error) {
	a, within := r.aside, make([]int32, len(rows))
	for i, row := range rows {
		within[i] = a.number(row) % a.pieceRows
	}
	piece := a.number(rows[0]) / a.pieceRows
	data := make([]byte, a.offsets[piece+1]-a.offsets[piece])
	if _, err := a.data.ReadAt(data, a.offsets[piece]); err != nil {
		return nil, err
	}
	stream, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	record, err := stream.Read()
	if err != nil {
		return nil, err
	}
	values, err := arrays.Take(record.Columns(), arrays.RunsOf(within))
	if err != nil {
		return nil, err
	}
	whole, err := r.take(arrays.RunsOf(rows))
	if err != nil {
		return nil, err
	}
	for i, column := range a.columns {
		whole.Columns[column] = values[i]
	}
	whole.aside = nil
	return whole, nil
}

// readBack gives the rows that are partly aside chunks of their own.
func (r *Result) readBack() error {
	if !slices.ContainsFunc(r.runs, func(run arrays.Run) bool { return r.chunks[run.Source].aside != nil }) {
		return nil
	}
	// A piece is named by its chunk and its number. Its place is that of its new chunk, after all others.
	places := map[ref]int{}
	var sources []*Rows
	var wanted [][]int32
	var runs []arrays.Run
	for _, run := range r.runs {
		from := r.chunks[run.Source]
		for row := run.Start; row < run.Start+run.Rows; row++ {
			if from.aside == nil {
				runs = arrays.AppendRow(runs, run.Source, row)
				continue
			}
			piece := ref{run.Source, from.aside.number(row) / from.aside.pieceRows}
			place, found := places[piece]
			if !found {
				place, places[piece] = len(wanted), len(wanted)
				sources, wanted = append(sources, from), append(wanted, nil)
			}
			runs = arrays.AppendRow(runs, int32(len(r.chunks)+place), int32(len(wanted[place])))
			wanted[place] = append(wanted[place], row)
		}
	}
	for i, from := range sources {
		var err error
		if sources[i], err = from.readBack(wanted[i]); err != nil {
			return err
		}
	}
	r.chunks, r.runs = slices.Concat(r.chunks, sources), runs
	return nil
}
