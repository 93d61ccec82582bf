package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/timeline"
)

// ReconcileMarkers deletes the deletable files of one instant or of all, and then the markers that are finished with.
func ReconcileMarkers(ctx context.Context, c *txn.Client, only timeline.Time) ([]txn.Audit, error) {
	var audits []txn.Audit
	err := c.Transact(ctx, "markers reconcile", func(tx *txn.Tx) (err error) {
		if err := removeRemains(ctx, tx, only); err != nil {
			return err
		}
		if audits, err = tx.AuditMarkers(ctx, only); err != nil || len(audits) == 0 {
			return err
		}
		if err := dropWritersOf(ctx, tx, audits); err != nil {
			return err
		}
		for _, audit := range audits {
			if err := tx.DiscardOrphans(ctx, audit); err != nil {
				return fmt.Errorf("reconcile %s: %w", audit.Instant, err)
			}
		}
		return tx.SweepStragglers(ctx, func(s coordinator.Straggler) bool { return only == "" || s.Instant == only })
	})
	return audits, err
}

// PlanReconcile returns what ReconcileMarkers would act on, and writes nothing.
func PlanReconcile(ctx context.Context, c *txn.Client, instant timeline.Time) ([]txn.Audit, error) {
	p, err := c.Preview(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.CheckChangeable(); err != nil {
		return nil, err
	}
	return p.AuditMarkers(ctx, instant)
}

// dropWritersOf drops each writer of which a file is to be deleted, so that it can never report that file.
func dropWritersOf(ctx context.Context, tx *txn.Tx, audits []txn.Audit) error {
	return tx.Apply(ctx, func(s *coordinator.State) {
		for _, audit := range audits {
			instant := s.Instant(audit.Instant)
			if instant == nil {
				continue
			}
			for _, writer := range slices.Clone(instant.Writers) {
				made := func(f txn.Finding) bool { return f.Verdict == txn.Orphan && filename.Slot(f.Path) == writer.Slot }
				if slices.ContainsFunc(audit.Findings, made) {
					s.Drop(writer.Process)
				}
			}
		}
	})
}

// removeRemains deletes the heartbeats and reports that landed after their instant had ended: of one instant, or of
// all if only is empty.
func removeRemains(ctx context.Context, tx *txn.Tx, only timeline.Time) error {
	var remains []string
	for _, dir := range []string{txn.HeartbeatDir, report.Root} {
		objects, err := tx.Store.List(ctx, dir+string(only))
		if err != nil {
			return err
		}
		for _, object := range objects {
			name, _, _ := strings.Cut(strings.TrimPrefix(object.Key, dir), "/")
			// A JVM beats before its instant is on the timeline.
			if at, err := timeline.ParseTime(name); err == nil && hasEnded(&tx.Planner, at) && !txn.Beats(object, tx.Now()) {
				remains = append(remains, object.Key)
			}
		}
	}
	return tx.Store.Delete(ctx, remains...)
}

// hasEnded reports whether an instant is over for good. It is false for a time that the state had not yet issued, so
// a stale state cannot make it wrongly true.
func hasEnded(p *txn.Planner, at timeline.Time) bool {
	listed, found := p.History.Active.Find(at)
	return at <= p.State.LastTime && p.State.Instant(at) == nil && (!found || !listed.Pending())
}
