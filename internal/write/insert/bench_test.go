package insert

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"

	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

// sink counts the bytes of files.
type sink struct {
	target
	size atomic.Int64
}

func (s *sink) Create(context.Context, string) (datafile.File, error) { return s, nil }
func (s *sink) Commit() error                                         { return nil }
func (s *sink) Abort()                                                {}

func (s *sink) Write(p []byte) (int, error) {
	s.size.Add(int64(len(p)))
	return len(p), nil
}

func BenchmarkTrips(b *testing.B) {
	words := []string{"airport", "late", "rain", "luggage", "detour", "café", "station", "night", "shared", "toll",
		"pet", "quiet"}
	s := must.Get(
		schema.Parse(
			"id:string,part:string,rider:string,driver:string,note:string,ts:timestamp," +
				"fare:double,km:double,seats:long,paid:boolean"))
	benchmark(b, s, 1<<20, func(f []array.Builder, n int, rng *rand.Rand) {
		for i, text := range []string{
			fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64()), words[rng.IntN(8)],
			fmt.Sprintf("rider-%06d", rng.IntN(500_000)), fmt.Sprintf("driver-%04d", rng.IntN(5000)),
			words[rng.IntN(12)] + " " + words[rng.IntN(12)] + " " + words[rng.IntN(12)],
		} {
			f[i].(*array.StringBuilder).Append(text)
		}
		f[5].(*array.TimestampBuilder).Append(arrow.Timestamp(1_767_225_600e6 + n*100_000))
		f[6].(*array.Float64Builder).Append(float64(rng.IntN(9800)) / 100)
		f[7].(*array.Float64Builder).Append(float64(rng.IntN(40_000)) / 1000)
		f[8].(*array.Int64Builder).Append(rng.Int64N(6))
		f[9].(*array.BooleanBuilder).Append(rng.IntN(10) > 0)
	})
}

func BenchmarkWideNumbersWithNulls(b *testing.B) {
	text := "id:long,part:int"
	for i := range 40 {
		text += fmt.Sprintf(",n%d:long,x%d:double", i, i)
	}
	benchmark(b, must.Get(schema.Parse(text)), 1<<18, func(f []array.Builder, n int, rng *rand.Rand) {
		f[0].(*array.Int64Builder).Append(int64(n))
		f[1].(*array.Int32Builder).Append(rng.Int32N(4))
		for i := 2; i < len(f); i++ {
			switch v := rng.Int64N(1 << (2 + i/2)); {
			case rng.IntN(5) == 0:
				f[i].AppendNull()
			case i%2 == 0:
				f[i].(*array.Int64Builder).Append(v)
			default:
				f[i].(*array.Float64Builder).Append(float64(v) / 100)
			}
		}
	})
}

// benchmark adds from one goroutine. Run it with -cpu 1 for the cost in CPU time.
func benchmark(b *testing.B, s *schema.Schema, count int, addRow func([]array.Builder, int, *rand.Rand)) {
	const batchRows = 4096
	rng, builder := rand.New(rand.NewPCG(1, 0)), array.NewRecordBuilder(memory.DefaultAllocator, s.Arrow())
	var batches []rows.Batch
	for n := range count {
		addRow(builder.Fields(), n, rng)
		if (n+1)%batchRows == 0 {
			batches = append(batches, rows.Batch{Record: builder.NewRecordBatch(), Seq: int64(len(batches))})
		}
	}
	out := &sink{}
	for b.Loop() {
		buffer := must.Get(New(tableOf("id", true), s, Options{NewID: uuid.NewString}))
		for _, batch := range batches {
			if err := buffer.Add(b.Context(), batch); err != nil {
				b.Fatal(err)
			}
		}
		must.Get(buffer.WriteFiles(b.Context(), out))
		_ = buffer.Close()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/row")
	b.ReportMetric(float64(out.size.Load())/float64(b.N*count), "B/row")
}
