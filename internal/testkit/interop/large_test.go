package interop

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

func TestSparkReadsOldDates(t *testing.T) {
	for _, version := range []int{6, 9} {
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
			table := filepath.Join(t.TempDir(), "old")
			input := tempFile(t, "old.csv", "id,day,at\n1,1492-10-12,1815-06-18T11:00:00Z\n")
			clitest.Run(t, "write", table, input, "--create", "--key=id", fmt.Sprint("--table-version=", version))
			sameRows(t, "Spark", spark.read(table, nil), collected(t, table))
		})
	}
}

// A large file has several row groups, encodings that a small one does not need, and a bloom filter that counts.
func TestSparkUpsertsIntoALargeFileByItsBloomFilter(t *testing.T) {
	fullOnly(t)
	const count = 250_000
	var text strings.Builder
	text.WriteString("id,n,note\n")
	for i := range count {
		fmt.Fprintf(&text, "k%x,%d,note %d\n", i*2654435761, i, i*i)
	}
	input := tempFile(t, "large.csv", text.String())
	for _, version := range []int{6, 8} {
		release := map[int]Release{6: Hudi015, 8: Hudi12}[version]
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			spark, table := sparkWith(t, release), filepath.Join(t.TempDir(), "large")
			clitest.Run(t, "write", table, input, "--create", "--key=id", "--order-by=n", "--memory=96MiB",
				fmt.Sprint("--table-version=", version))
			sameRows(t, "hudi-rs", hudiRS(t, table), collected(t, table))

			var updates strings.Builder
			for i := 0; i < count; i += 997 {
				fmt.Fprintf(&updates, `{"id":"k%x","n":%d,"note":"by Spark"}`+"\n", i*2654435761, i)
			}
			spark.write(table, updates.String(), options{
				"hoodie.index.type": "BLOOM", "hoodie.metadata.enable": "false", "hoodie.parquet.small.file.limit": "0",
			})
			got := clitest.Run(t, "collect", table, "--format=csv")
			want := strings.Split(text.String(), "\n")
			for i := 0; i < count; i += 997 {
				want[1+i] = fmt.Sprintf("k%x,%d,by Spark", i*2654435761, i)
			}
			sameRows(t, "collect after Spark's upsert", strings.Split(got, "\n"), want)
		})
	}
}
