package interop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAFileLostAfterSparksArchivingIsNoticedAndGivenUp(t *testing.T) {
	eachUpkept(t, "mor6", func(f *fares) {
		before := f.dataFiles()
		lost := f.weUpsert("z5", "--op", "insert").Instants[0]
		file := slices.DeleteFunc(f.dataFiles(), func(path string) bool { return slices.Contains(before, path) })[0]
		// Spark leaves that group alone, and has no inventory of ours to go by.
		for _, words := range []string{"a7", "a8", "a9", "d9"} {
			f.sparkUpserts(words, f.sweepingOptions())
		}
		if len(f.files(lost+"*commit")) > 0 {
			f.t.Fatalf("Spark has not archived %s", lost)
		}
		f.check("after Spark's archiving")

		if err := os.Remove(filepath.Join(f.dir, file)); err != nil {
			f.t.Fatal(err)
		}
		for _, line := range [][]string{{"collect"}, {"collect", "--since", "2000-01-01"}, {"delete", "--where", "ts = 5"},
			{"clean"}} {
			if message := f.exits(1, "", line[0], line[1:]...); !strings.Contains(message, file+" is missing") {
				f.t.Errorf("%v says: %s", line, message)
			}
		}
		f.run("repair", "--accept-loss", "--yes")
		f.input("z", "", true)
		f.check("without the lost rows")
		f.sparkUpserts("z1 o9", byBloomFilter)
		f.sparkTakesOver()
	})
}

func TestSparkGoesOnWithItsMetadataTableAfterAPartitionIsGivenUp(t *testing.T) {
	fullOnly(t)
	eachUpkept(t, "", func(f *fares) {
		indexed := options{"hoodie.metadata.enable": "true"}
		f.sparkUpserts("a7 o7", indexed)
		if err := os.RemoveAll(filepath.Join(f.dir, "city=oslo")); err != nil {
			f.t.Fatal(err)
		}
		f.run("repair", "--accept-loss", "--yes")
		f.input("n o p", "", true)
		f.check("without the partition")
		f.sparkUpserts("a8 o1", indexed, cleaning)
		f.check("after Spark's upsert")
		f.run("metadata validate")
	})
}
