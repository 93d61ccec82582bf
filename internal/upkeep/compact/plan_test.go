package compact

import (
	"slices"
	"testing"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
	"github.com/hudictl/hudictl/timeline"
)

func TestPlan(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		base, logSize  int64
		logs           int
		held           timeline.Time
		asked, whenDue bool
	}{
		"no logs":                       {base: mib},
		"a few logs":                    {base: mib, logs: 7, logSize: 1000, asked: true},
		"many logs":                     {base: mib, logs: 8, logSize: 1000, asked: true, whenDue: true},
		"many logs and no base":         {logs: 8, logSize: 1000, asked: true, whenDue: true},
		"many logs in a pending plan":   {base: mib, logs: 8, logSize: 1000, held: "1"},
		"small logs of a large base":    {base: 120 * mib, logs: 63, logSize: 1000, asked: true},
		"too many logs for any base":    {base: 9000 * mib, logs: 64, logSize: 1000, asked: true, whenDue: true},
		"a log that is large beside it": {base: 120 * mib, logs: 1, logSize: 30 * mib, asked: true, whenDue: true},
		"a small log that is as large":  {base: 1000, logs: 1, logSize: 1000, asked: true},
	} {
		slice := fileview.Slice{FileID: "g", Logs: slices.Repeat([]fileview.File{{Size: c.logSize}}, c.logs)}
		if c.base > 0 {
			slice.Base = &fileview.File{Size: c.base}
		}
		table := rewrite.Table{Slices: []fileview.Slice{slice},
			Held: map[filename.GroupID]timeline.Instant{{FileID: "g"}: {Time: c.held}}}
		asked, whenDue := len(Plan(table, rewrite.Options{})) > 0, len(Plan(table, rewrite.Options{Due: true})) > 0
		if asked != c.asked || whenDue != c.whenDue {
			t.Errorf("%s: planned if asked: %t, and when due: %t", name, asked, whenDue)
		}
	}
}
