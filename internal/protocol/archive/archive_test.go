package archive_test

import (
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/protocol/archive"
	"github.com/hudictl/hudictl/timeline"
)

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct{ files, want string }{
		"cleans and restores go with the writes after them": {"1_1.commit 2_2.clean 3_3.restore 4_4.commit 5_5.rollback " +
			"6_6.commit", "1 2 3 4"},
		"a restore that was archived past stays":         {"1_1.restore 2_2.commit 3_3.commit", "2"},
		"no restore is left ahead of the first write":    {"1_1.commit 2_2.restore 3_3.commit", "1 2"},
		"on version 6 a restore stays":                   {"1.commit 2.restore 3.commit 4.commit", "1 3"},
		"a completed write stays ahead of a pending one": {"1_1.commit 2_2.commit 3.inflight 4_4.commit 5_5.commit", "1"},
		"so does one that completed while that ran": {"1_1.commit 2_6.commit 3_3.commit 4.inflight 5_5.commit " +
			"7_7.commit", "1"},
		"a pending first write keeps all": {"1.inflight 2_2.commit 3_3.commit", ""},
		"a savepoint keeps what a restore takes back": {"1_1.commit 2_5.commit 3_4.commit 3_6.savepoint 7_7.commit",
			"1"},
		"a pending restore keeps all": {"1_1.commit 2_2.commit 3.restore.requested", ""},
		"the only write stays":        {"1_1.commit 2_2.clean", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var states []timeline.Instant
			for file := range strings.FieldsSeq(c.files) {
				state, ok := timeline.ParseFileName(file)
				if !ok {
					t.Fatalf("%s is no timeline file", file)
				}
				states = append(states, state)
			}
			plan := archive.Decide(timeline.New(states), 1)
			var got []string
			for _, instant := range plan.Instants() {
				got = append(got, string(instant.Time))
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("archives %q, want %q", got, c.want)
			}
		})
	}
}
