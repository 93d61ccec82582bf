package interop

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/julian"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// writeLegacy leaves a table and a Parquet file of each kind of timestamp. Its result is the query that gives their
// rows.
const writeLegacy = `
rows = """select id, 1L ts, d, t, array(named_struct('d', d, 't', t)) list, map('t', t) map from values
    ('a', date'0001-01-01', timestamp'0001-01-01 00:00:00Z'),
    ('b', date'1000-01-01', timestamp'1500-06-01 12:00:00.123Z'),
    ('c', date'1582-10-04', timestamp'1850-01-01 00:00:00Z'), ('d', date'2020-02-29', timestamp'2020-02-29 01:02:03Z'),
    ('e', null, null) as v(id, d, t)"""
settings = {"session.timeZone": args["zone"],
    "parquet.datetimeRebaseModeInWrite": "LEGACY", "parquet.int96RebaseModeInWrite": "LEGACY"}
before = {key: spark.conf.get("spark.sql." + key) for key in [*settings, "parquet.outputTimestampType"]}
try:
    for key, value in settings.items():
        spark.conf.set("spark.sql." + key, value)
    frame = spark.sql(rows).coalesce(1)
    frame.write.format("hudi").options(**safe_options, **{
        "hoodie.table.name": "old", "hoodie.datasource.write.operation": "bulk_insert",
        "hoodie.datasource.write.table.type": args["type"],
        "hoodie.datasource.write.recordkey.field": "id", "hoodie.datasource.write.precombine.field": "ts",
    }).save(args["dir"] + "/table")
    for kind in "INT96", "TIMESTAMP_MILLIS", "TIMESTAMP_MICROS":
        spark.conf.set("spark.sql.parquet.outputTimestampType", kind)
        frame.write.option("compression", "lz4").parquet(args["dir"] + "/" + kind)
finally:
    for key, value in before.items():
        spark.conf.set("spark.sql." + key, value)
result.append(rows)
`

func TestSparksLegacyCalendarSurvivesOurWrites(t *testing.T) {
	for _, c := range []struct {
		release         Release
		tableType, zone string
	}{{Hudi015, "COPY_ON_WRITE", "Europe/Amsterdam"}, {Hudi12, "MERGE_ON_READ", "America/Los_Angeles"}} {
		t.Run(c.zone, func(t *testing.T) {
			spark, dir := sparkWith(t, c.release), t.TempDir()
			table := filepath.Join(dir, "table")
			want := spark.sql("%s", spark.python(writeLegacy, options{"dir": dir, "type": c.tableType, "zone": c.zone})[0])
			for _, kind := range []string{"INT96", "TIMESTAMP_MILLIS", "TIMESTAMP_MICROS"} {
				loaded := filepath.Join(t.TempDir(), "loaded")
				clitest.Run(t, "write", loaded, filepath.Join(dir, kind), "--create")
				sameRows(t, kind, collected(t, loaded), want)
			}
			sameRows(t, "collect", collected(t, table), want)
			sameRows(t, "a filter", collected(t, table, "--where", "d = '0001-01-01' and t < '0001-01-02'"), only(want, "a"))

			clitest.Run(t, "write", table, tempFile(t, "e.jsonl",
				`{"id":"e","ts":1,"d":null,"t":null,"list":[{}],"map":{"t":null}}`))
			if c.tableType == "MERGE_ON_READ" {
				clitest.Run(t, "compact", table)
			}
			sameRows(t, "Spark", spark.read(table, nil), want)
			skipping := spark.python(`result += [row.id for row in spark.read.format("hudi").load(args["path"]).where("d = `+
				`'1000-01-01'").collect()]`,
				options{"path": table})
			sameRows(t, "Spark's filter", skipping, []string{"b"})
			clitest.Run(t, "doctor", table, "--deep")

			spark.write(table, `{"id":"e","ts":1,"list":[{}],"map":{"t":null}}`, nil)
			sameRows(t, "after Spark's upsert", collected(t, table, "--calendar", "proleptic"), want)
		})
	}
}

