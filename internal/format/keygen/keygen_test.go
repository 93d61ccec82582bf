package keygen

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"pgregory.net/rapid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// table describes a case. Its settings are name=value pairs, separated by semicolons.
type table struct {
	columns  string
	settings string
	opts     Options
}

var longNames = strings.NewReplacer(
	"key=", "hoodie.table.recordkey.fields=", "by=", "hoodie.table.partition.fields=", "version=", "hoodie.table.version=",
	"gen=", "hoodie.table.keygenerator.type=", ";time.", ";"+timePrefix,
	";hive", ";hoodie.datasource.write.hive_style_partitioning=true",
	";encode", ";hoodie.datasource.write.partitionpath.urlencode=true",
	";slash", ";hoodie.datasource.write.slash.separated.date.partitioning=true",
)

func (c table) config() *config.Table {
	properties := map[string]string{}
	for setting := range strings.SplitSeq(longNames.Replace("version=8;"+c.settings), ";") {
		name, value, _ := strings.Cut(setting, "=")
		properties[name] = value
	}
	return must.Get(config.FromProperties(properties))
}

// schema has the meta columns if the columns start with "meta,".
func (c table) schema() *schema.Schema {
	if own, ok := strings.CutPrefix(c.columns, "meta,"); ok {
		return must.Get(schema.Parse(own)).WithMeta()
	}
	return must.Get(schema.Parse(c.columns))
}

func (c table) batch(json string) rows.Batch {
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, c.schema().Arrow(),
		strings.NewReader("["+json+"]"))
	return rows.Batch{Record: must.Get(record, err)}
}

func (c table) locate(batch rows.Batch) (Located, error) {
	g, err := New(c.config(), c.schema(), c.opts)
	if err != nil {
		return Located{}, err
	}
	return g.Locate(batch)
}

func holding(partitions ...string) Options {
	return Options{Partitions: func() ([]string, error) { return partitions, nil }}
}

func TestValuesAreSpelledAsInJava(t *testing.T) {
	for typ, values := range map[string]map[string]string{
		"int": {"-7": "-7"}, "long": {"12345678901": "12345678901"}, "boolean": {"true": "true"},
		"bytes": {`"YWJj"`: "616263"},
		"date":  {`"2024-01-02"`: "2024-01-02", `"0007-01-02"`: "0007-01-02"},
		"float": {"1.1": "1.1", "1e10": "1.0E10", "1234567890": "1.23456794E9", "16777216": "1.6777216E7"},
		"double": {
			"1": "1.0", "1e7": "1.0E7", "9999999": "9999999.0", "1e-4": "1.0E-4", "0.001": "0.001", "-123.456": "-123.456",
			"0":   "0.0",
			"100": "100.0", "1.5e300": "1.5E300", `"NaN"`: "NaN", `"-Inf"`: "-Infinity",
			"2.82879384806159e17": "2.82879384806159008E17",
		},
		"decimal(10,2)":  {`"12.5"`: "12.50", `"-0.05"`: "-0.05", `"0"`: "0.00"},
		"decimal(20,10)": {`"0.0000001"`: "1.000E-7", `"0.000001"`: "0.0000010000", `"0"`: "0E-10"},
		"decimal(38,0)":  {`"-12345678901234567890123456789"`: "-12345678901234567890123456789"},
		"timestamp":      {`"2024-01-02T03:04:05.123456Z"`: "1704164645123456"},
	} {
		for value, want := range values {
			c := table{columns: "k:" + typ, settings: "key=k"}
			if got := must.Get(c.locate(c.batch(`{"k":` + value + `}`))).Keys.Value(0); got != want {
				t.Errorf("%s %s: got %s, want %s", typ, value, got, want)
			}
		}
	}
}

