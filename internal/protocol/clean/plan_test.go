package clean_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/protocol/clean"
	"github.com/hudictl/hudictl/timeline"
)

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func day(n int) timeline.Time { return timeline.TimeOf(start.AddDate(0, 0, n)) }

func write(began, completed int) timeline.Instant {
	return timeline.Instant{Time: day(began), Action: timeline.ActionCommit, State: timeline.Completed,
		Completed: day(completed) + "1"}
}

// group has a base file of each day, whose path is the id and that day.
func group(id string, replacedBy timeline.Time, days ...int) fileview.Group {
	g := fileview.Group{FileID: id, ReplacedBy: replacedBy}
	for _, n := range days {
		file := fileview.File{Name: filename.Name{FileID: id, Instant: day(n), Format: filename.Parquet},
			Path: id + string(rune('0'+n))}
		g.Files, g.Slices = append(g.Files, file), append(g.Slices, fileview.Slice{FileID: id, Start: day(n), Base: &file})
	}
	return g
}

func TestDecide(t *testing.T) {
	inOrder := timeline.Timeline{write(1, 1), write(2, 2), write(3, 3), write(4, 4)}
	versions, replaced := []fileview.Group{group("a", "", 1, 2, 3, 4)}, []fileview.Group{group("a", day(2), 1),
		group("b", "", 2, 3, 4)}
	commits := func(n int) clean.Policy { return clean.Policy{Kind: clean.ByCommits, Count: n} }
	onlyCurrent := clean.Policy{Kind: clean.ByVersions, Count: 1}
	for name, c := range map[string]struct {
		policy clean.Policy
		facts  clean.Facts
		want   []string
		retain int
	}{
		"commits keep the version before them": {commits(2), clean.Facts{Groups: versions, Writes: inOrder},
			[]string{"a1"}, 3},
		"age keeps what was current at the cutoff": {
			clean.Policy{Kind: clean.ByAge, Age: 36 * time.Hour}, clean.Facts{Groups: versions, Writes: inOrder}, []string{"a1",
				"a2"}, 4,
		},
		"a write that completed after a kept one frees nothing": {
			commits(2), clean.Facts{Groups: versions, Writes: timeline.Timeline{write(1, 1), write(2, 4), write(3, 3),
				write(4, 4)}}, nil, 3,
		},
		"a file of no known write supersedes nothing": {
			onlyCurrent, clean.Facts{Groups: versions, Writes: timeline.Timeline{write(1, 1), write(2, 2), write(5, 5)}},
			[]string{"a1"}, 5,
		},
		"a savepoint keeps its version alone": {
			onlyCurrent, clean.Facts{Groups: versions, Writes: inOrder, Savepoints: []timeline.Time{day(2)}}, []string{"a1",
				"a3"}, 4,
		},
		"a hold keeps all from it on": {
			onlyCurrent, clean.Facts{Groups: versions, Writes: inOrder, Holds: []timeline.Time{day(3)}}, []string{"a1"}, 3,
		},
		"a pending write keeps what was current when it began": {
			onlyCurrent,
			clean.Facts{
				Groups: []fileview.Group{group("a", "", 0, 1, 2)}, Holds: []timeline.Time{day(3)},
				Writes: timeline.Timeline{write(0, 0), write(1, 1), write(2, 4), write(3, 3).Earlier(timeline.Inflight)},
			},
			[]string{"a0"},
			2,
		},
		"a replaced group goes whole": {commits(2), clean.Facts{Groups: replaced, Writes: inOrder}, []string{"a1"}, 3},
		"the retained write stays before a replaced group that a plan reads": {
			onlyCurrent, clean.Facts{Groups: replaced, Writes: inOrder, Planned: map[string]bool{"a1": true}}, nil, 2,
		},
		"the retained write stays before a pending one": {
			onlyCurrent,
			clean.Facts{
				Groups: []fileview.Group{group("a", "", 1, 2, 4)}, Holds: []timeline.Time{day(3)},
				Writes: timeline.Timeline{write(1, 1), write(2, 2), write(3, 3).Earlier(timeline.Inflight), write(4, 4)},
			},
			[]string{"a1"},
			2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.facts.Version, c.facts.Now = 8, start.AddDate(0, 0, 5)
			plan := clean.Decide(c.policy, c.facts)
			var got []string
			for _, file := range plan.Files {
				got = append(got, file.Path)
			}
			if !slices.Equal(got, c.want) || plan.Retain.Time != day(c.retain) {
				t.Errorf("deletes %q and retains %s, want %q and %s", got, plan.Retain.Time, c.want, day(c.retain))
			}
		})
	}
}

func TestAStoredPlanNamesOnlyDataFilesOfThisTable(t *testing.T) {
	const name = "f-0_0-0-0_20260301000000000.parquet"
	got := clean.Paths(&timeline.CleanPlan{Files: map[string][]timeline.CleanFile{
		"p": {{Path: "s3://elsewhere/t/p/" + name}, {Path: "/t/p/notes.txt"},
			{Path: "/source/g" + name, Bootstrap: true}},
		"../original":      {{Path: "/original/" + name}},
		".hoodie/metadata": {{Path: "/t/.hoodie/metadata/" + name}},
	}})
	if !slices.Equal(got, []string{"p/" + name}) {
		t.Errorf("got %q", got)
	}
}

// Hudi's archiver takes the groups that were replaced before the retained write for gone.
func TestPartOfAPlanRetainsTheWriteThatItStopsAt(t *testing.T) {
	plan := clean.Decide(clean.Policy{Kind: clean.ByVersions, Count: 1}, clean.Facts{
		Groups: []fileview.Group{group("a", "", 1, 3, 4), group("b", day(2), 1), group("c", day(3), 1)},
		Writes: timeline.Timeline{write(1, 1), write(2, 2), write(3, 3), write(4, 4)},
	})
	for most, retain := range map[int]int{1: 2, 2: 3, 3: 3} {
		part := plan.Oldest(most)
		var paths []string
		for _, file := range part.Files {
			paths = append(paths, file.Path)
		}
		if want := []string{"b1", "a1", "c1"}[:most]; !slices.Equal(paths, want) || part.Retain.Time != day(retain) {
			t.Errorf("the oldest %d are %v and retain %s, want %v and %s", most, paths, part.Retain.Time, want, day(retain))
		}
	}
}
