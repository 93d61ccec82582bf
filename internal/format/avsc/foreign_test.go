package avsc_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/format/avsc"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/rowio/input/typed"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/timeline"
)

func recordOf(name string, types ...string) string {
	fields := make([]string, len(types))
	for i, fieldType := range types {
		fields[i] = fmt.Sprintf(`{"name":"f%d","type":%s}`, i, fieldType)
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

// nest has two to the power of 60 values in no bytes.
func nest(innermost string) string {
	text := recordOf("a.r0", innermost)
	for level := range 60 {
		text = recordOf(fmt.Sprint("a.r", level+1), text, fmt.Sprintf(`"r%d"`, level))
	}
	return recordOf("HoodieMetadataRecord", `"int"`, text)
}

func TestOnlyANestThatTakesNoBytesIsRefused(t *testing.T) {
	for text, sound := range map[string]bool{
		nest(`"null"`): false, nest(`{"type":"fixed","name":"z","size":0}`): false, nest(recordOf("e")): false,
		nest(`"int"`): true, nest(`["null"]`): true,
		recordOf("r", `"int"`, recordOf("nulls", `"null"`), `"nulls"`): true,
		recordOf("list", `["null","list"]`):                            true,
	} {
		if _, err := avsc.Parse(text); (err == nil) != sound {
			t.Errorf("%.80s...: %v", text, err)
		}
	}
}

func sized(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(binary.AppendVarint(dst, int64(len(text))), text...)
	}
	return dst
}

func TestEveryReaderOfAvroRefusesTheNest(t *testing.T) {
	text, sync := nest(`"null"`), strings.Repeat("s", 16)
	header := append(sized([]byte("Obj\x01\x02"), "avro.schema", text, ""), sync...)
	file := append(sized(append(header, 2), "\x00"), sync...)

	st := must.Get(store.Open(t.Context(), t.TempDir(), store.Options{}))
	cfg := must.Get(config.New(config.Spec{Name: "t", Type: config.CopyOnWrite, Version: 6}))
	must.Do(t, st.Put(t.Context(), cfg.ArchiveDir()+".commits_.archive.1_1-0-1",
		logfile.AppendRecords(nil, text, [][]byte{{0}})))

	for reader, read := range map[string]func() error{
		"timeline": func() error { return timeline.Decode(file, new(timeline.Commit)) },
		"metadata table": func() error {
			_, err := record.NewCodec(text)
			return err
		},
		"input": func() error {
			_, err := typed.Open(typed.Avro,
				typed.Source{SectionReader: io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file)))})
			return err
		},
		"archive": func() error {
			_, err := must.Get(history.Load(t.Context(), st, cfg)).Archived(t.Context())
			return err
		},
	} {
		if err := read(); err == nil || !strings.Contains(err.Error(), "nests records that take no bytes") {
			t.Errorf("%s: %v", reader, err)
		}
	}
}
