package merge

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/arrays"
)

// Result is merged rows, whose columns are built on demand.
type Result struct {
	// Positions holds, for each row, its position among the base rows that were patched, or among the log's keys.
	Positions []int32

	plan   *Plan
	chunks chunks
	runs   []arrays.Run
	// mixes holds the rows that are not all from one chunk, by their number in the result.
	mixes map[int][]ref
}

// Select chooses rows by their record key. If nil, it takes all.
type Select func(key string) bool

// Patch returns base rows as they are after the log, each in its place. With loggedOnly it leaves out those that
// the log does not win; unless the log Mixes, base then needs only its ordering columns.
func (l *Log) Patch(base *Rows, wanted Select, loggedOnly bool) *Result {
	result := &Result{plan: l.plan, chunks: slices.Clone(l.chunks), Positions: make([]int32, 0, base.Keys.Len())}
	result.chunks[baseChunk] = base
	for row := range int32(base.Keys.Len()) {
		key, merged := base.Keys.Value(int(row)), version{head: ref{baseChunk, row}}
		if wanted != nil && !wanted(key) {
			continue
		}
		if entry, _, _ := l.find(key); entry >= 0 {
			l.inBase[entry].Store(true)
			merged = l.combine(result.chunks, merged, l.version(entry))
		}
		if !loggedOnly || merged.head.chunk != baseChunk || merged.mix != nil {
			result.add(merged, row)
		}
	}
	return result
}

// Meet notes the keys of base rows that are not to be patched.
func (l *Log) Meet(keys *array.String) {
	for row := range keys.Len() {
		if entry, _, _ := l.find(keys.Value(row)); entry >= 0 {
			l.inBase[entry].Store(true)
		}
	}
}

// Inserts returns the rows that only the log has, of a range of its keys. Patch or Meet must have seen every base row.
func (l *Log) Inserts(from, to int, wanted Select) *Result {
	result := &Result{plan: l.plan, chunks: l.chunks}
	for entry := int32(from); entry < int32(to); entry++ {
		if !l.inBase[entry].Load() && (wanted == nil || wanted(l.key(entry))) {
			result.add(l.version(entry), entry)
		}
	}
	return result
}

// Places returns the positions among the log's keys, in order, of those of some keys that it has.
func (l *Log) Places(keys []string) (places []int32) {
	for _, key := range keys {
		if entry, _, _ := l.find(key); entry >= 0 {
			places = append(places, entry)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// InsertsAt is Inserts for some positions.
func (l *Log) InsertsAt(places []int32) *Result {
	result := &Result{plan: l.plan, chunks: l.chunks}
	for _, entry := range places {
		if !l.inBase[entry].Load() {
			result.add(l.version(entry), entry)
		}
	}
	return result
}

func (r *Result) add(v version, position int32) {
	if r.chunks.state(v) != live {
		return
	}
	if v.mix != nil {
		if r.mixes == nil {
			r.mixes = map[int][]ref{}
		}
		r.mixes[len(r.Positions)] = v.mix
	}
	r.Positions, r.runs = append(r.Positions, position), arrays.AppendRow(r.runs, v.head.chunk, v.head.row)
}

// Column builds one of the plan's columns. A partial row that had no other to fill it has the column's default.
func (r *Result) Column(column int) (arrow.Array, error) {
	if err := r.readBack(); err != nil {
		return nil, err
	}
	field, runs := r.plan.fields[column], r.runs
	if r.mixes != nil {
		runs = r.mixedRuns(column)
	}
	sources := make([]arrow.Array, len(r.chunks))
	for _, run := range runs {
		if rows := r.chunks[run.Source]; sources[run.Source] == nil {
			sources[run.Source] = rows.Columns[column]
			if rows.Columns[column] == nil {
				sources[run.Source] = field.Fill(rows.Keys.Len())
			}
		}
	}
	return arrays.Gather(field.Type.Arrow(), sources, runs)
}

func (r *Result) mixedRuns(column int) []arrays.Run {
	var runs []arrays.Run
	number := 0
	for _, run := range r.runs {
		for row := range run.Rows {
			at := version{ref{run.Source, run.Start + row}, r.mixes[number]}.column(column)
			runs = arrays.AppendRow(runs, at.chunk, at.row)
			number++
		}
	}
	return runs
}