func TestKeys(t *testing.T) {
	const (
		columns = "a:string,b:string,c:string,t:timestamp,s:struct<x:int>"
		row     = `{"a":"x:y,z","b":"","t":"2024-01-02T03:04:05Z","s":{"x":5}}`
	)
	for settings, want := range map[string]string{
		"key=a,b,c": "a:x:y,z,b:__empty__,c:__null__", "key=s.x": "5", "key=a;by=b,c": "x:y,z",
		"key=a;by=b,c;version=9": "a:x:y,z",
		"key=a,t":                "a:x:y,z,t:1704164645000000", "key=t;by=t;encode": "2024-01-02 03:04:05.0",
	} {
		tbl := table{columns: columns, settings: settings}
		if got := must.Get(tbl.locate(tbl.batch(row))).Keys.Value(0); got != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

const (
	pathColumns = "p:string,q:string,d:date,t:timestamp,n:long,m:decimal(10,2)"
	byTime      = "gen=TIMESTAMP;time.output.dateformat="
	isoInput    = ";by=p;time.input.dateformat=yyyy-MM-dd'T'HH:mm:ss.SSSZ,yyyyMMdd,dd MMM yyyy hh:mm a"
)

func TestPaths(t *testing.T) {
	for _, c := range []struct{ settings, row, want, stored string }{
		{"by=p;hive;encode", `"p":"a/b 50% x=y+é}"`, "p=a%2Fb 50%25 x%3Dy+é}", ""},
		{"by=p;hive;encode", `"p":"../.hoodie"`, "p=..%2F.hoodie", ""},
		{"by=p,q;hive", `"p":""`, "p=__HIVE_DEFAULT_PARTITION__/q=__HIVE_DEFAULT_PARTITION__", ""},
		{"by=p", `"p":"asia/india/50%"`, "asia/india/50%", "asia/japan"},
		{"by=p", `"p":"a/b"`, "a/b", "a/b"},
		{"by=d,n,m", `"d":"2024-01-02","n":-3,"m":"1.5"`, "2024-01-02/-3/1.50", ""},
		{"by=d;slash", `"d":"2024-01-02"`, "2024/01/02", ""},
		{"by=t;encode", `"t":"2024-01-02T03:04:05.12Z"`, "2024-01-02 03%3A04%3A05.12", ""},
		{byTime + "yyyy/MM/dd/HH" + isoInput, `"p":"2023-04-01T12:01:00.123+0530"`, "2023/04/01/12", ""},
		{byTime + "yyyy/MM/dd/HH;time.output.timezone=GMT+8:00" + isoInput, `"p":"2023-04-01T22:01:00.123Z"`,
			"2023/04/02/06", ""},
		{byTime + "'y='yy-D" + isoInput, `"p":"20230201"`, "y=23-32", ""},
		{byTime + "yyyyMMddHH" + isoInput, `"p":"03 Feb 2023 01:05 PM"`, "2023020313", ""},
		{byTime + "yyyy/MM/dd" + isoInput, ``, "1970/01/01", ""},
		{byTime + "yyyy/MM/dd;by=n;time.timestamp.type=UNIX_TIMESTAMP;hive;encode", `"n":1705312800`, "n=2024%2F01%2F15", ""},
		{byTime + "yyyy-MM-dd hh;by=n;time.timestamp.type=EPOCHMILLISECONDS;time.timezone=Asia/Tokyo", `"n":1578283932000`,
			"2020-01-06 01", ""},
		{byTime + "yyyy-MM-dd;by=n;time.timestamp.type=SCALAR;time.timestamp.scalar.time.unit=days", `"n":20000`,
			"2024-10-04", ""},
	} {
		tbl := table{pathColumns, c.settings, holding(strings.Fields(c.stored)...)}
		batch := tbl.batch("{" + c.row + "}")
		located, err := tbl.locate(batch)
		if err != nil || !slices.Equal(located.Paths, []string{c.want}) {
			t.Errorf("%s: got %q, %v; want %s", c.settings, located.Paths, err, c.want)
			continue
		}
		for i, got := range must.Get(ParsePartition(tbl.config(), must.Get(schema.Parse(pathColumns)), c.want)) {
			column := batch.Record.Column(batch.Record.Schema().FieldIndices(tbl.config().PartitionFields[i])[0])
			if want := must.Get(scalar.GetScalar(column, 0)); !scalar.Equals(got, want) &&
				(got.IsValid() || want.String() != "") {
				t.Errorf("%s parses to %s, want %s", c.want, got, want)
			}
		}
	}
}

func TestRowsThatCannotBeStored(t *testing.T) {
	for _, c := range []struct{ settings, row, want string }{
		{"key=p", ``, "null or empty"},
		{"key=p", `"p":""`, "null or empty"},
		{"key=n", ``, "null or empty"},
		{"key=p,q", `"p":""`, "null or empty"},
		{"by=p;encode", `"p":".."`, "hidden"},
		{"by=p;encode", `"p":".hoodie"`, "hidden"},
		{"by=p;hive", `"p":"a/../../b"`, "hidden"},
		{"by=p", `"p":"_tmp"`, "hidden"},
		{"by=p", `"p":"/etc"`, "no name"},
		{"by=n;slash", `"n":-1`, "no name"},
		{"by=p", `"p":"a\\b"`, "backslash"},
		{"by=p", `"p":"a\nb"`, "control"},
		{"by=p", `"p":"a%20b"`, "decode"},
		{"by=p", `"p":"x=y"`, "drop"},
		{"by=p,q", `"p":"a/b"`, "next partition column"},
		{"by=p;hive;encode", `"p":"a.marker"`, "rollback"},
		{"by=p;hive;encode", `"p":"__HIVE_DEFAULT_PARTITION__"`, "as null"},
		{"by=p;hive;encode", `"p":"` + strings.Repeat("/", 90) + `"`, "255 bytes"},
		{"by=p", `"p":"` + strings.Repeat("a/", 400) + `a"`, "longer than"},
		{"by=p", `"p":"old"`, "inside the other"},
		{"by=p", `"p":"old/one/more"`, "inside the other"},
		{"by=p", `"p":"new"},{"p":"new/one"`, "inside the other"},
		{"by=t;encode", `"t":"2024-01-02T03:04:05.0001Z"`, "whole milliseconds"},
		{byTime + "yyyy" + isoInput, `"p":"20230230"`, "does not match"},
		{byTime + "yyyy;by=n;time.timestamp.type=UNIX_TIMESTAMP", `"n":9000000000000000000`, "outside the years"},
	} {
		tbl := table{columns: pathColumns, settings: c.settings}
		if c.want == "inside the other" {
			tbl.opts = holding("old/one")
		}
		if _, err := tbl.locate(tbl.batch("{" + c.row + "}")); !errors.Is(err, fault.BadInput) ||
			!strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, %.40s: got %v, want %q", c.settings, c.row, err, c.want)
		}
	}
}

type rejects []int

func (r *rejects) Reject(row int, _ string, _ error) error {
	*r = append(*r, row)
	return nil
}

func TestRejectedRowsAreLeftOutOnce(t *testing.T) {
	tbl := table{columns: pathColumns, settings: "key=q;by=p"}
	batch := tbl.batch(`{"q":"1","p":"a"}, {"p":".."}, {"q":"3","p":".."}, {"q":"4","p":"b"}, {"p":"c"}, ` +
		`{"q":"6","p":"a"}`)
	var rejected rejects
	batch.Origin = &rejected
	located := must.Get(tbl.locate(batch))
	slices.Sort(rejected)
	if !slices.Equal(rejected, []int{1, 2, 4}) || !slices.EqualFunc(located.Rows(), [][]int32{{0, 5}, {3}}, slices.Equal) {
		t.Errorf("rejected %v, and kept %v in %v", rejected, located.Rows(), located.Paths)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for settings, want := range map[string]string{
		"by=p:SIMPLE": "CUSTOM", "hoodie.table.keygenerator.class=com.acme.Keys": "com.acme.Keys",
		"key=l": "list", "by=l": "list",
		byTime + "yyyy-GG;by=t": "GG", byTime + "yyyy;by=n": "timestamp.type", byTime + "yyyy;by=t;time.timezone=EST": "EST",
	} {
		tbl := table{columns: pathColumns + ",l:list<int>", settings: settings}
		if _, err := tbl.locate(tbl.batch("{}")); !errors.Is(err, fault.Refused) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}

func TestCompareIsTheOrderOfUTF16(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune{'a', 'é', 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF}))
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		if got, want := Compare(a, b), slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestEachRowOfManyGetsItsOwnPath(t *testing.T) {
	c := table{settings: "by=p", columns: "p:string"}
	var records, want []string
	for i := range 3000 {
		value := strings.Repeat("x", i%35) + strconv.Itoa(i*i%211)
		records, want = append(records, `{"p":"`+value+`"}`), append(want, value)
	}
	located := must.Get(c.locate(c.batch(strings.Join(records, ","))))
	for row, p := range located.Partition {
		if located.Paths[p] != want[row] {
			t.Fatalf("row %d, of %s, goes to %s", row, want[row], located.Paths[p])
		}
	}
}
