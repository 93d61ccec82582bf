package scan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/timeline"
)

// model merges as Hudi does: the logs among themselves first, and then what stands with the base file.
type model struct {
	eventTime, fillNulls bool
	base, logged         map[string]row
}

// A delete without a ts always applies. A partial row lacks the keys of its other columns.
func isDelete(r row) bool   { return r["_hoodie_is_deleted"] == true }
func isAbsolute(r row) bool { return isDelete(r) && r["ts"] == nil }

func (m *model) combine(older, newer row) row {
	if older == nil {
		return newer
	}
	winner, loser := maps.Clone(newer), older
	if m.eventTime && !isAbsolute(older) && !isAbsolute(newer) && older["ts"].(int64) > newer["ts"].(int64) {
		winner, loser = maps.Clone(older), newer
	}
	for column, spare := range loser {
		if value, has := winner[column]; !isDelete(winner) && !isDelete(loser) && (!has || m.fillNulls && value == nil) {
			winner[column] = spare
		}
	}
	return winner
}

func (m *model) rows() []string {
	all := maps.Clone(m.base)
	for key, logged := range m.logged {
		all[key] = m.combine(m.base[key], logged)
	}
	var lines []string
	for _, r := range all {
		if full := (map[string]any{"a": nil, "b": nil, "_hoodie_is_deleted": nil}); !isDelete(r) {
			maps.Copy(full, r)
			lines = append(lines, canonical(full))
		}
	}
	slices.Sort(lines)
	return lines
}

func randomRows(rng *rand.Rand, count int, only ...string) []row {
	rows := make([]row, count)
	for i, key := range rng.Perm(40)[:count] {
		rows[i] = row{"id": fmt.Sprint("k", key), "ts": rng.Int64N(5), "a": nil, "b": nil, "_hoodie_is_deleted": false}
		if rng.IntN(3) > 0 {
			rows[i]["a"] = fmt.Sprint("text", rng.IntN(1000))
		}
		if rng.IntN(3) > 0 {
			rows[i]["b"] = rng.Int64N(100)
		}
		maps.DeleteFunc(rows[i], func(column string, _ any) bool { return only != nil && !slices.Contains(only, column) })
	}
	return rows
}

// randomBlock returns a block, and a function that applies it to the model.
func randomBlock(rng *rand.Rand, b *builder, m *model, at timeline.Time) ([]byte, func()) {
	var only []string
	kind := rng.IntN(4)
	if kind == 0 {
		only = []string{"id", "ts", []string{"a", "b"}[rng.IntN(2)]}
	}
	rows := randomRows(rng, 1+rng.IntN(12), only...)
	var deletes []logfile.Delete
	for _, r := range rows {
		if entry := (logfile.Delete{Key: r["id"].(string), Order: []any{r["ts"]}}); kind == 1 {
			r["_hoodie_is_deleted"] = true
			if rng.IntN(2) == 0 {
				r["ts"], entry.Order = nil, nil
			}
			deletes = append(deletes, entry)
		} else if kind == 2 {
			r["_hoodie_is_deleted"] = rng.IntN(4) == 0
		}
	}
	apply := func() {
		for _, r := range rows {
			if key := r["id"].(string); kind != 1 || !isAbsolute(m.logged[key]) {
				m.logged[key] = m.combine(m.logged[key], r)
			}
		}
	}
	if kind == 1 {
		return logfile.AppendDeletes(nil, at, b.columns.AvroWithMeta("t"), deletes), apply
	}
	return b.rowsBlock(at, rows, only...), apply
}

