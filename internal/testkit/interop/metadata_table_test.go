package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// indexed is a table that Spark made with its default settings, and so with a metadata table.
// Each batch has a ts above all before it, so that a filter on ts skips every file and partition whose range is stale.
type indexed struct {
	*ledger
	spark        engine
	name         string
	mergesOnRead bool
	ts           int
	model        map[string]indexedRow
}

type indexedRow struct {
	City string `json:"city"`
	ID   string `json:"id"`
	TS   int    `json:"ts"`
}

var catalogNames atomic.Int64

func newIndexed(t *testing.T, spark engine, version int, tableType string, more options) *indexed {
	t.Helper()
	x := &indexed{spark: spark, name: fmt.Sprint("indexed", catalogNames.Add(1)),
		mergesOnRead: tableType == "MERGE_ON_READ", model: map[string]indexedRow{}}
	x.ledger = &ledger{t: t, dir: filepath.Join(t.TempDir(), x.name), version: version}
	opts := options{
		"hoodie.table.name": x.name, "hoodie.datasource.write.table.type": tableType,
		"hoodie.datasource.write.recordkey.field":     "id",
		"hoodie.datasource.write.partitionpath.field": "city", "hoodie.datasource.write.precombine.field": "ts",
	}
	maps.Copy(opts, more)
	spark.must(Request{Op: OpWrite, Path: x.dir, Input: x.batch("a-lima", "b-lima", "c-lima", "a-oslo", "b-oslo"),
		Schema: "id string, city string, ts long", Options: opts})
	return x
}

// batch puts rows, whose keys end in their city, into the model and into a file.
func (x *indexed) batch(keys ...string) string {
	x.ts++
	var lines strings.Builder
	for _, key := range keys {
		_, city, _ := strings.Cut(key, "-")
		x.model[key] = indexedRow{city, key, x.ts}
		fmt.Fprintf(&lines, `{"city": %q, "id": %q, "ts": %d}`+"\n", city, key, x.ts)
	}
	return tempFile(x.t, "batch.jsonl", lines.String())
}

func (x *indexed) sparkWrites(file string, opts options) {
	x.t.Helper()
	x.spark.must(Request{Op: OpWrite, Path: x.dir, Input: file, Schema: "id string, city string, ts long", Options: opts})
}

func (x *indexed) call(procedure, args string, values ...any) {
	x.t.Helper()
	x.spark.sql("create table if not exists %s using hudi location '%s'", x.name, x.dir)
	x.spark.sql("call %s(table => '%s'%s)", procedure, x.name, fmt.Sprintf(args, values...))
}

func (x *indexed) empty(city string) {
	maps.DeleteFunc(x.model, func(_ string, row indexedRow) bool { return row.City == city })
}

func (x *indexed) newestWrite() (newest string) {
	var instants []struct{ Instant, Action string }
	x.runJSON(&instants, "timeline")
	for _, instant := range instants {
		if strings.HasSuffix(instant.Action, "commit") {
			newest = instant.Instant
		}
	}
	return newest
}

const readEveryWay = `
import json
for on, where in json.loads(args["reads"]):
    settings = {"hoodie.metadata.enable": on, "hoodie.enable.data.skipping": on}
    rows = spark.read.format("hudi").options(**settings).load(args["path"]).where(where).select("id", "ts").collect()
    result.append(" ".join(sorted(f"{row.id}:{row.ts}" for row in rows)))
`

// way is one way for Spark to read: with the metadata table or without, and all rows or those on one side of a ts.
type way struct {
	metadata bool
	filter   string
}

var (
	withMetadata = []way{{true, ">="}, {true, "<"}}
	everyWay     = append([]way{{false, ""}, {true, ""}}, withMetadata...)
)

// seen returns the rows that Spark reads in each way.
func (x *indexed) seen(ts int, ways []way) []string {
	x.t.Helper()
	reads := make([][]string, len(ways))
	for i, w := range ways {
		reads[i] = []string{strconv.FormatBool(w.metadata), "true"}
		if w.filter != "" {
			reads[i][1] = fmt.Sprintf("ts %s %d", w.filter, ts)
		}
	}
	encoded, _ := json.Marshal(reads)
	return x.spark.python(readEveryWay, options{"path": x.dir, "reads": string(encoded)})
}

