package scan_test

import (
	"os"
	"testing"

	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// BenchmarkTable decodes the latest snapshot of any table.
func BenchmarkTable(b *testing.B) {
	location := os.Getenv("HUDICTL_BENCH_TABLE")
	if location == "" {
		b.Skip("skipped: set HUDICTL_BENCH_TABLE to a table")
	}
	scanner, slices, err := openTable(b, location).scanner(b, fileview.Options{}, scan.Options{})
	must.Do(b, err)
	var rows int64
	for b.Loop() {
		for batch, err := range scanner.Batches(b.Context(), slices, 0) {
			must.Do(b, err)
			rows += batch.Record.NumRows()
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(rows), "ns/row")
}
