package columns

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/rowio/output"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// values is one file's values of the column a.
type values struct {
	texts []string
	form  Form
	json  bool   // each text is a JSON value
	table string // the column's type, if it is declared
	cast  string // TYPE[:FORMAT]
	goal  Goal
	rules Rules
}

func cells(spaced string) values { return values{texts: strings.Split(spaced, " ")} }

func (v values) record(i int) []byte { return []byte(`{"a":` + v.texts[i] + "}") }

// read plans by the first values, and returns the column's type and all its values as JSON.
func (v values) read(sample int, final bool) (string, error) {
	goal, rules := v.goal, v.rules
	goal.Known, goal.Add, goal.Final = &schema.Schema{}, v.table == "", final
	if v.table != "" {
		goal.Known, goal.Stored = must.Get(schema.Parse("a:"+v.table)), 1
	}
	if v.cast != "" {
		if err := rules.AddCast("a:" + v.cast); err != nil {
			return "", err
		}
	}
	survey, seen := NewSurvey(goal, &rules), NewEvidence()
	seen.HasRows = true
	for i, text := range v.texts[:sample] {
		if !v.json {
			must.Get(seen.Field("a")).Observe(&rules, []byte(text), v.form)
		} else if _, err := seen.ObserveJSON(&rules, v.record(i), 0); err != nil {
			return "", err
		}
	}
	must.Get(0, survey.Add("file", seen))
	plan, err := survey.Plan()
	if err != nil {
		return "", err
	} else if plan.Unclear {
		return "", ErrRevise
	}
	b := plan.NewBuilder()
	b.Begin("file", 0)
	for i, text := range v.texts {
		if v.json {
			_, err = b.AddJSON(v.record(i), 0)
		} else {
			err = b.AddText(0, []byte(text), v.form)
		}
		if err := cmp.Or(err, b.End()); err != nil {
			return "", err
		}
	}
	record, _ := b.Finish()
	got, spell := []byte(plan.Schema.Fields[0].Type.String()), output.Values(record.Column(0))
	for row := range v.texts {
		got = spell(append(got, ' '), row)
	}
	return string(got), nil
}

// expect takes what read returns, or ! and part of the error. A plan by the first value must agree, or be revised.
func (v values) expect(t *testing.T, want string) {
	t.Helper()
	for _, final := range []bool{true, false} {
		sample := 1
		if final {
			sample = len(v.texts)
		}
		got, err := v.read(sample, final)
		part, refused := strings.CutPrefix(want, "!")
		right := refused && err != nil && strings.Contains(err.Error(), part) || !refused && got == want
		if !right && (final || !errors.Is(err, ErrRevise)) {
			t.Errorf("%q, planned by %d: got %s, %v; want %s", v.texts, sample, got, err, want)
		}
	}
}

func TestInferredTypesLoseNothing(t *testing.T) {
	for texts, want := range map[string]string{
		"1 2 0.5":                            `double 1.0 2.0 0.5`,
		"501 00501":                          `string "501" "00501"`,
		"1 +4930123":                         `string "1" "+4930123"`,
		"1 9223372036854775807":              `long 1 9223372036854775807`,
		"1 9223372036854775808":              `string "1" "9223372036854775808"`,
		"0.5 9007199254740993":               `decimal(38,1) 0.5 9007199254740993.0`,
		"9007199254740993 0.5":               `decimal(38,1) 9007199254740993.0 0.5`,
		"0.5 0.12345678901234567890123":      `decimal(38,23) 0.50000000000000000000000 0.12345678901234567890123`,
		"0.5 0.30000000000000004 .097 1E-3":  `double 0.5 0.30000000000000004 0.097 0.001`,
		"17 12E3 45e6":                       `string "17" "12E3" "45e6"`,
		"12E3 0.5":                           `double 12000.0 0.5`,
		"7 1e3 1E+3":                         `double 7.0 1000.0 1000.0`,
		"1.5 1e999":                          `string "1.5" "1e999"`,
		"1 NaN -Infinity":                    `double 1.0 "NaN" "-Infinity"`,
		"Nan Inf":                            `string "Nan" "Inf"`,
		"true FALSE":                         `boolean true false`,
		"true 1":                             `string "true" "1"`,
		"yes NO":                             `string "yes" "NO"`,
		"1.234 5.678":                        `double 1.234 5.678`,
		"1,234 1,234.5":                      `double 1234.0 1234.5`,
		"1,234 12,5":                         `double 1.234 12.5`,
		"1.234 1.234,5":                      `double 1234.0 1234.5`,
		"1.5 1,5":                            `string "1.5" "1,5"`,
		"1,234 7":                            `!may be a fraction or be in the thousands`,
		"192.168.100.200":                    `string "192.168.100.200"`,
		"2024-01-31 2024/2/1":                `date "2024-01-31" "2024-02-01"`,
		"01/02/2024 31/01/2024":              `date "2024-02-01" "2024-01-31"`,
		"01/02/2024 1/31/2024":               `date "2024-01-02" "2024-01-31"`,
		"01/02/2024":                         `!may have the day first or the month`,
		"31/01/2024 01/02/2024 1/31/2024":    `string "31/01/2024" "01/02/2024" "1/31/2024"`,
		"2024-01-31 2024-02-30":              `string "2024-01-31" "2024-02-30"`,
		"2024-01-31 2024-01-31T10:00+05:30":  `timestamp "2024-01-31T00:00:00Z" "2024-01-31T04:30:00Z"`,
		"2024-01-31T10:00:00.123456000000Z":  `timestamp "2024-01-31T10:00:00.123456Z"`,
		"1969-12-31T23:59:59.5Z 31-Jan-2024": `timestamp "1969-12-31T23:59:59.500Z" "2024-01-31T00:00:00Z"`,
	} {
		cells(texts).expect(t, want)
	}
}

