package metacheck

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/internal/format/logfile"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/timeline"
)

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