func randomTable(t *testing.T, rng *rand.Rand) (*builder, *model) {
	m := &model{eventTime: rng.IntN(3) > 0, fillNulls: rng.IntN(4) == 0, base: map[string]row{}, logged: map[string]row{}}
	mode, properties := config.CommitTime, map[string]string{"hoodie.populate.meta.fields": fmt.Sprint(rng.IntN(5) > 0)}
	if m.eventTime {
		mode = config.EventTime
	}
	if m.fillNulls {
		properties["hoodie.table.partial.update.mode"] = "IGNORE_DEFAULTS"
	}
	b := newBuilder(t, []int{6, 8, 9}[rng.IntN(3)], mode, properties)
	b.commit(b.nextInstant())
	if rng.IntN(5) > 0 {
		rows := randomRows(rng, rng.IntN(30))
		b.writeBase(rows)
		for _, r := range rows {
			m.base[r["id"].(string)] = r
		}
	}
	for range rng.IntN(8) {
		at := b.nextInstant()
		first, applyFirst := randomBlock(rng, b, m, at)
		second, applySecond := randomBlock(rng, b, m, at)
		blocks := slices.Concat(first, second)
		if rng.IntN(4) == 0 {
			b.put(b.instantKey(at, timeline.Inflight), nil)
			b.writeLog(at, blocks[:rng.IntN(len(blocks)+1)])
			continue
		}
		b.commit(at, b.writeLog(at, blocks))
		applyFirst()
		applySecond()
	}
	return b, m
}

func TestRandomLogsAgainstAModel(t *testing.T) {
	seeds := 150
	if testenv.Full() {
		seeds = 5000
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			b, m := randomTable(t, rng)
			rows, err := b.read(t, fileview.Options{}, scan.Options{})
			must.Do(t, err)
			sameRows(t, "snapshot", slices.Sorted(slices.Values(texts(rows))), m.rows())
			if len(rows) > 0 {
				checkResume(t, b, rows, rng.IntN(len(rows)))
				checkHints(t, b, rows, rows[rng.IntN(len(rows))].values["id"].(string))
			}
			checkOnDisk(t, b, rows, rng)
		})
	}
}

// checkOnDisk holds that logs which do not fit in memory give the same rows in the same positions.
func checkOnDisk(t *testing.T, b *builder, want []readRow, rng *rand.Rand) {
	b.testTable = openTableWith(t, b.location, store.Options{Memory: 1})
	rows, err := b.read(t, fileview.Options{}, scan.Options{})
	must.Do(t, err)
	everyRow := func(row) bool { return true }
	sameRows(t, "on disk", placed(rows, everyRow), placed(want, everyRow))
	if len(rows) > 0 {
		checkResume(t, b, rows, rng.IntN(len(rows)))
		checkHints(t, b, rows, rows[rng.IntN(len(rows))].values["id"].(string))
	}
}

func placed(rows []readRow, keep func(row) bool) (lines []string) {
	for _, r := range rows {
		if keep(r.values) {
			lines = append(lines, fmt.Sprint(r.position, canonical(r.values)))
		}
	}
	return lines
}

func checkResume(t *testing.T, b *builder, all []readRow, last int) {
	scanner, slices, err := b.scanner(t, fileview.Options{}, scan.Options{})
	must.Do(t, err)
	rest, err := readFrom(t, scanner, slices, all[last].position+1)
	must.Do(t, err)
	everyRow := func(row) bool { return true }
	sameRows(t, "resumed", placed(rest, everyRow), placed(all[last+1:], everyRow))
	if count, err := scanner.Count(t.Context(), slices); err != nil || count != int64(len(all)) {
		t.Errorf("counted %d rows of %d: %v", count, len(all), err)
	}
}

// checkHints holds that pruning loses no wanted row, shows no stale one, and moves none.
func checkHints(t *testing.T, b *builder, all []readRow, key string) {
	large := func(r row) bool { value, ok := r["b"].(int64); return ok && value >= 85 }
	pruned, err := b.read(t, fileview.Options{}, scan.Options{Skip: func(stats scan.Stats) bool {
		bounds, ok := stats.Column("b").Bounds.(*array.Int64)
		return ok && bounds.Value(1) < 85
	}})
	must.Do(t, err)
	sameRows(t, "pruned", placed(pruned, large), placed(all, large))
	found, err := b.read(t, fileview.Options{}, scan.Options{RecordKeys: []string{key, "absent"}})
	must.Do(t, err)
	wanted := func(r row) bool { return r["id"] == key }
	sameRows(t, "by key", placed(found, wanted), placed(all, wanted))
	stored := slices.Sorted(slices.Values(texts(all)))
	for _, line := range texts(append(pruned, found...)) {
		if _, has := slices.BinarySearch(stored, line); !has {
			t.Errorf("%s is not in the table", line)
		}
	}
}