func TestDeclaredTypesWidenOnlyIfPromoted(t *testing.T) {
	const misfit = "!does not fit the column's type"
	for _, c := range []struct{ table, texts, kept, promoted string }{
		{"int", "1 2.0", "int 1 2", "int 1 2"},
		{"int", "1 2147483648", misfit, "long 1 2147483648"},
		{"int", "1 0.5", misfit, "double 1.0 0.5"},
		{"long", "1 9223372036854775808", misfit, misfit},
		{"long", "0.5 9007199254740993", misfit, misfit},
		{"decimal(3,1)", "1.5 123.4", misfit, "decimal(4,1) 1.5 123.4"},
		{"decimal(3,1)", "1.5 1.25", misfit, misfit},
		{"float", "16777217", "!more digits than a float", "!more digits than a float"},
	} {
		v := cells(c.texts)
		v.table = c.table
		v.expect(t, c.kept)
		v.goal.Promote = true
		v.expect(t, c.promoted)
	}
}

func TestNulls(t *testing.T) {
	named := Rules{Nulls: []string{"-1"}}
	cells(`1 NA n/a #N/A NULL None \N  2`).expect(t, "long 1 null null null null null null null 2")
	cells("NA 7").expect(t, "long null 7")
	cells("NA NULL").expect(t, `string "NA" "NULL"`)
	cells("1 NA  x").expect(t, `string "1" "NA" null "x"`)
	values{texts: []string{"x", ""}, form: Quoted}.expect(t, `string "x" ""`)
	values{texts: []string{"1", "", "NA"}, form: Quoted}.expect(t, "long 1 null null")
	values{texts: []string{"1", "-1"}, form: Quoted, rules: named}.expect(t, "long 1 null")
	values{texts: []string{"x", "-1"}, rules: named}.expect(t, `string "x" null`)
	values{texts: []string{"x", "-1"}, form: Quoted, rules: named}.expect(t, `string "x" "-1"`)
	values{texts: []string{"1", "NA"}, table: "int not null"}.expect(t, "!it needs a value")
}

func TestCasts(t *testing.T) {
	for _, c := range []struct{ cast, text, want string }{
		{"string", "10001", `string "10001"`},
		{"long", "007", "long 7"},
		{"long:,", "1.234", "long 1234"},
		{"double:point", "1,234", "double 1234.0"},
		{"decimal(12,2)", "1.5", "decimal(12,2) 1.50"},
		{"boolean", "Yes", "boolean true"},
		{"date:dmy", "01/02/2024", `date "2024-02-01"`},
		{"date:excel", "45322", `date "2024-01-31"`},
		{"timestamp:%d.%m.%y %H:%M", "1.2.24 10:00", `timestamp "2024-02-01T10:00:00Z"`},
		{"timestamp:epoch-millis", "1700000000123", `timestamp "2023-11-14T22:13:20.123Z"`},
		{"bytes:hex", "0x6869", `bytes "aGk="`},
		{"bytes:escaped", `\xABcd`, `bytes "q2Nk"`},
		{"bytes", `\xABcd`, "!--cast a:bytes:escaped"},
		{"struct<x:int>", `{"x":1}`, `struct<x:int> {"x":1}`},
		{"long:hex", "1", "!its decimal mark"},
		{"string:x", "1", "!has no format"},

		{"list<string>", "[a, b]", "!--cast 'a:list<string>:duckdb'"},
		{"list<string>:duckdb", `[None, NULL, 'NULL', 007, 1.10, 'it\'s \\n']`,
			`list<string> ["None",null,"NULL","007","1.10","it's \\n"]`},
		{"map<list<date>>:duckdb", "{1=[2026-01-31, NULL], a b=[]}", `map<list<date>> {"1":["2026-01-31",null],"a b":[]}`},
		{"list<string>:python", `[None, "it's", 'é\x7f\u200d']`, "list<string> [null,\"it's\",\"é\\u007f\u200d\"]"},
		{"struct<x:double,y:boolean>:python", "{'x': -inf, 'y': True}",
			`struct<x:double,y:boolean> {"x":"-Infinity","y":true}`},
		{"list<long>:python", "[  1 234]", "!export it as JSON"},
		{"list<string>:python", "['a' 'b']", "!malformed"},
		{"list<string>:duckdb", "['a]", "!never closed"},
		{"list<string>:duckdb", "[a]]", "!malformed"},
	} {
		values{texts: []string{c.text}, cast: c.cast}.expect(t, c.want)
	}
}

