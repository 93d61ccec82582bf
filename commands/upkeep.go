package commands

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

// upkeepFlags are those of the commands that commit.
func upkeepFlags() []cli.Flag {
	return append([]cli.Flag{boolFlag("upkeep", "after a commit, compact, cluster, clean and archive where that is due")}, retentionFlags()...)
}

// upkeep returns nil without --upkeep.
func (s *session) upkeep() (*table.Retention, error) {
	if !s.flags.Bool("upkeep") {
		return nil, s.onlyWith("--upkeep", "keep-for", "keep-commits", "keep-versions")
	}
	keep, err := s.retention()
	return &keep, err
}

func (s *session) sayUpkeep(done *table.UpkeepResult) {
	if done == nil {
		return
	}
	var steps []string
	if len(done.Compacted) > 0 {
		steps = append(steps, "compacted")
	}
	if len(done.Clustered) > 0 {
		steps = append(steps, "clustered")
	}
	if done.FilesCleaned > 0 {
		steps = append(steps, fmt.Sprintf("cleaned %s (%s)", phrase.Plural(done.FilesCleaned, "file"), phrase.Bytes(done.BytesCleaned)))
	}
	if done.InstantsArchived > 0 {
		steps = append(steps, "archived "+phrase.Plural(done.InstantsArchived, "instant"))
	}
	if steps != nil {
		s.say("Upkeep: %s.", strings.Join(steps, ", "))
	}
}

// describeDue sums up what upkeep would do.
func describeDue(due *table.UpkeepDue) string {
	if due == nil {
		return ""
	}
	var steps []string
	if due.Compact.Files > 0 {
		steps = append(steps, "compact "+phrase.Plural(due.Compact.Files, "log"))
	}
	if due.Cluster.Files > 0 {
		steps = append(steps, "cluster "+phrase.Plural(due.Cluster.Files, "small file"))
	}
	if due.Clean.Files > 0 {
		steps = append(steps, fmt.Sprintf("clean %s, which frees %s", phrase.Plural(due.Clean.Files, "old file"), phrase.Bytes(due.Clean.Bytes)))
	}
	if due.Archive > 0 {
		steps = append(steps, "archive "+phrase.Plural(due.Archive, "instant"))
	}
	if due.CleanHeldBy != "" {
		steps = append(steps, "clean is held back by "+due.CleanHeldBy)
	}
	if due.ArchiveHeldBy != "" {
		steps = append(steps, "archive is held back by "+due.ArchiveHeldBy)
	}
	return strings.Join(steps, "; ")
}
