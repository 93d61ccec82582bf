package input

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/schema"
)

func casts(texts ...string) Options { return Options{Casts: texts} }

func TestCasts(t *testing.T) {
	runCases(t, []textCase{
		{
			name: "types and formats", text: "n,price,ts,day\n1,1.5,1700000000123,5-Mar-24\n",
			opts: casts("price:decimal(12,2)", "TS:timestamp:epoch-millis", "day:date:%d-%b-%y"),
			rows: "n:long,price:decimal(12,2),ts:timestamp,day:date\n1|1.50|2023-11-14 22:13:20.123|2024-03-05",
		},
		{
			name: "each its own", text: "a;b;c;d\n01/02/2024;01/02/2024;1.234;1.234\n", opts: casts("a:date:dmy", "b:date:mdy",
				"c:long:,", "d:double:."),
			rows: "a:date,b:date,c:long,d:double\n2024-02-01|2024-01-02|1234|1.234",
		},
		{
			name: "colons and a zone", text: "a\n1.2.24 10:00\n", opts: Options{Casts: []string{"a:timestamp:%d.%m.%y %H:%M"},
				Timezone: "+01:00"},
			rows: "a:timestamp\n2024-02-01 09:00:00",
		},
		{name: "text", text: "Zip Code\n10001\n", opts: casts("zip code:string"), rows: "Zip_Code:string\n10001"},
		{name: "member", text: `{"a":{"$d":1000,"n":1}}`, opts: casts("a.$d:timestamp:epoch-millis"),
			rows: "a:struct<d:timestamp,n:long>\n{1970-01-01 00:00:01 1}"},
		{name: "struct", text: "a\n\"{\"\"x\"\":1}\"\n", opts: casts("a:struct<x:int>"), rows: "a:struct<x:int>\n{1}"},
		{name: "elements", text: `{"a":["1/2/24"]}`, opts: casts("a:list<date>:%d/%m/%y"),
			rows: "a:list<date>\n[2024-02-01]"},
		{name: "late key", text: "{\"a\":1}\n{\"b\":2}\n", opts: casts("b:int"), rows: "a:long,b:int\n1|∅\n∅|2"},
		{name: "spelling for a table", text: "a\n86400\n", table: "a:timestamp-millis", opts: casts("a:timestamp:%s"),
			rows: "a:timestamp-millis\n1970-01-02 00:00:00"},
		{name: "never widened", text: "a\n1.5\n", table: "a:long", want: Want{Promote: true}, opts: casts("a:long"),
			err: "does not fit"},
	})
	for cast, want := range map[string]string{
		"a": "NAME:TYPE", "a:number": "is not a type", "a:long:hex": "decimal mark", "a:string:x": "no format",
		"a:date:%Q": "pattern",
		"a:double":  "is of type long", "ab:long": `did you mean "a"`, "_hoodie_is_deleted:string": "always a boolean",
	} {
		_, err := readText(t, "a\n1\n", casts(cast), Want{Table: tableOf(t, "a:long"), AddColumns: true})
		if !errors.Is(err, fault.Usage) || !strings.Contains(err.Error(), want) {
			t.Errorf("--cast %s: got %v, want wrong usage with %q", cast, err, want)
		}
	}
}

func TestEvidenceStaysWithItsSpelling(t *testing.T) {
	runCases(t, []textCase{
		{name: "comma beside a point", text: "a;b\n5;0,5\n48.137;1.234,5\n", err: `line 3, column "a": ` +
			`"48.137" may be a fraction`},
		{name: "point beside a comma", text: "a,b\n5,0.5\n\"1,234\",0.5\n", err: "--decimal"},
		{name: "point beside a point", text: "a;b\n1.234;1\n2;0.5\n", rows: "a:double,b:double\n1.234|1\n2|0.5"},
		{name: "late comma beside a point", text: "a\tb\n1.234\t1\n2.345\t0,5\n", err: `line 2, column "a"`},
		{name: "thousands in a long", text: "a,b\n900,0.5\n12.000,1\n", table: "a:long,b:double", err: `line 3, column "a"`},
		{name: "thousands among tabs", text: "a\tb\n1.234\tx\n900\tx\n12.000\tx\n", err: "--decimal"},
		{name: "three decimals among tabs", text: "a\tb\n1.234\tx\n12.000\tx\n", rows: "a:double,b:string\n1.234|x\n12|x"},
		{name: "text says nothing", text: "a,b\n01/02/2024,13/02/2024\n", table: "a:date,b:string", err: "--date-format"},
		{name: "slashes beside points", text: "a,b\n03/25/2024,01.02.2024\n", err: `column "b"`},
		{name: "slashes above points", text: "a\n03/25/2024\n01.02.2024\n", err: "line 3"},
		{name: "both settled", text: "a\n01/02/2024\n01.02.2024\n03/25/2024\n25.03.2024\n", rows: "a:date\n2024-01-02\n" +
			"2024-02-01\n2024-03-25\n2024-03-25"},
	})
}

