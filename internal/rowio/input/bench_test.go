package input

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/format/schema"
)

const benchRows = 200_000

func trips(header, layout string) []byte {
	out, rng := bytes.NewBufferString(header), rand.New(rand.NewPCG(1, 2))
	for i := range benchRows {
		at := time.UnixMilli(1767225600000 + int64(i)*100).UTC().Format("2006-01-02T15:04:05.000Z")
		fmt.Fprintf(out, layout, rng.Uint64(), rng.Uint64(), at, []string{"lima", "são paulo", "oslo"}[rng.IntN(3)],
			rng.IntN(1e6), rng.IntN(1e4), rng.Float64()*100, rng.Float64()*40, rng.IntN(6), rng.IntN(9) > 0,
			"two bags and a dog"[rng.IntN(9):])
	}
	return out.Bytes()
}

// measurements is a wide table of doubles at full precision, a tenth of them null.
func measurements() []byte {
	out, rng := bytes.NewBufferString("id"), rand.New(rand.NewPCG(1, 2))
	for i := range 20 {
		fmt.Fprintf(out, ",m%d", i)
	}
	for i := range benchRows {
		fmt.Fprintf(out, "\n%d", i)
		for range 20 {
			out.WriteByte(',')
			if rng.IntN(10) > 0 {
				fmt.Fprint(out, rng.NormFloat64())
			}
		}
	}
	return out.Bytes()
}

// BenchmarkRead infers and decodes. With -cpu 1 its figure is CPU time.
func BenchmarkRead(b *testing.B) {
	for name, text := range map[string]func() []byte{
		"csv": func() []byte {
			return trips("id,ts,city,rider,driver,fare,km,seats,paid,note\n",
				"%016x%016x,%s,%s,rider-%06d,driver-%04d,%.2f,%.3f,%d,%t,%s\n")
		},
		"jsonl": func() []byte {
			return trips("", `{"id":"%016x%016x","ts":"%s","city":"%s","rider":"rider-%06d","driver":"driver-%04d",`+
				`"fare":%.2f,"distance_km":%.3f,"passengers":%d,"paid":%t,"note":"%s"}`+"\n")
		},
		"doubles": measurements,
	} {
		b.Run(name, func(b *testing.B) {
			path, data := filepath.Join(b.TempDir(), "in"), text()
			if err := os.WriteFile(path, data, 0o600); err != nil {
				b.Fatal(err)
			}
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				source, err := Open(b.Context(), []string{path}, Options{})
				if err != nil {
					b.Fatal(err)
				}
				if _, err := source.Read(b.Context(),
					Want{}, func(*schema.Schema) (Sink, error) { return discard, nil }); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)*1e6/benchRows, "s/Mrow")
		})
	}
}
