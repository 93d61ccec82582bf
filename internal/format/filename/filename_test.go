package filename

import (
	"testing"

	"github.com/hudictl/hudictl/timeline"
)

var names = map[string]Name{
	"a079-0_0-12-34_20240418173551906.parquet": {FileID: "a079-0", Token: "0-12-34", Instant: "20240418173551906",
		Format: "parquet"},
	"a079-0_0-12-34_20240418173551906.lance": {FileID: "a079-0", Token: "0-12-34", Instant: "20240418173551906",
		Format: "lance"},
	".a079-0_20240418173551906.log.12_1-0-1": {FileID: "a079-0", Token: "1-0-1", Instant: "20240418173551906",
		Version: 12},
	".a079-0_20240418173551906.log.1": {FileID: "a079-0", Instant: "20240418173551906", Version: 1},
	".a079-0_20240418173551906.log.2_1-0-1.cdc": {FileID: "a079-0", Token: "1-0-1", Instant: "20240418173551906",
		Version: 2, CDC: true},
}

func TestDataFileNames(t *testing.T) {
	for text, want := range names {
		if got, ok := Parse(text); !ok || got != want {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, ok, want)
		}
	}
}

func TestOtherNamesAreNotDataFiles(t *testing.T) {
	for _, text := range []string{
		"", ".", ".hoodie_partition_metadata", ".hoodie_partition_metadata.parquet", "_SUCCESS", "export_all_2024.parquet",
		".a079-0_0-12-34_20240418173551906.parquet.crc", "..a079-0_20240418173551906.log.1_1-0-1.crc",
		"a079-0_0-12-34_20240418173551906.parquet.marker.CREATE", "a079-0_0-12-34_20240418173551906.parquet.tmp",
	} {
		if got, ok := Parse(text); ok {
			t.Errorf("Parse(%q) = %+v", text, got)
		}
	}
}

func FuzzNames(f *testing.F) {
	for text := range names {
		f.Add(text)
	}
	f.Add("20260101000000000_20260101000000001.deltacommit")
	f.Add("20260101000000.inflight")
	f.Add("20260101000000000.compaction.requested")
	f.Fuzz(func(t *testing.T, text string) {
		if name, ok := Parse(text); ok && name.String() != text {
			t.Errorf("the data file %q is spelled back as %q", text, name)
		}
		if instant, ok := timeline.ParseFileName(text); ok && instant.FileName() != text {
			t.Errorf("the timeline file %q is spelled back as %q", text, instant.FileName())
		}
		if at, err := timeline.ParseTime(text); err == nil {
			if next, err := at.Next(); err == nil && next <= at {
				t.Errorf("%s is followed by %s", at, next)
			}
		}
	})
}