func writeTexts(t *testing.T, dir string, texts ...string) (names []string) {
	t.Helper()
	for i, text := range texts {
		names = append(names, filepath.Join(dir, fmt.Sprint(i, ".csv")))
		if err := os.WriteFile(names[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return names
}

// A file gives the same rows, or the same refusal, whatever others are read with it.
func TestEvidenceStaysInItsFile(t *testing.T) {
	dir, table := t.TempDir(), Want{Table: tableOf(t, "a:double,b:date")}
	var taken int
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 2))
		texts := make([]string, 2)
		for i := range texts {
			row := "%s" + pick(rng, []string{";", "\t"}) + "%s\n"
			texts[i] = fmt.Sprintf(row, "a", "b")
			for range 1 + rng.IntN(3) {
				texts[i] += fmt.Sprintf(row, pick(rng, []string{"7", "7", "1.5", "1,5", "1.234", "1,234"}),
					pick(rng, []string{"2024-01-31", "13/02/2024", "02/13/2024", "01/02/2024"}))
			}
		}
		names := writeTexts(t, dir, texts...)
		first, firstErr := readFiles(t, names[:1], Options{}, table)
		second, secondErr := readFiles(t, names[1:], Options{}, table)
		for _, size := range []int{0, 1, 30} {
			both, err := readFiles(t, names, Options{chunkSize: size}, table)
			if (err == nil) != (firstErr == nil && secondErr == nil) ||
				err == nil && fmt.Sprint(both.rows) != fmt.Sprint(append(first.rows, second.rows...)) {
				t.Fatalf("%q in chunks of %d give %v, %v; alone %v, %v and %v, %v",
					texts, size, both.rows, err, first.rows, firstErr, second.rows, secondErr)
			}
			if err == nil {
				taken++
			}
		}
	}
	if taken < 100 {
		t.Errorf("only %d reads were not refused", taken)
	}
}

func TestTypesComeFromAllFilesThatHaveRows(t *testing.T) {
	names := writeTexts(t, t.TempDir(), "a,b,c\n", "a;b\n12,5;25/03/2024\n", "a,b\n1.234,03/25/2024\n")
	for _, size := range []int{0, 1} {
		got, err := readFiles(t, names, Options{chunkSize: size}, Want{})
		if want := "a:double,b:date\n12.5|2024-03-25\n1.234|2024-03-25"; err != nil || got.String() != want {
			t.Errorf("chunks of %d: got %v, %v", size, got.rows, err)
		}
	}
}

// Each first text makes a table, whose schema is stored and read again before the second comes.
func TestInferredColumnsRefuseWhatProvesThemWrong(t *testing.T) {
	key, ordering := Want{Keys: []string{"a"}}, Want{Ordering: []string{"a"}}
	for _, c := range []struct {
		first, second string
		want          Want
		cast, err     string
	}{
		{first: "1", second: "007", cast: "a:long", err: "looks like a code"},
		{first: "1", second: "+4930123", cast: "a:long", err: "looks like a code"},
		{first: "1", second: "12E3", cast: "a:long", err: "looks like a code"},
		{first: "0.5", second: "-01.5", cast: "a:double", err: "looks like a code"},
		{first: "0.5", second: "1.10"},
		{first: "1.1", second: "1.10", want: key, cast: "a:double", err: "the same key"},
		{first: "1.1", second: ".5", want: key, cast: "a:double", err: "the same key"},
		{first: "1", second: "1e3", want: key, cast: "a:long", err: "the same key"},
		{first: "1.0", second: "2.0", want: key},
		{first: "v8", second: "v9", want: ordering},
		{first: "v9", second: "v10", want: ordering, cast: "a:string", err: "compared as text"},
	} {
		made, err := readText(t, "a\n"+c.first, Options{}, c.want)
		if err == nil {
			c.want.Table, err = schema.ParseAvro(made.Schema.Avro("t"))
		}
		if err != nil {
			t.Fatal(err)
		}
		_, err = readText(t, "a\n"+c.second, Options{}, c.want)
		if c.err == "" && err == nil {
			continue
		}
		if !errors.Is(err, fault.BadInput) || !strings.Contains(err.Error(), c.err) ||
			!strings.Contains(err.Error(), "--cast "+c.cast) {
			t.Fatalf("%s after %s: got %v, want %q and the cast", c.second, c.first, err, c.err)
		}
		if _, err = readText(t, "a\n"+c.second, casts(c.cast), c.want); err != nil {
			t.Errorf("%s with a cast: %v", c.second, err)
		}
		c.want.Table = tableOf(t, made.Schema.Avro("t"))
		if _, err = readText(t, "a\n"+c.second, Options{}, c.want); err != nil {
			t.Errorf("%s in a declared column: %v", c.second, err)
		}
	}
}

