package fileview

import (
	"path"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/timeline"
)

func TestSlicingByNamesAlone(t *testing.T) {
	const later = "10>11; 15>16; 20>35; 30>31; 40" // 20 completes after the compaction 30, and 40 is pending
	for _, c := range []struct {
		version         config.Version
		timeline, files string
		before          timeline.Time
		want            string
	}{
		{8, later, "a@05.1 a@10 a@15.1 a@20.1 a@30 a@40.1 a@40", "", "a@05.1 a@10+a@15.1 a@30+a@20.1"},
		{8, later, "a@10 a@15.1 a@20.1 a@30", "30", "a@10+a@15.1"},
		// A version 6 log is named for its slice, here also for a pending compaction's. Its blocks say whether it counts.
		{6, "10>11; 20>35; 30", "a@10 a@10.1 a@30 a@30.1", "", "a@10+a@10.1+a@30.1"},
		{6, "10>11; 20>35; 30", "a@10 a@30.1", "", "a@10+a@30.1"},
		{6, "10>11; 20>35; 30", "a@10 a@10.1 a@30.1", "30", "a@10+a@10.1"},
	} {
		var active timeline.Timeline
		for _, line := range lines(c.timeline) {
			instant, _ := parseWrite(line)
			active = append(active, instant)
		}
		var files []*File
		for short := range strings.FieldsSeq(c.files) {
			name, _ := filename.Parse(path.Base(pathOf(short)))
			files = append(files, &File{Name: name, Path: short})
		}
		var got []string
		for _, slice := range NewSlicer(c.version, active).Slices(filename.Group("p", "a"), files, c.before) {
			var names []string
			for _, file := range slice.Files() {
				names = append(names, file.Path)
			}
			got = append(got, strings.Join(names, "+"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