// readings returns what seen should.
func readings(model map[string]indexedRow, ts int, ways []way) []string {
	all := make([]string, len(ways))
	for i, w := range ways {
		var rows []string
		for key, row := range model {
			if w.filter == "" || (w.filter == "<") == (row.TS < ts) {
				rows = append(rows, fmt.Sprintf("%s:%d", key, row.TS))
			}
		}
		slices.Sort(rows)
		all[i] = strings.Join(rows, " ")
	}
	return all
}

func (x *indexed) check(after string) {
	x.t.Helper()
	x.checkIn(everyWay, after)
}

func (x *indexed) checkIn(ways []way, after string) {
	x.t.Helper()
	newest := 0
	for _, row := range x.model {
		newest = max(newest, row.TS)
	}
	if got, want := x.seen(newest, ways), readings(x.model, newest, ways); !slices.Equal(got, want) {
		x.t.Fatalf("after %s, Spark reads in the ways %v:\n got %q\nwant %q", after, ways, got, want)
	}
	x.validate(after)
}

func (x *indexed) validate(after string) {
	x.t.Helper()
	if len(x.files(".files-*"))+len(x.files("files-*")) == 0 {
		x.t.Fatalf("after %s there is no metadata table", after)
	}
	x.run("metadata validate")
}

type turn struct {
	name   string
	sample bool
	take   func(x *indexed)
}

func operation(name string) options { return options{"hoodie.datasource.write.operation": name} }

// undone makes a change and has it undone, given the write before it.
func (x *indexed) undone(change func(), undo func(before string)) {
	before, model := x.newestWrite(), maps.Clone(x.model)
	change()
	undo(before)
	x.model = model
}

var turns = []turn{
	{"our upsert", true, func(x *indexed) { x.run("write", x.batch("a-lima", "a-baku", "d-oslo")) }},
	{"Spark's upsert", true, func(x *indexed) { x.sparkWrites(x.batch("a-baku", "d-oslo", "e-oslo"), nil) }},
	{"our delete", false, func(x *indexed) {
		x.run("write", x.batch("b-lima"), "--op", "delete")
		delete(x.model, "b-lima")
	}},
	{"Spark's delete", false, func(x *indexed) {
		x.sparkWrites(x.batch("b-oslo"), operation("delete"))
		delete(x.model, "b-oslo")
	}},
	{"our overwrite", false, func(x *indexed) { x.empty("baku"); x.run("write", x.batch("f-baku"), "--op", "overwrite") }},
	{"Spark's overwrite", false,
		func(x *indexed) { x.empty("baku"); x.sparkWrites(x.batch("g-baku"), operation("insert_overwrite")) }},
	{"our rollback of Spark's upsert", true, func(x *indexed) {
		x.undone(func() { x.sparkWrites(x.batch("a-lima", "a-rome"), nil) },
			func(string) { x.run("rollback", x.newestWrite(), "--completed", "--yes") })
	}},
	{"Spark's rollback of our upsert", false, func(x *indexed) {
		x.undone(func() { x.run("write", x.batch("a-oslo", "a-riga")) },
			func(string) { x.call("rollback_to_instant", ", instant_time => '%s'", x.newestWrite()) })
	}},
	{"our staged writes", false, func(x *indexed) {
		x.run("write", x.batch("h-lima"), "--no-commit", "--op", "insert")
		if x.version >= 8 || !x.mergesOnRead {
			x.run("write", x.batch("i-lima"), "--op", "insert")
		}
		x.run("write", x.batch("j-lima", "a-kyiv"), "--no-commit", "--op", "insert")
		x.run("commit", "--flush")
	}},
	{"our compaction", false, func(x *indexed) { x.run("write", x.batch("a-lima")); x.run("compact") }},
	{"Spark's compaction", false, func(x *indexed) {
		x.run("write", x.batch("a-oslo"))
		if x.mergesOnRead {
			x.call("run_compaction", ", op => 'scheduleandexecute', options => 'hoodie.compact.inline.max.delta.commits=1'")
		}
	}},
	{"our clustering", false, func(x *indexed) { x.run("cluster") }},
	{"our clean", false, func(x *indexed) { x.run("clean", "--keep-commits", "3") }},
	{"Spark's clean", false, func(x *indexed) { x.call("run_clean", ", retain_commits => 1") }},
	{"our restore to Spark's savepoint", false, func(x *indexed) {
		x.run("write", x.batch("c-lima"))
		x.call("create_savepoint", ", commit_time => '%s'", x.newestWrite())
		x.undone(func() {
			x.empty("oslo")
			x.sparkWrites(x.batch("k-oslo"), operation("insert_overwrite"))
			x.manyWrites(12)
		}, func(savepoint string) { x.run("restore", savepoint, "--yes"); x.run("savepoint delete", savepoint) })
	}},
	{"Spark's restore to our savepoint", false, func(x *indexed) {
		x.run("write", x.batch("a-oslo"))
		x.run("savepoint create", x.newestWrite())
		x.undone(func() { x.run("write", x.batch("a-lima", "a-bern")) }, func(savepoint string) {
			x.call("rollback_to_savepoint", ", instant_time => '%s'", savepoint)
			x.run("savepoint delete", savepoint)
		})
	}},
	{"enough of our writes to compact and archive", true, func(x *indexed) {
		x.manyWrites(45)
		x.run("clean", "--keep-commits", "2")
		x.run("archive")
	}},
	{"Spark's upsert on all that", true, func(x *indexed) { x.sparkWrites(x.batch("a-lima", "z-oslo"), nil) }},
}

