package bloom

import (
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestSparksFiltersHoldTheirKeys(t *testing.T) {
	table := testenv.UnpackTable(t, "rs-cow-v6-simplekeygen-nonhivestyle")
	for _, path := range testenv.Glob(t, filepath.Join(table, "[0-9]*", "*.parquet")) {
		reader, err := file.OpenParquetFile(path, false)
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		footer := reader.MetaData().KeyValueMetadata()
		filter, err := Parse(*footer.FindValue(TypeKey), *footer.FindValue(FooterKey))
		if err != nil {
			t.Fatal(err)
		}
		column, _ := reader.RowGroup(0).Column(2)
		keys := make([]parquet.ByteArray, 1)
		_, n, err := column.(*file.ByteArrayColumnChunkReader).ReadBatch(1, keys, make([]int16, 1), nil)
		if err != nil || n != 1 || !filter.MayContain(string(keys[0])) || filter.MayContain("absent") {
			t.Errorf("%s: the filter is wrong about %q (%v)", path, keys[0], err)
		}
	}
}
