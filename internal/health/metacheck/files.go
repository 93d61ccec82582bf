package metacheck

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// compareFiles compares the list with the store. Pending work changes the store first, and the list as it completes.
func (c *comparison) compareFiles(ctx context.Context, listed []store.Object) error {
	c.Files = len(listed)
	sizes := make(map[string]int64, len(listed))
	for _, object := range listed {
		sizes[object.Key] = object.Size
	}
	for _, group := range c.view.Groups() {
		for _, file := range group.Files {
			size, isListed := sizes[file.Path]
			delete(sizes, file.Path)
			switch {
			case !isListed:
				if !c.isCancelled(ctx, group, file) {
					c.unlisted(group, file)
				}
			case size == 1 && c.sharesLogs(file) && len(file.Writes) == 0:
				// Hudi's rollback lists the log of a failed write with this size, whatever it holds.
			case size > file.Size || size < file.Size && !c.mayBeAppending(file):
				c.add(Difference{Kind: WrongSize, Path: file.Path, Size: file.Size},
					"%s has %d bytes, and the metadata table says %d", file.Path, file.Size, size)
			}
		}
	}
	cleaning, err := c.beingCleaned(ctx)
	rollingBack := len(c.history.Active.Of(timeline.ActionRollback, timeline.ActionRestore).Pending()) > 0
	for _, key := range slices.Sorted(maps.Keys(sizes)) {
		name, isData := filename.Parse(path.Base(key))
		if isData && !cleaning[key] && !c.isPending(name.Instant) && (!rollingBack || c.isCommitted(name.Instant)) {
			c.add(Difference{Kind: Gone, Path: key}, "the metadata table lists %s, which the store lacks", key)
		}
	}
	return err
}

func (c *comparison) unlisted(group fileview.Group, file fileview.File) {
	inSlice := slices.ContainsFunc(group.Slices, func(slice fileview.Slice) bool {
		return slices.ContainsFunc(slice.Files(), func(f fileview.File) bool { return f.Path == file.Path })
	})
	_, active := c.history.Active.Find(file.Instant)
	switch {
	// A commit names its files of change data apart from the others.
	case len(file.Writes) > 0 || file.CDC && c.isCommitted(file.Instant) && !c.mayBeAppending(file):
	case c.isPending(file.Instant) || c.mayBeAppending(file):
		return
	case !inSlice || active && !c.sharesLogs(file):
		c.add(Difference{Kind: Stray, Path: file.Path, Size: file.Size},
			"the store has %s, which neither the metadata table nor a commit names, "+
				"so an engine that lists the store may see other rows", file.Path)
		return
	}
	c.add(Difference{Kind: Unlisted, Path: file.Path, Size: file.Size},
		"the metadata table lacks %s, so engines that use it miss that file", file.Path)
}

// sharesLogs reports whether a file is a version 6 log, which is named for its slice and not for its writer.
func (c *comparison) sharesLogs(file fileview.File) bool {
	return file.IsLog() && c.config.Version.SharesLogs()
}

func (c *comparison) mayBeAppending(file fileview.File) bool {
	appenders := []timeline.Action{timeline.ActionDeltaCommit, timeline.ActionRollback, timeline.ActionRestore}
	return c.sharesLogs(file) && len(c.history.Active.Of(appenders...).Pending()) > 0
}

func (c *comparison) isPending(at timeline.Time) bool {
	instant, found := c.history.Active.Find(at)
	return found && instant.Pending()
}

// isCommitted follows Hudi, which takes whatever is older than the active timeline to be committed.
func (c *comparison) isCommitted(at timeline.Time) bool {
	if instant, found := c.history.Active.Find(at); found {
		return !instant.Pending()
	}
	writes := c.history.Active.Writes()
	return len(writes) > 0 && at < writes[0].Time
}

// beingCleaned returns the paths in the plans of pending cleans.
func (c *comparison) beingCleaned(ctx context.Context) (map[string]bool, error) {
	paths := map[string]bool{}
	for _, clean := range c.history.Active.Of(timeline.ActionClean).Pending() {
		plan, err := history.Record[timeline.CleanPlan](ctx, c.history, clean.Earlier(timeline.Requested))
		if err != nil {
			return nil, err
		}
		for partition, files := range plan.Files {
			for _, file := range files {
				paths[path.Join(partition, path.Base(file.Path))] = true
			}
		}
	}
	return paths, nil
}

// isCancelled reports whether a rollback has cancelled every block of a version 6 log. A rollback that had no markers
// to go by does not know that log's name, and so leaves it off the list. No engine sees its rows either way.
func (c *comparison) isCancelled(ctx context.Context, group fileview.Group, log fileview.File) bool {
	if !c.sharesLogs(log) || len(log.Writes) > 0 {
		return false
	}
	targets := map[timeline.Time]bool{}
	for _, file := range group.Files {
		if file.IsLog() && file.Instant == log.Instant && len(file.Writes) == 0 {
			for _, block := range c.blocksOf(ctx, file) {
				targets[block.Target] = targets[block.Target] || block.Kind == logfile.Command
			}
		}
	}
	blocks := c.blocksOf(ctx, log)
	return len(blocks) > 0 && !slices.ContainsFunc(blocks, func(b *logfile.Block) bool { return !targets[b.Instant] })
}

// blocksOf gives none for a log that cannot be read, which is then reported.
func (c *comparison) blocksOf(ctx context.Context, log fileview.File) []*logfile.Block {
	blocks, err := logfile.Headers(ctx, c.store, log.Path, log.Size)
	if err != nil {
		return nil
	}
	return blocks
}