// inRebaseMode upserts the rows of a query, if there is one, and then reads the table.
// The table is named for the mode, since Hudi keeps a converter, and its mode, for each schema.
const inRebaseMode = `
keys = [f"spark.sql.{kind}RebaseModeIn{way}"
    for kind in ("parquet.datetime", "parquet.int96", "avro.datetime") for way in ("Read", "Write")]
settings = dict.fromkeys(keys, args["mode"]) | {"spark.sql.session.timeZone": args["zone"]}
before = {key: spark.conf.get(key) for key in settings}
TimeZone = spark._jvm.java.util.TimeZone
zone = TimeZone.getDefault()
try:
    TimeZone.setDefault(TimeZone.getTimeZone(args["zone"]))
    for key, value in settings.items():
        spark.conf.set(key, value)
    if args["rows"]:
        spark.sql(args["rows"]).coalesce(1).write.format("hudi").options(**safe_options, **{
            "hoodie.table.name": args["mode"], "hoodie.datasource.write.table.type": args["type"],
            "hoodie.table.timeline.timezone": "UTC",
            "hoodie.datasource.write.recordkey.field": "id", "hoodie.datasource.write.precombine.field": "ts",
        }).mode("append").save(args["path"])
    rows = spark.read.format("hudi").load(args["path"])
    rows = rows.selectExpr("concat_ws(' ', id, unix_date(d), unix_seconds(t), unix_date(list[0].d))")
    result += [row[0] for row in rows.collect()]
finally:
    TimeZone.setDefault(zone)
    for key, value in before.items():
        spark.conf.set(key, value)
`

func TestUnmarkedFilesKeepTheirCalendar(t *testing.T) {
	const (
		sparks = `select '%s' id, %dL ts, date'0001-01-01' d, timestamp'1500-06-01 12:00:00Z' t,
			array(named_struct('d', date'1000-03-01', 'n', 1)) list`
		values = `"d":"0001-01-01","t":"1500-06-01T12:00:00Z","list":[{"d":"1000-03-01","n":1}]}`
		counts = " -719162 -14818680000 -354226"
	)
	for i, c := range []struct {
		release                         Release
		tableType, mode, calendar, zone string
	}{
		{Hudi12, "MERGE_ON_READ", "LEGACY", "legacy", "America/Los_Angeles"},
		{Hudi015, "COPY_ON_WRITE", "LEGACY", "legacy", "UTC"},
		{Hudi015, "MERGE_ON_READ", "LEGACY", "legacy", "UTC"},
		{Hudi12, "COPY_ON_WRITE", "CORRECTED", "proleptic", "UTC"},
	} {
		t.Run(fmt.Sprint(c.release, c.tableType, c.mode), func(t *testing.T) {
			if i > 0 {
				fullOnly(t)
			}
			spark, table := sparkWith(t, c.release), filepath.Join(t.TempDir(), "table")
			t.Setenv("TZ", c.zone)
			check := func(step, rows string, ids ...string) {
				t.Helper()
				var want []string
				for _, id := range ids {
					want = append(want, id+counts)
				}
				sameRows(t, step, spark.python(inRebaseMode,
					options{"path": table, "type": c.tableType, "mode": c.mode, "zone": c.zone, "rows": rows}), want)
				if got := clitest.Run(t, "collect", table, "--calendar", c.calendar); strings.Count(got, values) != len(ids) {
					t.Errorf("%s: hudictl reads %s", step, got)
				}
			}
			check("Spark's base file", fmt.Sprintf(sparks+" union all "+sparks, "a", 1, "b", 1), "a", "b")
			check("Spark's update", fmt.Sprintf(sparks, "a", 2), "a", "b")
			if got := clitest.Capture(clitest.Command(t, "collect", table)); got.Code != 12 ||
				!strings.Contains(got.Stderr, "--calendar") {
				t.Fatalf("without a calendar: exit %d, %s", got.Code, got.Stderr)
			}

			ours := tempFile(t, "ours.jsonl", `{"id":"b","ts":2,`+values+`{"id":"c","ts":2,`+values)
			clitest.Run(t, "write", table, ours, "--calendar", c.calendar)
			check("our upsert", "", "a", "b", "c")
			if c.tableType == "MERGE_ON_READ" {
				clitest.Run(t, "compact", table)
			}
			check("Spark's upsert after ours", fmt.Sprintf(sparks+" union all "+sparks, "a", 3, "d", 3), "a", "b", "c", "d")
			clitest.Run(t, "doctor", table, "--deep")
		})
	}
}

