package config_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
)

// FuzzProperties also covers what the properties steer: date patterns, and the reading of partition paths.
func FuzzProperties(f *testing.F) {
	columns, err := schema.Parse("id:long,city:string,at:timestamp,day:date,fare:decimal(5,2)")
	if err != nil {
		f.Fatal(err)
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns.Arrow(),
		strings.NewReader(
			`[{"id":1,"city":"2026-01-02 03","at":"2026-01-02T03:04:05Z","day":"2026-01-02","fare":"1.50"},{"id":2}]`))
	if err != nil {
		f.Fatal(err)
	}
	const common = "hoodie.table.name=caf\\u00e9\nhoodie.table.type=COPY_ON_WRITE\nhoodie.table.version=8\n" +
		"hoodie.table.recordkey.fields=id\n"
	const timed = "hoodie.table.keygenerator.type=TIMESTAMP\nhoodie.keygen.timebased.output.dateformat=yyyy/MM/dd'T'HH\n"
	f.Add(common+"hoodie.table.partition.fields=city,at,day,fare\n# note\n"+
		"hoodie.datasource.write.hive_style_partitioning : true\nx=\\\n \\uD83D\\uDE00",
		"city=a%2Fb/at=2026-01-02 03%3A04%3A05.0/day=2026-01-02/fare=1.50")
	f.Add(common+timed+"hoodie.table.partition.fields=id\nhoodie.keygen.timebased.timestamp.type=EPOCHMILLISECONDS\n",
		"2026/01/02T03")
	f.Add(common+timed+"hoodie.table.partition.fields=city\nhoodie.keygen.timebased.timestamp.type=DATE_STRING\n"+
		"hoodie.keygen.timebased.input.dateformat=yyyy-MM-dd HH,yy-M\nhoodie.keygen.timebased.timezone=GMT+8:00\n",
		"2026/01/02T03")
	f.Fuzz(func(t *testing.T, text, path string) {
		fuzztest.Bounded(t, len(text)+len(path), func() {
			values, err := config.Parse([]byte(text))
			if err != nil {
				return
			}
			cfg, err := config.FromProperties(values)
			if err != nil {
				return
			}
			again, err := config.Parse(cfg.Encode())
			delete(again, "hoodie.table.checksum")
			delete(values, "hoodie.table.checksum")
			if err != nil || !maps.Equal(again, values) {
				t.Fatalf("%q is stored as %q: %v", values, again, err)
			}
			_, _ = keygen.ParsePartition(cfg, columns, path)
			if generator, err := keygen.New(cfg, columns, keygen.Options{}); err == nil {
				_, _ = generator.Locate(rows.Batch{Record: record})
			}
		})
	})
}
