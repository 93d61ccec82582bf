package record

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// hfilesOf opens a base file, or each HFile block of a log.
func hfilesOf(t *testing.T, path string) (files []*hfile.File) {
	data, err := os.ReadFile(path)
	must.Do(t, err)
	if strings.HasSuffix(path, ".hfile") {
		file, err := hfile.Open(bytes.NewReader(data), int64(len(data)), path)
		must.Do(t, err)
		return []*hfile.File{file}
	}
	blocks, err := (&logfile.File{ReaderAt: bytes.NewReader(data), Name: path, Size: int64(len(data))}).Blocks()
	must.Do(t, err)
	for _, block := range blocks {
		if block.Kind == logfile.HFile {
			file, err := block.HFile()
			must.Do(t, err)
			files = append(files, file)
		}
	}
	return files
}

func TestEveryRecordThatHudiWrote(t *testing.T) {
	cases := testenv.Glob(t, filepath.Join(testenv.Shared(t, "tables"), "*", "case.json"))
	counts, schemas := map[Type]int{}, map[string]bool{}
	for _, path := range cases {
		table := testenv.UnpackTable(t, filepath.Base(filepath.Dir(path)))
		paths, _ := filepath.Glob(filepath.Join(table, ".hoodie", "metadata", "[a-z]*", "*-0_*"))
		for _, path := range paths {
			if strings.HasSuffix(path, ".crc") {
				continue
			}
			for _, file := range hfilesOf(t, path) {
				schemas[file.Schema()] = true
				for cell, err := range file.Cells(hfile.All()) {
					must.Do(t, err)
					counts[checkCell(t, path, file, cell)]++
				}
			}
		}
	}
	t.Log("records by type:", counts)
	if len(counts) < 6 {
		t.Error("some types of record were not seen")
	}
	for _, version := range []int{6, 8, 9} {
		found := false
		for text := range schemas {
			found = found ||
				bytes.Equal(avro.MustParse(text).Canonical(), avro.MustParse(DefaultSchema(config.Version(version))).Canonical())
		}
		if !found {
			t.Errorf("no release has the default schema of version %d", version)
		}
	}
}

func checkCell(t *testing.T, path string, file *hfile.File, cell hfile.Cell) Type {
	found := 0
	for _, err := range file.Cells(hfile.Keys(cell.Key)) {
		must.Do(t, err)
		found++
	}
	codec, err := NewCodec(file.Schema())
	must.Do(t, err)
	r, err := codec.Decode(cell)
	if err != nil || found != 1 {
		t.Fatalf("%s: %q was found %d times: %v", path, cell.Key, found, err)
	}
	if r.Files == nil && r.Stats == nil {
		return r.Type
	}
	cells, err := codec.Cells([]Record{r})
	must.Do(t, err)
	again, err := codec.Decode(cells[0])
	// The order of a list's names is free, and Hudi fills a meta column in its base files.
	if err != nil || !reflect.DeepEqual(again, r) ||
		len(r.Files) < 2 && !bytes.HasSuffix(cell.Value, cells[0].Value[len(schema.MetaColumns):]) {
		t.Errorf("%s: wrote\n%q, and Hudi\n%q", path, cells[0].Value, cell.Value)
	}
	if r.Type == TypePartitionStats && r.Key != PartitionStatsKey(r.Stats.Column, r.Stats.File) {
		t.Errorf("%s: %q is not the key of %s in %s", path, r.Key, r.Stats.Column, r.Stats.File)
	}
	if group := string(rune('0' + Group(r.Key, 2))); r.Type == TypeColumnStats &&
		!strings.Contains(path, "col-stats-000"+group) {
		t.Errorf("%s holds %q, of the group %s", path, r.Key, group)
	}
	return r.Type
}
