package interop

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

// These are the states that upkeep leaves only now and then. No sample run takes them.

func TestSparkGoesOnAfterAKilledClean(t *testing.T) {
	fullOnly(t)
	eachUpkept(t, "", func(f *fares) {
		f.run("cluster")
		f.weUpsert("a7 o7")
		f.exits(clitest.Killed, "kill-after create *.clean.requested", "clean", "--keep-commits", "1")
		f.weUpsert("b7") // which calls that clean off
		f.exits(clitest.Killed, "kill-after delete city=*", "clean", "--keep-commits", "1")
		f.check("after two killed cleans")
		f.sparkTakesOver()
		f.weUpsert("a20")
		f.check("after our next write")
	})
}

func TestSparkGoesOnAfterARestoreThatWasKilledAndArchived(t *testing.T) {
	fullOnly(t)
	eachUpkept(t, "", func(f *fares) {
		// The newest commit began before another that has completed, so the savepoint needs a commit of its own.
		f.weUpsert("f5", "--op", "insert", "--no-commit")
		f.weUpsert("g5", "--op", "insert")
		f.run("commit", "--flush")
		var saved struct{ Instant string }
		f.runJSON(&saved, "savepoint create")
		rows, stored := maps.Clone(f.rows), maps.Clone(f.stored)
		f.weUpsert("a7 h5")
		f.weDelete("c")
		f.rows, f.stored = rows, stored
		f.exits(clitest.Killed, "kill-after delete city=*", "restore", saved.Instant, "--yes")
		f.run("restore", saved.Instant, "--yes")
		f.check("after the restore")
		f.run("savepoint delete", saved.Instant)

		// Each run archives into a file of its own, and ten of those are merged.
		for range 12 {
			f.weUpsert("b9")
			f.run("archive", "--keep-commits", "1")
		}
		if f.version >= 8 {
			f.expectAction("[0-9]*_[0-9]*_1.parquet")
		}
		f.check("after archiving")
		f.weUpsert("c9")
		f.sparkTakesOver()
	})
}

func TestSparkGoesOnAfterACommitWasSetAside(t *testing.T) {
	fullOnly(t)
	eachUpkept(t, "", func(f *fares) {
		rows, stored := maps.Clone(f.rows), maps.Clone(f.stored)
		damaged := f.weUpsert("a7 h5").Instants[0]
		f.rows, f.stored = rows, stored
		if err := os.Truncate(filepath.Join(f.dir, f.files(damaged + "*commit")[0]), 300); err != nil {
			f.t.Fatal(err)
		}
		f.run("repair", "--set-aside", damaged, "--yes")
		f.check("after the repair")
		f.sparkTakesOver()
	})
}