func TestKeysAndOrdering(t *testing.T) {
	key, ordering := Want{Keys: []string{"a"}}, Want{Ordering: []string{"a"}}
	runCases(t, []textCase{
		{name: "ids from pandas", text: "a\n1.0\n20.0\n", want: key, rows: "a:long\n1\n20"},
		{name: "ids spelled two ways", text: "a\n1.0\n1\n", want: key, rows: "a:string\n1.0\n1"},
		{name: "grouped ids", text: "a\tb\n1000\tx\n1,000,000\tx\n", want: key,
			rows: "a:string,b:string\n1000|x\n1,000,000|x"},
		{name: "ids grouped by points", text: "a;b\n1,5;x\n1.234;x\n", want: key, rows: "a:string,b:string\n1,5|x\n1.234|x"},
		{name: "member", text: "{\"a\":{\"b\":1.1}}\n{\"a\":{\"b\":1.10}}", want: Want{Keys: []string{"a.b"}},
			rows: "a:struct<b:string>\n{1.1}\n{1.10}"},
		{name: "numbers in quotes", text: "{\"a\":\"9\"}\n{\"a\":\"10\"}", want: ordering, rows: "a:long\n9\n10"},
		{name: "a word among numbers", text: "a\n9\n10\nsoon\n", want: ordering, err: `line 4, column "a": ` +
			`"soon" is not a number`},
		{name: "a word among times", text: "a\n2024-01-31\ninfinity\n", want: ordering, err: "--null infinity"},
		{name: "padded", text: "a\n0009\n0010\n", want: ordering, rows: "a:string\n0009\n0010"},
		{name: "ULID", text: "a\n01JAN3NDEKTSV4RRFFQ69G5FAV\n", want: ordering, rows: "a:string\n01JAN3NDEKTSV4RRFFQ69G5FAV"},
		{name: "weeks", text: "a\n2024-W09\n2024-W10\n", want: ordering, rows: "a:string\n2024-W09\n2024-W10"},
		{name: "log positions", text: "a\n0/FFFF\n0/10000\n", want: ordering, err: "line 3"},
		{name: "short years of one length", text: "a\n12/31/25\n01/02/26\n", want: ordering, err: "line 2, column \"a\": " +
			"\"12/31/25\" would be compared as text"},
		{name: "dates without separators", text: "a\n31122023\n01012024\n", want: ordering, err: `line 2, column "a": ` +
			`"31122023" would be compared`},
		{name: "such dates as numbers", text: "a\n12312023\n10152024\n", want: ordering, err: "line 2"},
		{name: "such dates, declared", text: "a\n31122023\n", opts: Options{Casts: []string{"a:date:%d%m%Y"}}, want: ordering,
			rows: "a:date\n2023-12-31"},
		{name: "year first", text: "a\n20121120\n", want: ordering, rows: "a:long\n20121120"},
		{name: "a counter that passes a date", text: "a\n01012024\n01012324\n", want: ordering,
			rows: "a:string\n01012024\n01012324"},
		{name: "padded positions", text: "a\n00000000/016B3748\n", want: ordering, rows: "a:string\n00000000/016B3748"},
		{name: "named zones", text: "a\n2024-01-01T10:00:00+02:00[Europe/Kiev]\n2024-01-01T09:00Z[UTC]\n", want: ordering,
			rows: "a:timestamp\n2024-01-01 08:00:00\n2024-01-01 09:00:00"},
		{name: "named zone elsewhere", text: "a\n2024-01-01T09:00Z[UTC]\n", rows: "a:string\n2024-01-01T09:00Z[UTC]"},
		{name: "summer time", text: "a\n2024-11-03 01:30:00 EDT\n2024-11-03 01:10:00 EST\n", want: ordering, err: "line 2"},
		{name: "a clock with a counter", text: "a\n2024-01-01T09:00:00.000Z-0001\n", want: ordering,
			rows: "a:string\n2024-01-01T09:00:00.000Z-0001"},
		{name: "a negative among padded", text: "a\n007\n-20\n", want: ordering, err: "line 3"},
		{name: "month names", text: "a\n31DEC2025\n01JAN2026\n", want: ordering, err: "compared as text"},
		{name: "no value", text: "a,b\n,1\n", want: ordering, err: "--cast a:timestamp"},
		{name: "header adds nothing", text: "a,b\n", table: "a:int", want: Want{AddColumns: true}, rows: "a:int\n"},
	})
}

