package interop

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

func (l *ledger) wanted() []string { return slices.Collect(maps.Values(l.rows)) }

// finds wants doctor to report exactly these problems.
func (l *ledger) finds(codes ...string) {
	l.t.Helper()
	result := clitest.Capture(clitest.Command(l.t, "doctor", l.dir, "--deep", "-q"))
	for _, code := range codes {
		if !strings.Contains(result.Stdout, "["+code+"]") {
			l.t.Errorf("doctor does not find %s", code)
		}
	}
	if strings.Count(result.Stdout, "]\n") != len(codes) || result.Code != 4*min(1, len(codes)) {
		l.t.Fatalf("doctor: exit %d, want %q\n%s%s", result.Code, codes, result.Stdout, result.Stderr)
	}
}

func TestSparkIsMisledUntilTheRepair(t *testing.T) {
	for _, version := range []int{6, 9} {
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
			if version == 6 {
				fullOnly(t)
			}
			l := newLedger(t, version)
			at := l.write("a").Instants[0]
			l.expect("a", 1)
			content, err := os.ReadFile(filepath.Join(l.dir, l.files("*.parquet")[0]))
			if err == nil {
				err = os.WriteFile(filepath.Join(l.dir, "city=lima", "retried-0_7-0-0_"+at+".parquet"), content, 0o666)
			}
			if err == nil {
				err = os.Remove(filepath.Join(l.dir, "city=oslo", ".hoodie_partition_metadata"))
			}
			if err != nil {
				t.Fatal(err)
			}
			sameRows(t, "Spark, misled", spark.read(l.dir, nil), []string{l.rows["a-lima"], l.rows["a-lima"]})
			l.finds("stray_files", "missing_partition_metadata")
			l.run("repair")
			sameRows(t, "Spark", spark.read(l.dir, nil), l.wanted())

			// Spark's own writer, with its metadata table, then stores a key twice.
			spark.write(l.dir, ledgerLines("a", 2),
				l.asItIs(options{"hoodie.metadata.enable": "true", "hoodie.datasource.write.operation": "bulk_insert"}))
			l.expect("a", 2)
			l.finds("duplicate_keys")
			l.run("repair", "--duplicates")
			l.finds()
			sameRows(t, "Spark, deduplicated", spark.read(l.dir, nil), l.wanted())
			spark.write(l.dir, ledgerLines("a", 3), l.asItIs(byBloomFilter, options{"hoodie.metadata.enable": "true"}))
			l.expect("a", 3)
			sameRows(t, "Spark, after its upsert", spark.read(l.dir, nil), l.wanted())
			l.finds()
		})
	}
}

func TestSparksTwoKeyEncodingsBecomeOne(t *testing.T) {
	fullOnly(t)
	spark := sparkWith(t, Hudi12)
	l := &ledger{t: t, dir: filepath.Join(t.TempDir(), "ledger"), version: 8, rows: map[string]string{}}
	l.run("init", "--table-version", "8", "--key", "id", "--partition-by", "city,ts", "--schema",
		"id:string,city:string,ts:long")
	write := func(batch, bare string) {
		spark.write(l.dir, ledgerLines(batch, 1), l.asItIs(options{
			"hoodie.write.complex.keygen.validation.enable": "false", "hoodie.write.complex.keygen.new.encoding": bare,
		}))
		l.expect(batch, 1)
	}
	write("a", "true")
	write("b", "true")
	write("a", "false")
	l.finds("mixed_key_encodings")
	l.run("repair", "--duplicates")
	write("b", "false")
	l.finds()
	sameRows(t, "Spark", spark.read(l.dir, nil), l.wanted())
}
