package cluster

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/snapshot"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
	"github.com/hudictl/hudictl/timeline"
)

const mib = 1 << 20

func group(partition string, number int, size int64) fileview.Slice {
	return fileview.Slice{
		Partition: partition, FileID: fmt.Sprint("g", number), Start: timeline.Time(fmt.Sprintf("%09d", number)),
		Base: &fileview.File{Size: size},
	}
}

func TestPlan(t *testing.T) {
	groups := []fileview.Slice{
		group("a", 1, 50*mib), group("a", 2, 60*mib), group("a", 3, 50*mib), group("a", 4, 30*mib), group("a", 5, mib),
		group("a", 6, mib),
		group("b", 7, mib),
	}
	for name, c := range map[string]struct {
		table rewrite.Table
		opts  Options
		want  string
	}{
		"small groups fill files in the order of their age": {want: "[[g1 g3] [g4 g5 g6]]"},
		"a group in a pending plan is left": {
			table: rewrite.Table{Held: map[filename.GroupID]timeline.Instant{filename.Group("a", "g3"): {Time: "1"}}},
			want:  "[[g1 g4 g5 g6]]",
		},
		"narrow rows fill a file before its bytes do": {table: rewrite.Table{RowBytes: 20}, want: "[[g5 g6]]"},
		"sorting takes whole partitions": {opts: Options{SortBy: []string{"ts"}},
			want: "[[g1 g2 g3 g4 g5 g6] [g7]]"},
		"a few small groups are not due": {opts: Options{Options: rewrite.Options{Due: true}}, want: "[]"},
	} {
		c.table.Config, c.table.Slices = new(config.Table), groups
		var got [][]string
		for _, unit := range Plan(c.table, c.opts) {
			got = append(got, nil)
			for _, slice := range unit.Slices {
				got[len(got)-1] = append(got[len(got)-1], slice.FileID)
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestDueMergesBoundFilesAndRewrites(t *testing.T) {
	const writes, footer = 4000, 3000
	for _, size := range []int64{200, 20 << 10, mib} {
		table := rewrite.Table{Snapshot: snapshot.Snapshot{Config: new(config.Table)}}
		var rewritten, mostSmall int64
		for n := range writes {
			table.Slices = append(table.Slices, group("", 100*n, footer+size))
			for i, unit := range Plan(table, Options{Options: rewrite.Options{Due: true}}) {
				table.Slices = slices.DeleteFunc(table.Slices, func(slice fileview.Slice) bool {
					return slices.ContainsFunc(unit.Slices, func(merged fileview.Slice) bool { return merged.FileID == slice.FileID })
				})
				merged := unit.Size() - footer*int64(len(unit.Slices)-1)
				rewritten += merged
				if merged < 60*mib {
					table.Slices = append(table.Slices, group("", 100*n+i+1, merged))
				}
			}
			mostSmall = max(mostSmall, int64(len(table.Slices)))
		}
		if perWrite := rewritten / writes; mostSmall > 4*tierFiles || perWrite > 5*size+firstTier/tierFiles {
			t.Errorf("writes of %d bytes: up to %d small files, and %d bytes rewritten for each", size, mostSmall, perWrite)
		}
	}
}
