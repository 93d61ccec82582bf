package fileview

import (
	"context"

	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/timeline"
)

// stragglers hides the data files that a paused process stored after its instant had ended.
//
// While the instant is on the active timeline, its commit says which files count. Once it is older than that, Hudi
// takes every file with its name for committed. So the coordinator's state remembers the instants of which a writer
// may still be alive. After it has forgotten one, only the inventory can tell: see hasUnknownFile.
type stragglers struct {
	// committed holds those instants, and whether each was committed.
	committed map[timeline.Time]bool
	// paths holds the files of each archived commit among them, once readCommits has run.
	paths map[timeline.Time]map[string]bool
}

// mayHaveLateFiles reports whether a file that is named for an archived instant has to be checked against its commit.
func (s stragglers) mayHaveLateFiles(at timeline.Time) bool {
	_, watched := s.committed[at]
	return watched
}

// rolledBack reports whether an instant is known not to have been committed, so that none of its files counts.
func (s stragglers) rolledBack(at timeline.Time) bool {
	return s.mayHaveLateFiles(at) && !s.committed[at]
}

// storedLate reports whether a file is named for an archived commit that does not list it.
// The name of a version 6 log is that of its slice, and says nothing of its writer.
func (c *catalog) storedLate(file *File) bool {
	listed, watched := c.stragglers.paths[file.Instant]
	return watched && !listed[file.Path] && (!c.version.SharesLogs() || !file.IsLog())
}

// readCommits reads only the few archived commits that can have late files, which spares a view all the others.
func (s *stragglers) readCommits(ctx context.Context, h *history.History, archived timeline.Timeline) error {
	commits := commitsByTime{}
	watched := archived.Filter(func(i timeline.Instant) bool { return s.committed[i.Time] })
	if err := readCommits(ctx, h, watched, commits); err != nil {
		return err
	}
	s.paths = map[timeline.Time]map[string]bool{}
	for at, commit := range commits {
		s.paths[at] = map[string]bool{}
		for _, stat := range commit.Files() {
			s.paths[at][history.CleanPath(stat.Path)] = true
		}
	}
	return nil
}
