package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/health/metacheck"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/timeline"
)

// checkMetadataTable compares it with the store and, if Deep, its statistics with the rows. The comparison takes a
// second look by itself.
func (e *exam) checkMetadataTable(ctx context.Context) error {
	if !e.Config.HasMetadataTable() {
		return nil
	}
	// These delete files first, and tell the metadata table afterwards.
	if deleting := e.active.Of(timeline.ActionClean, timeline.ActionRestore, timeline.ActionRollback).Pending(); len(deleting) > 0 {
		e.report(Note, "metadata_table_not_checked", "the metadata table was not checked, as %s %s is pending", deleting[0].Action, deleting[0].Time)
		return nil
	}
	report, err := metacheck.Run(ctx, e.store, e.Config, e.History, metacheck.Options{FilesOnly: !e.Deep})
	switch {
	case errors.Is(err, metatable.ErrAbsent):
		return nil
	case fault.IsDamaged(err), errors.Is(err, fault.Refused):
		e.report(Note, "metadata_table_not_checked", "the metadata table was not checked").because("%v", err)
		return nil
	case err != nil:
		return err
	}
	// A stray or a lost file has its own finding, and is no fault of the metadata table's.
	lost := map[string]bool{}
	for _, loss := range e.losses {
		lost[loss.Path] = true
	}
	differences := slices.DeleteFunc(report.Differences, func(d metacheck.Difference) bool { return d.Kind == metacheck.Stray || lost[d.Path] })
	if len(differences) == 0 {
		return nil
	}
	p := e.report(Error, "stale_metadata_table", "the metadata table differs from the table in %s, so engines that trust it get wrong rows or fail",
		phrase.Plural(len(differences), "place")).remedy(run("Switch it off. It holds only indexes, and a JVM writer that wants it builds it again.", "metadata disable"))
	for _, difference := range differences {
		p.because("%s", difference.Message)
	}
	return nil
}

// isMirrored reports whether a pending write may have reached the metadata table, where it would count if it just left the timeline.
func (e *exam) isMirrored(ctx context.Context, write timeline.Instant) (bool, error) {
	if !write.Action.IsWrite() || !e.Config.HasMetadataTable() {
		return false, nil
	}
	metadata, err := metatable.OpenFiles(ctx, e.store, e.Config, e.History)
	switch {
	case errors.Is(err, metatable.ErrAbsent):
		return false, nil
	case fault.IsDamaged(err), errors.Is(err, fault.Refused):
		return true, nil
	case err != nil:
		return false, err
	}
	_, found := metadata.Timeline().Find(write.Time)
	return found, nil
}
