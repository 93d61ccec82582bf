package input

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func sharedFiles(t *testing.T, dir, pattern string) []string {
	return testenv.Glob(t, filepath.Join(testenv.Shared(t, "inputs", dir), pattern))
}

// cellsOf reads a file with the standard library.
func cellsOf(path string, names []string) (records [][]string) {
	data := must.Get(os.ReadFile(path))
	if filepath.Ext(path) != ".json" {
		r := csv.NewReader(bytes.NewReader(data))
		if filepath.Ext(path) == ".tsv" {
			r.Comma = '\t'
		}
		return must.Get(r.ReadAll())[1:]
	}
	var objects []map[string]any
	must.Get(0, json.Unmarshal(data, &objects))
	for _, o := range objects {
		var record []string
		for _, name := range names {
			record = append(record, strings.TrimPrefix(fmt.Sprint(o[name]), "<nil>"))
		}
		records = append(records, record)
	}
	return records
}

func TestRealFilesKeepEveryValue(t *testing.T) {
	types := map[string]string{"zipcodes.csv": "zip_code:string", "seattle-weather.csv": "date:date",
		"unemployment.tsv": "rate:double", "birdstrikes.csv": "Flight_Date:date"}
	for _, path := range sharedFiles(t, "real", "*") {
		got := must.Get(readFiles(t, []string{path}, Options{}, Want{}))
		var names []string
		for _, f := range got.Schema.Fields {
			names = append(names, f.Given())
		}
		want := cellsOf(path, names)
		if len(got.rows) != len(want) || !strings.Contains(got.Schema.String(), types[filepath.Base(path)]) {
			t.Fatalf("%s: %d rows of %v, want %d", path, len(got.rows), got.Schema, len(want))
		}
		for i, row := range got.rows {
			for j, cell := range strings.Split(row, "|") {
				number, err := strconv.ParseFloat(want[i][j], 64)
				sameNumber := err == nil && got.Schema.Fields[j].Type.String() == "double" && cell == fmt.Sprint(number)
				if cell != want[i][j] && !sameNumber && (cell != "∅" || want[i][j] != "") {
					t.Fatalf("%s, row %d: %q for %q", path, i+1, cell, want[i][j])
				}
			}
		}
	}
}

func TestCSVSpectrum(t *testing.T) {
	for _, path := range sharedFiles(t, "csv-spectrum", "*.csv") {
		names := must.Get(readFiles(t, []string{path}, Options{}, Want{})).Schema.Names()
		got := must.Get(readFiles(t, []string{path}, Options{},
			Want{Table: tableOf(t, strings.Join(names, ":string,")+":string")}))
		var want []string
		for _, record := range cellsOf(strings.TrimSuffix(path, "csv")+"json", names) {
			want = append(want, strings.Join(record, "|"))
		}
		// A checkout may have changed a file's line ends, but not the escapes in its answer.
		for i := range want {
			if !bytes.Contains(must.Get(os.ReadFile(path)), []byte("\r")) {
				want[i] = strings.ReplaceAll(want[i], "\r", "")
			}
		}
		if !slices.Equal(got.rows, want) {
			t.Errorf("%s gives %q, want %q", path, got.rows, want)
		}
	}
}

// The digests are of rows that were compared, value by value, with what pyarrow reads.
func TestParquetTestFiles(t *testing.T) {
	digests := string(must.Get(os.ReadFile("testdata/parquet.sums")))
	for _, path := range sharedFiles(t, "parquet", "*") {
		got, err := readFiles(t, []string{path}, Options{}, Want{})
		if filepath.Base(path) == "nested_maps.snappy.parquet" {
			wantBadInput(t, err, "only text keys")
			continue
		}
		sum := sha256.Sum256([]byte(must.Get(got, err).String()))
		if line := fmt.Sprintf("%x %s\n", sum[:8], filepath.Base(path)); !strings.Contains(digests, line) {
			t.Errorf("other rows than before: %s", line)
		}
	}
}
