package timeline_test

import (
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/fuzztest"
	"github.com/hudictl/hudictl/timeline"
)

// Hudi's schemas are most of their files. With this one, a change falls on a count or a length.
const (
	smallSchema = `{"type":"record","name":"r","fields":[` +
		`{"name":"a","type":{"type":"map","values":{"type":"array","items":"null"}}},` +
		`{"name":"b","type":{"type":"array","items":"string"}}]}`
	smallRecord = "\x02\x02k\x04\x00\x00\x02\x02v\x00"
)

func TestNoLengthIsTrusted(t *testing.T) {
	decode := func(t *testing.T, data []byte) {
		fuzztest.Bounded(t, len(data), func() { _ = timeline.Decode(data, new(timeline.Commit)) })
	}
	fuzztest.Lengths(t, container(smallSchema, smallRecord), decode)
	fuzztest.Lengths(t, []byte(smallRecord), func(t *testing.T, record []byte) {
		decode(t, container(smallSchema, string(record)))
	})
}

func FuzzRecord(f *testing.F) {
	stats := map[string][]timeline.WriteStat{"p": {{FileID: "f", Path: "p/f.parquet", Writes: 3, LogFiles: []string{"l"}}}}
	records := []any{
		&timeline.Commit{Stats: stats, Extra: map[string]string{"k": "v"}, Replaced: map[string][]string{"p": {"g"}}},
		&timeline.ReplacePlan{}, &timeline.RollbackPlan{}, &timeline.Rollback{},
		&timeline.CompactionPlan{}, &timeline.CleanPlan{}, &timeline.Clean{}, &timeline.RestorePlan{},
	}
	for kind, record := range records {
		for _, version := range []int{6, 8} {
			if data, err := timeline.Encode(record, version); err == nil {
				f.Add(uint8(kind), data)
			}
		}
	}
	f.Add(uint8(0), container(smallSchema, smallRecord))
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		record := reflect.New(reflect.TypeOf(records[int(kind)%len(records)]).Elem()).Interface()
		fuzztest.Bounded(t, len(data), func() { _ = timeline.Decode(data, record) })
	})
}

// container returns an Avro file of one record.
func container(schema, record string) []byte {
	const sync = "0123456789abcdef"
	sized := func(text string) string { return string(binary.AppendVarint(nil, int64(len(text)))) + text }
	return []byte("Obj\x01\x02" + sized("avro.schema") + sized(schema) + "\x00" + sync + "\x02" + sized(record) + sync)
}
