package input

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/xuri/excelize/v2"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/rowio/input/typed"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

var fuzzTables = []string{"", "a:double,b:date", "a:int,b:string", "a:decimal(9,2),b:timestamp",
	"a:list<struct<x:long>>,b:map<bytes>"}

// readAny holds for any input: it is read, or refused as bad input that is named.
func readAny(t *testing.T, data []byte, opts Options, table uint8) (r result, err error) {
	want := Want{Table: tableOf(t, fuzzTables[int(table)%len(fuzzTables)]), AddColumns: table&0x80 != 0,
		Promote: table&0x40 != 0}
	fuzztest.Bounded(t, len(data), func() { r, err = readText(t, string(data), opts, want) })
	if err != nil && !errors.Is(err, fault.BadInput) && !errors.Is(err, fault.Usage) {
		t.Fatalf("the error is not about the input: %v", err)
	}
	if err == nil && r.Rows != int64(len(r.rows)) {
		t.Fatalf("%d rows were counted and %d delivered", r.Rows, len(r.rows))
	}
	return r, err
}

func FuzzText(f *testing.F) {
	for seed := range uint64(4) {
		rng := rand.New(rand.NewPCG(seed, 0))
		f.Add([]byte(randomCSV(rng)), uint8(seed), uint8(seed))
		f.Add([]byte(randomJSON(rng)), uint8(seed), uint8(seed))
	}
	f.Add([]byte("\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x00x\x00\n\x00"), uint8(0), uint8(0))
	f.Add([]byte("sep=;\r\na;b\r\n\"1.234,5\";01/02/2026 3:04 PM\r\n(7);Jan 2, 2026\r\n"), uint8(3), uint8(5))
	f.Add([]byte(`[{"a":[{"x":1e2},null],"b":{"k":"AAE=\ud83d\ude00"}},{"a":[]}]`), uint8(4), uint8(9))
	f.Add([]byte(`{"a":`+strings.Repeat(`[{"a":`, 20_000)), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, table, chunkSize uint8) {
		whole, wholeErr := readAny(t, data, Options{chunkSize: 1 << 16}, table)
		if len(data) > 512 { // small chunks of a long text are slow
			return
		}
		small, smallErr := readAny(t, data, Options{chunkSize: 1 + int(chunkSize)}, table)
		if wholeErr == nil && smallErr == nil && len(whole.rows) != len(small.rows) {
			t.Fatalf("it gives\n%s\nwhole, but in small chunks\n%s", whole, small)
		}
	})
}

func TestNoLengthInParquetIsTrusted(t *testing.T) {
	fuzztest.Lengths(t, []byte(parquetOf(arrow.BinaryTypes.String, `["007"]`)), func(t *testing.T, data []byte) {
		_, _ = readAny(t, data, Options{Format: typed.Parquet}, 0)
	})
}

func FuzzParquetInput(f *testing.F) {
	longs := arrow.PrimitiveTypes.Int64
	for _, file := range []string{
		parquetOf(longs, "[1,null]"), parquetOf(arrow.BinaryTypes.String, `["007"]`), int96Parquet(1721426),
		durationParquet(5),
		parquetOf(arrow.ListOf(arrow.StructOf(arrow.Field{Name: "x", Type: longs})), `[[{"x":1}]]`),
	} {
		f.Add([]byte(file), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, table uint8) {
		_, _ = readAny(t, data, Options{Format: typed.Parquet}, table)
	})
}

// FuzzSheet changes a sheet inside a sound archive, whose checksums would refuse every other change.
func FuzzSheet(f *testing.F) {
	const sheetName = "xl/worksheets/sheet1.xml"
	book := excelize.NewFile()
	must.Get(0, book.SetSheetRow("Sheet1", "A1", &[]any{"a", "b", "c"}))
	must.Get(0, book.SetSheetRow("Sheet1", "A2", &[]any{1.5, time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC), true}))
	must.Get(0, book.SetCellFormula("Sheet1", "C3", "1+1"))
	packed := must.Get(book.WriteToBuffer()).Bytes()
	parts := must.Get(zip.NewReader(bytes.NewReader(packed), int64(len(packed))))
	f.Add(must.Get(io.ReadAll(must.Get(parts.Open(sheetName)))), uint8(0))
	f.Fuzz(func(t *testing.T, sheet []byte, table uint8) {
		var out bytes.Buffer
		archive := zip.NewWriter(&out)
		for _, part := range parts.File {
			if part.Name != sheetName {
				must.Get(0, archive.Copy(part))
			}
		}
		must.Get(must.Get(archive.CreateHeader(&zip.FileHeader{Name: sheetName})).Write(sheet))
		must.Get(0, archive.Close())
		_, _ = readAny(t, out.Bytes(), Options{}, table)
	})
}