func (x *indexed) manyWrites(n int) {
	for i := range n {
		x.run("write", x.batch("a-lima", fmt.Sprint("m", i%3, "-oslo")))
	}
}

// makers are the releases that make each table version by default.
var makers = map[int]Release{6: Hudi015, 8: Hudi10, 9: Hudi12}

func TestEnginesTakeTurnsOnAMetadataTable(t *testing.T) {
	for _, version := range []int{6, 8, 9} {
		for _, tableType := range []string{"COPY_ON_WRITE", "MERGE_ON_READ"} {
			t.Run(fmt.Sprintf("v%d-%s", version, tableType), func(t *testing.T) {
				if version == 8 || (version == 6) != (tableType == "MERGE_ON_READ") {
					fullOnly(t)
				}
				x := newIndexed(t, sparkWith(t, makers[version]), version, tableType, nil)
				for _, turn := range turns {
					if (turn.sample || testenv.Full()) && !t.Failed() {
						t.Run(turn.name, func(t *testing.T) {
							x.t, x.spark.t = t, t
							turn.take(x)
							x.check(turn.name)
						})
					}
				}
			})
		}
	}
}

// copied returns the table and its model in another directory, with the files' times.
func (x *indexed) copied(t *testing.T) *indexed {
	t.Helper()
	c := *x
	c.ledger, c.model = &ledger{t: t, dir: filepath.Join(t.TempDir(), x.name), version: x.version}, maps.Clone(x.model)
	c.spark.t = t
	if err := os.CopyFS(c.dir, os.DirFS(x.dir)); err != nil {
		t.Fatal(err)
	}
	for _, name := range x.allFiles() {
		info, err := os.Stat(filepath.Join(x.dir, name))
		if err == nil {
			err = os.Chtimes(filepath.Join(c.dir, name), info.ModTime(), info.ModTime())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return &c
}

func TestHudiRSPlansFromTheMetadataTableThatWeKeep(t *testing.T) {
	l := &ledger{t: t, dir: testenv.UnpackTable(t, "spark-overwrite-cow-v8")}
	for i := range 8 {
		l.run("write", tempFile(t, "row.jsonl",
			fmt.Sprintf(`{"city": "c%d", "fare": 1.5, "id": "new%d", "rider": "r", "seats": 1, "ts": 9}`, i%3, i)))
	}
	if len(l.files("files-*.hfile")) < 2 {
		t.Fatal("the metadata table was not compacted")
	}
	sameRows(t, "hudi-rs", hudiRS(t, l.dir), collected(t, l.dir))
}