func only(rows []string, id string) (found []string) {
	for _, row := range rows {
		if strings.Contains(row, fmt.Sprintf(`"id": %q`, id)) {
			found = append(found, row)
		}
	}
	return found
}

// rebaseInEveryZone gives lines of a zone, a stored second and Spark's reading of it, at each side of every change.
const rebaseInEveryZone = `
import glob, json, os, pyspark, zipfile
jar = zipfile.ZipFile(glob.glob(os.path.dirname(pyspark.__file__) + "/jars/spark-sql-api*")[0])
changes = {zone["tz"]: zone["switches"][1:] for zone in json.loads(jar.read("julian-gregorian-rebase-micros.json"))}
rebase = spark._jvm.org.apache.spark.sql.catalyst.util.RebaseDateTime.rebaseJulianToGregorianMicros
others = ["Europe/Kyiv", "Pacific/Kanton", "PST", "IST", "EST", "Z", "+08:00", "GMT+8", "GMT-03:30", "UTC+08:00"]
for zone in [*changes, *others]:
    for change in changes.get(zone, changes["UTC"])[11:] + [-50_000_000_000, -2_208_988_800]:
        result += [f"{zone} {second} {rebase(zone, second * 10**6) // 10**6}" for second in (change - 1, change)]
`

func TestEveryZoneIsRebasedAsSparkDoes(t *testing.T) {
	fullOnly(t)
	for _, line := range sparkWith(t, Hudi12).python(rebaseInEveryZone, nil) {
		words := strings.Fields(line)
		keys := options{julian.VersionKey: "2.4.8", "org.apache.spark.timeZone": words[0]}
		marks := julian.MarksOf("file", func(key string) (string, bool) { return keys[key], keys[key] != "" })
		second, _ := strconv.ParseInt(words[1], 10, 64)
		got := []int64{second}
		if err := marks.Times(got, arrow.Second); err != nil || fmt.Sprint(got[0]) != words[2] {
			t.Errorf("%s: got %d, %v", line, got[0], err)
		}
	}
}

// TestFilesOfSpark2 gives our own file the version of Spark 2, which names no time zone.
func TestFilesOfSpark2(t *testing.T) {
	const want = `{"id":"a","d":"1000-01-01","s":{"t":"1500-06-01T11:52:58Z"}}` + "\n"
	update := tempFile(t, "b.jsonl", `{"id":"b","d":"2020-01-01","s":null}`)
	for name, rewrite := range map[string][]string{
		"upsert": {"write", update}, "delete": {"delete", "--where", "id = 'b'"}, "cluster": {"cluster", "--sort-by", "d"},
	} {
		t.Run(name, func(t *testing.T) {
			table := filepath.Join(t.TempDir(), "t")
			rows := tempFile(t, "rows.jsonl", `{"id":"a","d":"1000-01-06","s":{"t":"1500-06-11T12:00:00Z"}} {"id":"b"}`)
			clitest.Run(t, "write", table, rows, "--create", "--key", "id", "--schema", "id:string,d:date,s:struct<t:timestamp>")
			files := testenv.Glob(t, filepath.Join(table, "*.parquet"))
			data, _ := os.ReadFile(files[0])
			if err := os.WriteFile(files[0], bytes.Replace(data, []byte("\x053.0.0"), []byte("\x052.4.8"), 1),
				0o666); err != nil {
				t.Fatal(err)
			}
			rewrite = append([]string{rewrite[0], table}, rewrite[1:]...)
			t.Setenv("TZ", "")
			if got := clitest.Capture(clitest.Command(t, rewrite...)); got.Code != 12 ||
				!strings.Contains(got.Stderr, "TZ=UTC") {
				t.Fatalf("without a zone: exit %d, %s", got.Code, got.Stderr)
			}
			t.Setenv("TZ", "America/Los_Angeles")
			for range 2 {
				if got := clitest.Run(t, "collect", table, "--where", "d = '1000-01-01'"); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
				clitest.Run(t, rewrite...)
			}
		})
	}
}
