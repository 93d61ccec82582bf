package timeline_test

import (
	"reflect"
	"testing"

	"github.com/hudictl/hudictl/timeline"
)

func TestUpkeepRecordsSurviveEncoding(t *testing.T) {
	none, targets := map[string]string{}, []timeline.InstantInfo{{Time: "2", Action: timeline.ActionCommit}}
	for _, record := range []any{
		&timeline.CompactionPlan{Version: 2, Extra: none, Operations: []timeline.PlannedSlice{
			{Partition: "p", FileID: "f", BaseInstant: "1", Metrics: map[string]float64{"TOTAL_LOG_FILES": 1},
				LogFiles: []string{"log"}},
		}},
		&timeline.ReplacePlan{Operation: "CLUSTER", Extra: none, Clustering: &timeline.ClusteringPlan{
			Extra: none, KeepsMeta: true, Strategy: &timeline.ClusteringStrategy{Class: "c", Params: none},
			Groups: []timeline.ClusteringGroup{{
				Outputs: 3, Extra: none, Metrics: map[string]float64{},
				Slices: []timeline.PlannedSlice{{Partition: "p", FileID: "f", BaseFile: "/t/p/base", LogFiles: []string{}}},
			}},
		}},
		&timeline.CleanPlan{
			Version: 2, Retain: &timeline.RetainedInstant{Time: "1", Action: timeline.ActionCommit, State: "COMPLETED"},
			LastCommit: "2",
			Policy:     "KEEP_LATEST_COMMITS", Files: map[string][]timeline.CleanFile{"p": {{Path: "/t/p/base"}}},
			Partitions: []string{}, Extra: none,
		},
		&timeline.Clean{Version: 2, Started: "3", FilesDeleted: 1, Retain: "1", Extra: none,
			Partitions: map[string]timeline.CleanPartition{
				"p": {Partition: "p", Planned: []string{"base"}, Deleted: []string{"base"}, NotDeleted: []string{}},
			}},
		&timeline.Savepoint{By: "a", At: 5,
			Partitions: map[string]timeline.SavepointPartition{"p": {Partition: "p", Files: []string{"base"}}}},
		&timeline.RestorePlan{Version: 2, Targets: targets, Savepoint: "1"},
		&timeline.Restore{Started: "3", TargetTimes: []timeline.Time{"2"}, Targets: targets,
			Rollbacks: map[string][]timeline.Rollback{
				"2": {{Started: "3", TargetTimes: []timeline.Time{"2"}, Targets: targets,
					Partitions: map[string]timeline.RollbackPartition{}}},
			}},
	} {
		content, err := timeline.Encode(record, 8)
		if err != nil {
			t.Fatalf("encode %T: %v", record, err)
		}
		decoded := reflect.New(reflect.TypeOf(record).Elem()).Interface()
		if err := timeline.Decode(content, decoded); err != nil || !reflect.DeepEqual(decoded, record) {
			t.Errorf("got %+v (%v), want %+v", decoded, err, record)
		}
	}
}