func TestValuesOfPostgres(t *testing.T) {
	for _, c := range []struct{ table, text, want string }{
		{"list<boolean>", "{t,f,NULL}", "[true,false,null]"},
		{"list<int>", "{}", "[]"},
		{"list<list<long>>", "{{1,2},{3,4}}", "[[1,2],[3,4]]"},
		{"list<string>", `{a,"b, \"c\" \\","NULL",NULL,"",NA}`, `["a","b, \"c\" \\","NULL",null,"","NA"]`},
		{"list<double>", "{1.234,NaN}", `[1.234,"NaN"]`},
		{"list<timestamp>", `{"1850-01-01 05:53:28+05:53:28"}`, `["1850-01-01T00:00:00Z"]`},
		{"date", "0001-12-31 BC", `"0000-12-31"`},
		{"bytes", `\x6869`, `"aGk="`},
		{"bytes", `\x`, `""`},
		{"list<bytes>", `{"\\x6869"}`, `["aGk="]`},
	} {
		values{texts: []string{c.text}, form: Quoted, table: c.table}.expect(t, c.table+" "+c.want)
	}
	for _, text := range []string{"{1", "{1,}", "{,1}", `{"1}`, "{{1}}", "{1}2"} {
		values{texts: []string{text}, form: Quoted, table: "list<int>"}.expect(t, `!column "a`)
	}
}

func TestJSONValues(t *testing.T) {
	for texts, want := range map[string]string{
		`1 null -2.5e1`:            `double 1.0 null -25.0`,
		`"12" ""`:                  `string "12" ""`,
		`"2024-01-31"`:             `date "2024-01-31"`,
		`"\u00e9\ud83d\ude00\/\t"`: `string "é😀/\t"`,
		`[] [1,2.5,]`:              `list<double> [] [1.0,2.5]`,
		`{} {"b":1} {"c":true}`:    `struct<b:long,c:boolean> {"b":null,"c":null} {"b":1,"c":null} {"b":null,"c":true}`,
		`{} {}`:                    `string "{}" "{}"`,
		"1 {\"b\":\t[2]}":          `string "1" "{\"b\":[2]}"`,
		`{"b":1,"b":2}`:            `!the record gives it twice`,
		`"\ud83d"`:                 `!expected a whole character`,
		`"\ud83d\u0041"`:           `!expected a whole character`,
		`"\x41"`:                   `!expected a whole character`,
	} {
		v := cells(texts)
		v.json = true
		v.expect(t, want)
	}
}

func TestSkipValueEndsAtTheValueOrItsFault(t *testing.T) {
	// The bar stands where it ends.
	for text, fault := range map[string]string{
		`{"a": [1, {"b": null}], "c": "\"}"}| x`: "",
		`-1.5e+3|,`:                              "",
		`1|.`:                                    "",
		`-Infinity|`:                             "",
		`"more than eight bytes\\"|"`:            "",
		`"open|`:                                 "ends where a closing quote should be",
		`{"a" |1}`:                               "expected a colon",
		`{|a: 1}`:                                "expected a key in double quotes",
		`[1 |2]`:                                 "expected a comma or ]",
		`[|tru]`:                                 "expected a value",

		strings.Repeat("[", schema.MaxDepth) + "|[": "which is the limit",
	} {
		end, err := SkipValue([]byte(strings.Replace(text, "|", "", 1)), 0, 0)
		if end != strings.Index(text, "|") || (err == nil) != (fault == "") ||
			err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: ends at %d, %v", text, end, err)
		}
	}
}
