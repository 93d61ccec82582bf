package bloom

import (
	"encoding/base64"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
)

func FuzzFilter(f *testing.F) {
	var b Builder
	b.Add(rowOf("a", "b"))
	b.Add(rowOf("c"))
	dynamic, err := base64.StdEncoding.DecodeString(string(b.Text()))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(Dynamic, dynamic)
	f.Add(Simple, rowOf("a"))
	f.Fuzz(func(t *testing.T, typeCode string, data []byte) {
		for _, text := range []string{base64.StdEncoding.EncodeToString(data), string(data)} {
			_ = fuzztest.Read(t, "the bloom filter", len(text), func() error {
				filter, err := Parse(typeCode, text)
				if err == nil {
					filter.MayContain("a")
				}
				return err
			})
		}
	})
}
