package collect_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/table"
)

// A tableCase is a table that Hudi wrote, with Spark's answers.
type tableCase struct {
	name    string
	Queries []struct {
		Args []string
		Rows string
		Exit int
	}
}

// eachCase runs a test on a private copy of every shared table that pick accepts.
func eachCase(t *testing.T, pick func(tableCase) bool, test func(t *testing.T, c tableCase, dir string)) {
	paths := testenv.Glob(t, filepath.Join(testenv.Shared(t, "tables"), "*", "case.json"))
	if len(paths) == 0 {
		t.Fatal("there are no cases")
	}
	for _, path := range paths {
		c := tableCase{name: filepath.Base(filepath.Dir(path))}
		data, err := os.ReadFile(path)
		must.Do(t, err)
		must.Do(t, json.Unmarshal(data, &c))
		if pick(c) {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				test(t, c, testenv.UnpackTable(t, c.name))
			})
		}
	}
}

func TestEveryQueryGivesSparksAnswer(t *testing.T) {
	eachCase(t, func(tableCase) bool { return true }, func(t *testing.T, c tableCase, dir string) {
		tbl := open(t, dir, noLease)
		for _, query := range c.Queries {
			opts := optionsOf(t, query.Args)
			got, err := spelledRows(t, tbl, opts)
			if query.Exit != 0 {
				if err == nil || int(fault.KindOf(err)) != query.Exit {
					t.Errorf("%v: %v, want exit %d", query.Args, err, query.Exit)
				}
				continue
			}
			must.Do(t, err)
			equalRows(t, strings.Join(query.Args, " "), sorted(got),
				expectedRows(t, testenv.Shared(t, "tables", c.name, query.Rows)))
			if count, err := tbl.Count(t.Context(), opts); err != nil || count != int64(len(got)) {
				t.Errorf("%v: counted %d of %d rows: %v", query.Args, count, len(got), err)
			}
		}
	})
}

func optionsOf(t *testing.T, args []string) (opts table.CollectOptions) {
	for ; len(args) > 0; args = args[1:] {
		switch args[0] {
		case "--as-of":
			opts.AsOf, args = args[1], args[1:]
		case "--since":
			opts.Since, args = args[1], args[1:]
		case "--read-optimized":
			opts.ReadOptimized = true
		default:
			t.Fatalf("the case has the unknown flag %s", args[0])
		}
	}
	return opts
}

func spelledRows(t *testing.T, tbl *table.Table, opts table.CollectOptions) ([]string, error) {
	var rows []string
	for batch, err := range tbl.Collect(t.Context(), opts) {
		if err != nil {
			return nil, err
		}
		for row := range int(batch.Record.NumRows()) {
			object := map[string]any{}
			for i, column := range batch.Record.Columns() {
				object[batch.Record.ColumnName(i)] = spell(column, row)
			}
			text, err := json.Marshal(object)
			must.Do(t, err)
			rows = append(rows, string(text))
		}
	}
	return rows, nil
}

// spell gives a value as the expected rows have it, without the product's own formatting.
func spell(column arrow.Array, row int) any {
	if column.IsNull(row) {
		return nil
	}
	switch column := column.(type) {
	case *array.Float32:
		return spellFloat(float64(column.Value(row)))
	case *array.Float64:
		return spellFloat(column.Value(row))
	case *array.Decimal128:
		return column.Value(row).ToString(column.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Binary:
		return base64.StdEncoding.EncodeToString(column.Value(row))
	case *array.Timestamp:
		text := strings.TrimSuffix(time.UnixMicro(int64(column.Value(row))).UTC().Format("2006-01-02T15:04:05.000000"),
			".000000")
		if column.DataType().(*arrow.TimestampType).TimeZone != "" {
			text += "+00:00"
		}
		return text
	case *array.Struct:
		object := map[string]any{}
		for i, field := range column.DataType().(*arrow.StructType).Fields() {
			object[field.Name] = spell(column.Field(i), row)
		}
		return object
	case *array.Map:
		object := map[string]any{}
		for i, end := column.ValueOffsets(row); i < end; i++ {
			object[column.Keys().ValueStr(int(i))] = spell(column.Items(), int(i))
		}
		return object
	case *array.List:
		list := []any{}
		for i, end := column.ValueOffsets(row); i < end; i++ {
			list = append(list, spell(column.ListValues(), int(i)))
		}
		return list
	}
	return column.GetOneForMarshal(row)
}

func spellFloat(f float64) any {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 64), "+"))
	}
	return f
}

func expectedRows(t *testing.T, path string) []string {
	data, err := os.ReadFile(path)
	must.Do(t, err)
	var rows []string
	for line := range bytes.Lines(data) {
		text, err := json.Marshal(withFloats(decode(t, string(line))))
		must.Do(t, err)
		rows = append(rows, string(text))
	}
	return sorted(rows)
}

func decode(t *testing.T, line string) (row map[string]any) {
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	must.Do(t, decoder.Decode(&row))
	return row
}

// withFloats respells the numbers that are not integers.
func withFloats(value any) any {
	switch value := value.(type) {
	case json.Number:
		if f, _ := value.Float64(); strings.ContainsAny(string(value), ".e") {
			return f
		}
	case map[string]any:
		for key, item := range value {
			value[key] = withFloats(item)
		}
	case []any:
		for i, item := range value {
			value[i] = withFloats(item)
		}
	}
	return value
}
