package scan_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/timeline"
)

type sharedQuery struct {
	Args []string
	Rows string
	Exit int
}

// TestSparkTables compares snapshots, latest and earlier, with Spark's answers.
func TestSparkTables(t *testing.T) {
	cases := testenv.Glob(t, filepath.Join(testenv.Shared(t, "tables"), "*", "case.json"))
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range cases {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			var about struct{ Queries []sharedQuery }
			must.Do(t, json.Unmarshal(readFile(t, path), &about))
			table := openTable(t, testenv.UnpackTable(t, filepath.Base(dir)))
			for _, query := range about.Queries {
				if len(query.Args) == 0 || len(query.Args) == 2 && query.Args[0] == "--as-of" {
					checkQuery(t, table, dir, query, false)
					checkQuery(t, table, dir, query, true)
				}
			}
		})
	}
}

func checkQuery(t *testing.T, table *testTable, dir string, query sharedQuery, thorough bool) {
	options := fileview.Options{Thorough: thorough}
	if len(query.Args) > 0 {
		writes, err := table.history(t).Writes(t.Context())
		must.Do(t, err)
		at, ok := writes.Find(timeline.Time(query.Args[1]))
		if !ok {
			t.Fatalf("%v: no such write", query.Args)
		}
		options.Include = fileview.Through(at)
	}
	rows, err := table.read(t, options, scan.Options{})
	if query.Exit != 0 {
		if !errors.Is(err, fault.Kind(query.Exit)) {
			t.Errorf("%v: got %v, want exit %d", query.Args, err, query.Exit)
		}
		return
	}
	must.Do(t, err)
	var want []string
	for line := range strings.Lines(string(readFile(t, filepath.Join(dir, query.Rows)))) {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		var value any
		must.Do(t, decoder.Decode(&value))
		want = append(want, canonical(value))
	}
	got := texts(rows)
	slices.Sort(got)
	slices.Sort(want)
	sameRows(t, fmt.Sprint(query.Args), got, want)
}

func readFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	must.Do(t, err)
	return data
}

// canonical spells decoded JSON with sorted keys and one form of each number.
func canonical(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			parts = append(parts, key+":"+canonical(item))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case json.Number:
		if number, _ := value.Float64(); strings.ContainsAny(value.String(), ".eE") {
			return canonical(number)
		}
		return value.String()
	case string:
		return strconv.Quote(value)
	}
	return fmt.Sprint(value)
}

// spell returns a value as the files of expected rows have it.
func spell(values arrow.Array, row int) any {
	if values.IsNull(row) {
		return nil
	}
	switch a := values.(type) {
	case *array.Float32:
		return spellFloat(float64(a.Value(row)))
	case *array.Float64:
		return spellFloat(a.Value(row))
	case *array.Binary:
		return base64.StdEncoding.EncodeToString(a.Value(row))
	case *array.Decimal128:
		return a.Value(row).ToString(a.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Timestamp:
		text := strings.TrimSuffix(a.Value(row).ToTime(arrow.Microsecond).Format("2006-01-02T15:04:05.000000"), ".000000")
		if a.DataType().(*arrow.TimestampType).TimeZone != "" {
			text += "+00:00"
		}
		return text
	case *array.Struct:
		object := map[string]any{}
		for i, field := range a.DataType().(*arrow.StructType).Fields() {
			object[field.Name] = spell(a.Field(i), row)
		}
		return object
	case *array.Map:
		object := map[string]any{}
		for i, end := a.ValueOffsets(row); i < end; i++ {
			object[a.Keys().ValueStr(int(i))] = spell(a.Items(), int(i))
		}
		return object
	case *array.List:
		items := []any{}
		for i, end := a.ValueOffsets(row); i < end; i++ {
			items = append(items, spell(a.ListValues(), int(i)))
		}
		return items
	}
	return values.GetOneForMarshal(row)
}

func spellFloat(value float64) any {
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return strings.TrimPrefix(strings.ToLower(fmt.Sprint(value)), "+")
	}
	return value
}
