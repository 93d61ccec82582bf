package commands

import (
	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

// upkeepFlags are those of the commands that commit.
func upkeepFlags() []cli.Flag {
	upkeep := cli.Bool("upkeep", "after a commit, compact, cluster, clean and archive where that is due")
	return append([]cli.Flag{upkeep}, retentionFlags()...)
}

// upkeep returns nil without --upkeep.
func (s *session) upkeep() (*table.Retention, error) {
	if !s.flags.Bool("upkeep") {
		return nil, s.flags.OnlyWith("--upkeep", "keep-for", "keep-commits", "keep-versions")
	}
	keep, err := s.retention()
	return &keep, err
}

func (s *session) sayUpkeep(done *table.UpkeepResult) {
	if done == nil {
		return
	}
	cleaned := phrase.Plural(done.FilesCleaned, "file") + " (" + phrase.Bytes(done.BytesCleaned) + ")"
	steps := joinFilled(", ",
		when(len(done.Compacted) > 0, "compacted"),
		when(len(done.Clustered) > 0, "clustered"),
		when(done.FilesCleaned > 0, "cleaned "+cleaned),
		when(done.InstantsArchived > 0, "archived "+phrase.Plural(done.InstantsArchived, "instant")))
	if steps != "" {
		s.say("Upkeep: %s.", steps)
	}
}

// describeDue sums up what upkeep would do.
func describeDue(due *table.UpkeepDue) string {
	if due == nil {
		return ""
	}
	clean := phrase.Plural(due.Clean.Files, "old file") + ", which frees " + phrase.Bytes(due.Clean.Bytes)
	return joinFilled("; ",
		when(due.Compact.Files > 0, "compact "+phrase.Plural(due.Compact.Files, "log")),
		when(due.Cluster.Files > 0, "cluster "+phrase.Plural(due.Cluster.Files, "small file")),
		when(due.Clean.Files > 0, "clean "+clean),
		when(due.Archive > 0, "archive "+phrase.Plural(due.Archive, "instant")),
		when(due.CleanHeldBy != "", "clean is held back by "+due.CleanHeldBy),
		when(due.ArchiveHeldBy != "", "archive is held back by "+due.ArchiveHeldBy))
}
