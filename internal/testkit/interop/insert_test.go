package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

var versions = []int{6, 8, 9}

func TestEveryTypeComesBackUnchanged(t *testing.T) {
	for _, f := range append([]fixture{allTypes, nullElements}, layouts...) {
		t.Run(f.name, func(t *testing.T) {
			out := clitest.Run(t, "collect", f.create(t, 9))
			sameRows(t, "collect", strings.Split(strings.TrimSuffix(out, "\n"), "\n"), f.rows)
		})
	}
}

// takesUpserts leaves out the one layout that Hudi 1.1 and later refuse to write before version 9, whoever made the
// table.
func (f fixture) takesUpserts(version int, release Release) bool {
	return f.keyed() && (f.name != "one-key-two-partitions" || version == 9 || !release.Knows(9))
}

func TestHudiRSReadsOurTables(t *testing.T) {
	for _, version := range versions {
		for _, f := range append([]fixture{flatTable, allTypes, nullElements}, layouts...) {
			t.Run(fmt.Sprintf("v%d/%s", version, f.name), func(t *testing.T) {
				table := f.create(t, version)
				sameRows(t, "hudi-rs", hudiRS(t, table), collected(t, table))
			})
		}
	}
}

func TestSparkReadsOurTablesAndUpsertsIntoThem(t *testing.T) {
	// The upserts of a sample run. Every table is read.
	sample := map[int][]string{6: {"all-types"}, 8: {"all-types"}, 9: {"one-key-two-partitions"}}
	for _, version := range versions {
		eachSpark(t, version, func(t *testing.T, spark engine, release Release) {
			for _, f := range append([]fixture{allTypes, nullElements}, layouts...) {
				t.Run(f.name, func(t *testing.T) {
					spark := engine{spark.Peer, t}
					table := f.create(t, version)
					before := collected(t, table)
					sameRows(t, "Spark", spark.read(table, nil), before)
					if len(before) != len(f.rows) {
						t.Fatalf("collect gives %d rows of %d", len(before), len(f.rows))
					}
					if f.takesUpserts(version, release) && (testenv.Full() || slices.Contains(sample[version], f.name)) {
						upsertFirstRow(t, spark, f, table, before)
					}
				})
			}
		})
	}
}

// upsertFirstRow has Spark change one row with its default settings. It must carry the rest of that file over unharmed.
func upsertFirstRow(t *testing.T, spark engine, f fixture, table string, before []string) {
	spark.write(table, strings.Replace(f.rows[0], `"first"`, `"by Spark"`, 1), nil)
	want := strings.Split(strings.Replace(strings.Join(before, "\n"), `"first"`, `"by Spark"`, 1), "\n")
	if slices.Equal(want, before) {
		t.Fatal("the fixture's first row has no note to change")
	}
	sameRows(t, "Spark after its upsert", spark.read(table, nil), want)
	sameRows(t, "collect after Spark's upsert", collected(t, table), want)
}
