package scan_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/scan"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

func version(a string) row { return row{"id": "k", "ts": int64(1), "a": a} }

func (b *builder) expect(want ...string) {
	b.t.Helper()
	rows, err := b.read(b.t, fileview.Options{}, scan.Options{Columns: []string{"a"}})
	must.Do(b.t, err)
	var got []string
	for _, r := range rows {
		got = append(got, fmt.Sprint(r.values["a"]))
	}
	sameRows(b.t, "column a", got, want)
}

func TestADamagedBlockOfACommittedWriteIsAnError(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"cut short": func(data []byte) []byte { return data[:len(data)-3] },
		"emptied":   func([]byte) []byte { return nil },
		"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
		"magic":     func(data []byte) []byte { data[0]++; return data },
		"trailer":   func(data []byte) []byte { data[len(data)-1]++; return data },
		"instant":   func(data []byte) []byte { data[36]++; return data },
		"record":    func(data []byte) []byte { data[len(data)-13] = 0x7f; return data },
	}
	for name, damage := range damages {
		for _, tableVersion := range []int{6, 8} {
			for _, archived := range []bool{false, true} {
				if archived && (name == "emptied" || name == "instant") && tableVersion == 6 {
					continue // only the commit can tell these from what a failed write leaves
				}
				t.Run(fmt.Sprintf("%s, version %d, archived %v", name, tableVersion, archived), func(t *testing.T) {
					b := newBuilder(t, tableVersion, config.CommitTime, nil)
					b.writeBase([]row{version("old")})
					at, log := b.logRows(version("new"))
					b.commit(b.nextInstant())
					if archived {
						b.archive(b.base)
						b.archive(at)
					}
					b.expect("new")
					data, err := b.store.Get(t.Context(), log.Path)
					must.Do(t, err)
					b.put(log.Path, damage(data))
					if rows, err := b.read(t, fileview.Options{}, scan.Options{}); fault.CodeOf(err) != "damaged" ||
						!strings.Contains(err.Error(), log.Path) {
						t.Errorf("got %v, %v", rows, err)
					}
				})
			}
		}
	}
}

// Once the timeline has been archived past a failed write, only the command says that it failed.
func TestACommandCancelsAnArchivedFailedWrite(t *testing.T) {
	for _, kept := range []float64{1, 0.9, 0.01} {
		b := newBuilder(t, 6, config.CommitTime, nil)
		b.writeBase([]row{version("old")})
		failed := b.nextInstant()
		block := b.rowsBlock(failed, []row{version("failed")})
		b.writeLog(failed, block[:int(kept*float64(len(block)))])
		rollback := b.nextInstant()
		b.writeLog(rollback, logfile.RollbackBlock(rollback, failed))
		b.commit(b.nextInstant())
		b.archive(b.base)
		b.expect("old")
	}
}

func TestACompactedBlockStandsInThePlaceOfItsOriginals(t *testing.T) {
	b := newBuilder(t, 6, config.CommitTime, nil)
	b.writeBase([]row{version("old")})
	first, _ := b.logRows(version("first"))
	second, _ := b.logRows(version("second"), row{"id": "other", "a": "original"})
	compaction := b.nextInstant()
	b.logRows(version("meanwhile"))
	block := b.rowsBlock(compaction, []row{version("second"), {"id": "other", "a": "compacted"}})
	b.commit(compaction, b.writeLog(compaction, withHeader(block, 4, string(first+","+second))))
	b.expect("meanwhile", "compacted")
}

func TestRowsThatMarkThemselvesAsDeletes(t *testing.T) {
	b := newBuilder(t, 9, config.CommitTime, map[string]string{
		"hoodie.record.merge.property.hoodie.payload.delete.field":  "b",
		"hoodie.record.merge.property.hoodie.payload.delete.marker": "7",
	})
	b.writeBase([]row{{"id": "1", "a": "one"}, {"id": "2", "a": "two"}, {"id": "3", "a": "three"},
		{"id": "4", "a": "four"}})
	b.logRows(row{"id": "1", "b": int64(7)}, row{"id": "2", "a": "kept", "b": int64(8)})
	own := b.columns
	b.columns = own.WithFields(append(slices.Clone(own.Fields), own.Fields[2]))
	b.columns.Fields[len(own.Fields)].Name = "_hoodie_operation"
	b.logRows(row{"id": "3", "_hoodie_operation": "D"}, row{"id": "4", "a": "updated", "_hoodie_operation": "U"},
		row{"id": "5", "_hoodie_operation": "-U"})
	b.expect("kept", "updated")
}

func TestAnUnavailableValueKeepsTheOlderOne(t *testing.T) {
	b := newBuilder(t, 9, config.CommitTime, map[string]string{
		"hoodie.table.partial.update.mode":                                           "FILL_UNAVAILABLE",
		"hoodie.record.merge.property.hoodie.write.partial.update.unavailable.value": "?",
	})
	b.writeBase([]row{{"id": "1", "a": "one"}, {"id": "2", "a": "two"}})
	b.logRows(row{"id": "1", "a": "?"}, row{"id": "2"})
	b.expect("one", "<nil>")
}

func TestACustomMergerIsRefusedWhereLogsNeedIt(t *testing.T) {
	for key, value := range map[string]string{
		"hoodie.compaction.payload.class": "com.example.Payload",
		"hoodie.record.merge.strategy.id": "12345678-0000-0000-0000-000000000000",
		"hoodie.record.merge.mode":        "CUSTOM",
	} {
		b := newBuilder(t, 9, config.CommitTime, map[string]string{key: value})
		b.writeBase([]row{version("old")})
		b.expect("old")
		b.logRows(version("new"))
		if _, err := b.read(t, fileview.Options{}, scan.Options{}); !errors.Is(err, fault.Refused) ||
			!strings.Contains(err.Error(), value) {
			t.Errorf("%s: got %v", key, err)
		}
		if rows, err := b.read(t, fileview.Options{ReadOptimized: true}, scan.Options{}); err != nil ||
			rows[0].values["a"] != "old" {
			t.Errorf("%s, without logs: got %v, %v", key, rows, err)
		}
	}
}

func TestOrderingByAFieldInsideAStruct(t *testing.T) {
	b := newBuilder(t, 9, config.EventTime, map[string]string{"hoodie.table.ordering.fields": "event.at"})
	event := schema.StructOf(schema.Column("at", schema.Of(schema.Long)))
	b.columns = b.columns.WithFields(append(b.columns.Fields, schema.Column("event", event)))
	b.writeBase([]row{{"id": "1", "a": "old", "event": `{"at":5}`}, {"id": "2", "a": "old", "event": `{"at":5}`},
		{"id": "3", "a": "old"}})
	b.logRows(row{"id": "1", "a": "new", "event": `{"at":6}`}, row{"id": "2", "a": "late", "event": `{"at":4}`},
		row{"id": "3", "a": "new", "event": `{"at":1}`})
	b.expect("new", "old", "new")
}