func TestDeleteFlag(t *testing.T) {
	const flag = schema.DeletedColumn
	runCases(t, []textCase{
		{name: "numbers", text: flag + "\n0\n1\n", rows: flag + ":boolean\nfalse\ntrue"},
		{name: "in quotes", text: `{"` + flag + `":"true"}`, rows: flag + ":boolean\ntrue"},
		{name: "no value", text: "a," + flag + "\n1,\n", rows: "a:long," + flag + ":boolean\n1|∅"},
		{name: "no boolean", text: flag + "\nD\n", err: "is not a boolean"},
		{name: "stored as text", text: flag + "\nf\nt\n", table: flag + ":string", err: "line 3, column \"" + flag +
			`": "t" would delete nothing`},
	})
}

func TestUnitsAndFineTimes(t *testing.T) {
	micros, cut := Options{DateFormat: "epoch-micros"}, Options{TruncateTimes: true}
	runCases(t, []textCase{
		{name: "millis as micros", text: "a,b\n1700000000000000,0\n1700000000000000,1700000000000\n",
			table: "a:timestamp,b:timestamp", opts: micros, err: `line 3, column "b": "1700000000000" is in the year 1970`},
		{name: "millis as seconds", text: `{"a":1700000000000}`, table: "a:timestamp",
			opts: Options{DateFormat: "epoch-seconds"}, err: "--cast a:timestamp:"},
		{name: "one early count", text: "a\n1\n1700000000000000\n", table: "a:timestamp", opts: micros,
			rows: "a:timestamp\n1970-01-01 00:00:00.000001\n2023-11-14 22:13:20"},
		{name: "unit of a cast", text: "a\n1\n", opts: casts("a:timestamp:epoch-micros"),
			rows: "a:timestamp\n1970-01-01 00:00:00.000001"},
		{name: "nanos", text: "a\n1700000000123456789\n", opts: casts("a:timestamp:epoch-nanos"), err: "--truncate-times"},
		{
			name: "nanos cut", text: "a\n1700000000123456789\n-1\n0\n", opts: Options{Casts: []string{"a:timestamp:epoch-nanos"},
				TruncateTimes: true},
			rows: "a:timestamp\n2023-11-14 22:13:20.123456\n1969-12-31 23:59:59.999999\n1970-01-01 00:00:00",
		},
		{name: "late fine time", text: "a\n2024-01-31 10:00:00\n2024-01-31 10:00:00.000000000001\n", err: "line 3"},
		{name: "cut", text: "a\n9999-12-31 23:59:59.9999999\n", opts: cut, rows: "a:timestamp\n9999-12-31 23:59:59.999999"},
		{name: "cut to millis", text: "a\n2024-01-31 10:00:00.1239\n", table: "a:timestamp-millis", opts: cut,
			rows: "a:timestamp-millis\n2024-01-31 10:00:00.123"},
	})
}

func TestRemarksGiveTheTrueReason(t *testing.T) {
	runCases(t, []textCase{
		{name: "shapes", text: "{\"a\":\"2024-01-31\"}\n{\"a\":{\"n\":1}}", rows: "a:string\n2024-01-31\n{\"n\":1}",
			notice: "objects or arrays among its dates"},
		{name: "infinity", text: "a\n2024-01-31\ninfinity\n", rows: "a:string\n2024-01-31\ninfinity",
			notice: `\"infinity\" among its dates`},
		{name: "empty text", text: "a,b\n1,\"\"\n", rows: "a:long,b:string\n1|", notice: "only empty text"},
	})
}
