package timeline_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
	"github.com/hudictl/hudictl/timeline"
)

func parse(t *testing.T, names ...string) timeline.Timeline {
	t.Helper()
	var states []timeline.Instant
	for _, name := range names {
		instant, ok := timeline.ParseFileName(name)
		if !ok {
			t.Fatalf("%s does not parse", name)
		}
		states = append(states, instant)
	}
	return timeline.New(states)
}

func TestStatesFoldIntoInstants(t *testing.T) {
	got := parse(t,
		"2_9.commit", "2.compaction.requested", "2.compaction.inflight",
		"1.commit", "1.inflight", "1.commit.requested", "1.savepoint", "1.savepoint.inflight",
		"3.logcompaction.requested", "3.deltacommit.inflight",
		"4.clustering.requested", "4_5.replacecommit", "6.rollback.requested",
	)
	want := timeline.Timeline{
		{Time: "1", Action: timeline.ActionCommit, State: timeline.Completed, Unstamped: true},
		{Time: "1", Action: timeline.ActionSavepoint, State: timeline.Completed, Unstamped: true},
		{Time: "2", Action: timeline.ActionCommit, State: timeline.Completed, Completed: "9",
			Planned: timeline.ActionCompaction},
		{Time: "3", Action: timeline.ActionLogCompaction, State: timeline.Inflight},
		{Time: "4", Action: timeline.ActionReplaceCommit, State: timeline.Completed, Completed: "5",
			Planned: timeline.ActionClustering},
		{Time: "6", Action: timeline.ActionRollback, State: timeline.Requested},
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
	if found, _ := got.Find("1"); found.Action != timeline.ActionCommit {
		t.Errorf("Find gives %v", found)
	}
	if order := got.Writes().ByCompletion(); order[1].Time != "4" || order[2].Time != "2" || got.Latest() != "9" {
		t.Errorf("by completion %v, latest %s", order, got.Latest())
	}
}

func TestOtherNamesAreNoInstants(t *testing.T) {
	for _, name := range []string{
		"hoodie.properties", ".1.commit.crc", "1.commit.tmp", "1.commit.inflight", "1_2.inflight", "1_.commit",
		"1.compaction", "1", "1.commit.completed",
	} {
		if instant, ok := timeline.ParseFileName(name); ok {
			t.Errorf("%s parses as %v", name, instant)
		}
	}
}

func TestNextTimeIsADate(t *testing.T) {
	for from, want := range map[timeline.Time]timeline.Time{
		"20261231235959999":    "20270101000000000",
		"20260101000000":       "20260101000000999",
		"20260101000000000001": "20260101000000001",
	} {
		if got, err := from.Next(); got != want || err != nil {
			t.Errorf("after %s: %s, %v; want %s", from, got, err, want)
		}
	}
	moment := time.Date(2026, 3, 1, 4, 5, 6, 7e6, time.UTC)
	if back, err := timeline.TimeOf(moment).In(time.UTC); !back.Equal(moment) || err != nil {
		t.Errorf("%v comes back as %v, %v", moment, back, err)
	}
}

func TestCommitSurvivesBothEncodingsAndNoCut(t *testing.T) {
	commit := timeline.Commit{
		Stats: map[string][]timeline.WriteStat{"p=é": {{
			FileID: "f", Path: "p=é/f.log", Partition: "p=é", PrevCommit: "1", Writes: 3, FileSize: 1 << 40, LogVersion: 2,
			LogFiles: []string{"f.log"}, CDCFiles: map[string]int64{"c": 1},
		}}},
		Extra: map[string]string{"schema": "{}"}, Operation: "UPSERT", Replaced: map[string][]string{"p=é": {"g"}},
	}
	for _, version := range []int{6, 8} {
		data, err := timeline.Encode(&commit, version)
		if err != nil {
			t.Fatal(err)
		}
		var back timeline.Commit
		if err := timeline.Decode(data, &back); err != nil || !reflect.DeepEqual(back, commit) {
			t.Errorf("version %d: %+v, %v", version, back, err)
		}
		for cut := range data {
			if timeline.Decode(data[:cut], new(timeline.Commit)) == nil {
				t.Fatalf("version %d: the first %d of %d bytes read as a commit", version, cut, len(data))
			}
		}
	}
}

func TestEveryRecordOfRealTablesDecodes(t *testing.T) {
	records := map[string]func() any{
		".commit": func() any { return new(timeline.Commit) }, ".deltacommit": func() any { return new(timeline.Commit) },
		".replacecommit": func() any { return new(timeline.Commit) }, ".rollback": func() any {
			return new(timeline.Rollback)
		},
		".clean": func() any { return new(timeline.Clean) }, ".rollback.requested": func() any {
			return new(timeline.RollbackPlan)
		},
		".clean.requested":         func() any { return new(timeline.CleanPlan) },
		".restore.requested":       func() any { return new(timeline.RestorePlan) },
		".compaction.requested":    func() any { return new(timeline.CompactionPlan) },
		".clustering.requested":    func() any { return new(timeline.ReplacePlan) },
		".replacecommit.requested": func() any { return new(timeline.ReplacePlan) },
	}
	seen := map[string]bool{}
	for _, name := range []string{
		"spark-archived-cow-v6", "spark-archived-cow-v9", "spark-clustering-pending-cow-v6",
		"spark-clustering-pending-cow-v9",
		"spark-compacted-mor-v8", "spark-restored-mor-v9", "spark-overwrite-cow-v8", "rs-mor-avro-v9-nonpartitioned-rollback",
		"rs-mor-parquet-v6-nonpartitioned-rollback",
	} {
		dir := filepath.Join(testenv.UnpackTable(t, name), ".hoodie")
		if !strings.Contains(name, "-v6") {
			dir = filepath.Join(dir, "timeline")
		}
		for _, file := range testenv.Glob(t, filepath.Join(dir, "2*")) {
			extension := strings.TrimLeft(filepath.Base(file), "0123456789_")
			if records[extension] == nil {
				continue
			}
			data, _ := os.ReadFile(file)
			if err := timeline.Decode(data, records[extension]()); err != nil {
				t.Errorf("%s: %s: %v", name, filepath.Base(file), err)
			}
			seen[extension] = true
		}
	}
	if len(seen) != len(records) {
		t.Errorf("the tables hold only %v", seen)
	}
}
