package txn

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/internal/protocol/rollback"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// Verdict says what holds a marked file.
type Verdict string

// The verdicts.
const (
	Committed Verdict = "committed" // a completed commit lists it
	Pending   Verdict = "pending"   // a report, a live writer or another engine's pending instant holds it
	Orphan    Verdict = "orphan"    // nothing does, or ever will
)

// Finding is one marker, judged.
type Finding struct {
	markers.Marker
	Exists  bool
	Verdict Verdict
	// Deletable says that the file is an orphan, and holds nothing of any other write.
	Deletable bool
}

// Audit is the markers of one instant, judged.
type Audit struct {
	Instant  timeline.Time
	Findings []Finding
	// Flaw says why the markers are incomplete, if they are.
	Flaw error
	// Finished says that nothing needs the markers once the deletable files are gone.
	Finished bool
	keys     []string
}

// AuditMarkers judges the markers of one instant, or of all if only is empty. It writes nothing.
func (s *Snapshot) AuditMarkers(ctx context.Context, only timeline.Time) ([]Audit, error) {
	instants := []timeline.Time{only}
	if only == "" {
		var err error
		if instants, err = markers.Instants(ctx, s.client.Store); err != nil {
			return nil, err
		}
	}
	var audits []Audit
	for _, instant := range instants {
		audit, err := s.readAudit(ctx, instant)
		if err != nil {
			return nil, err
		}
		if len(audit.keys) > 0 {
			audits = append(audits, audit)
		}
	}
	// A write is on the timeline before it has markers, so one that a later listing lacks is truly gone.
	if err := s.Refresh(ctx); err != nil {
		return nil, err
	}
	for i := range audits {
		if err := s.judgeAudit(ctx, &audits[i]); err != nil {
			return nil, fmt.Errorf("judge the markers of %s: %w", audits[i].Instant, err)
		}
	}
	return audits, nil
}

func (s *Snapshot) readAudit(ctx context.Context, instant timeline.Time) (audit Audit, err error) {
	audit = Audit{Instant: instant, Finished: true}
	if straggler, found := s.State.Straggler(instant); found {
		if audit.Finished, err = s.client.cannotWake(ctx, straggler); err != nil {
			return audit, err
		}
	}
	set, err := markers.Read(ctx, s.client.Store, instant)
	if errors.Is(err, markers.ErrIncomplete) {
		audit.Flaw, audit.Finished, err = err, false, nil
	}
	audit.keys = set.Keys
	for _, marker := range set.Markers {
		audit.Findings = append(audit.Findings, Finding{Marker: marker})
	}
	return audit, err
}

func (s *Snapshot) judgeAudit(ctx context.Context, audit *Audit) error {
	verdictOf, pending, err := s.judgeOf(ctx, audit.Instant)
	if err != nil {
		return err
	}
	_, watched := s.State.Straggler(audit.Instant)
	ours := watched || s.State.Instant(audit.Instant) != nil
	err = parallel.Each(ctx, len(audit.Findings), func(ctx context.Context, i int) error {
		finding := &audit.Findings[i]
		_, err := s.client.Store.Stat(ctx, finding.Path)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		finding.Exists, finding.Verdict = err == nil, verdictOf(finding.Path)
		finding.Deletable = finding.Exists && finding.Verdict == Orphan && (finding.Kind != markers.Append || ours)
		return nil
	})
	audit.Finished = audit.Finished && !pending
	return err
}

// judgeOf returns the function that judges an instant's files, and whether the instant has yet to end.
func (s *Snapshot) judgeOf(ctx context.Context, at timeline.Time) (verdictOf func(string) Verdict, pending bool, err error) {
	always := func(verdict Verdict) func(string) Verdict { return func(string) Verdict { return verdict } }
	instant, completed, err := s.History.FindCompleted(ctx, at)
	_, listed := s.History.Active.Find(at)
	switch ours := s.State.Instant(at); {
	case err != nil:
		return nil, false, err
	case completed && !instant.Action.IsWrite():
		return always(Committed), false, nil
	case completed:
		verdictOf, err = s.judgeByCommit(ctx, instant)
		return verdictOf, ours != nil, err
	case ours != nil:
		verdictOf, err = s.judgeBySlot(ctx, ours)
		return verdictOf, true, err
	case listed:
		return always(Pending), true, nil
	}
	if writes := s.History.Active.Writes().Completed(); len(writes) == 0 || at < writes[0].Time {
		// Readers take files this old for committed. Only an archive that goes back further can say otherwise.
		archived, err := s.History.Archived(ctx)
		if err != nil || len(writes) > 0 && (len(archived) == 0 || archived[0].Time > at) {
			return always(Committed), true, err
		}
	}
	return always(Orphan), false, nil
}

func (s *Snapshot) judgeByCommit(ctx context.Context, instant timeline.Instant) (func(string) Verdict, error) {
	commit, err := s.History.Commit(ctx, instant)
	if err != nil {
		return nil, err
	}
	held := map[string]bool{}
	for _, file := range commit.Files() {
		held[file.Path] = true
		for _, name := range file.LogFiles {
			held[path.Join(file.Partition, name)] = true
		}
		for key := range file.CDCFiles {
			held[key] = true
		}
	}
	return func(key string) Verdict {
		if held[key] {
			return Committed
		}
		return Orphan
	}, nil
}

// judgeBySlot judges the files of a pending instant of ours. Only those of a dead writer are orphans.
func (s *Snapshot) judgeBySlot(ctx context.Context, instant *coordinator.Instant) (func(string) Verdict, error) {
	dead, err := s.client.DeadWriters(ctx, instant)
	var lostSlots []int
	for i, writer := range slices.Concat(instant.Dropped, instant.Writers) {
		if i < len(instant.Dropped) || slices.Contains(dead, writer.Process) {
			lostSlots = append(lostSlots, writer.Slot)
		}
	}
	return func(key string) Verdict {
		if slices.Contains(lostSlots, filename.Slot(key)) {
			return Orphan
		}
		return Pending
	}, err
}

// ReconcileMarkers deletes the deletable files of one instant or of all, and then the markers that are finished with.
func (c *Client) ReconcileMarkers(ctx context.Context, only timeline.Time) ([]Audit, error) {
	var audits []Audit
	err := c.Transact(ctx, "markers reconcile", func(tx *Tx) (err error) {
		if err := tx.removeRemains(ctx, only); err != nil {
			return err
		}
		if audits, err = tx.AuditMarkers(ctx, only); err != nil || len(audits) == 0 {
			return err
		}
		if err := tx.dropWritersOf(ctx, audits); err != nil {
			return err
		}
		for _, audit := range audits {
			if err := tx.discardOrphans(ctx, audit); err != nil {
				return fmt.Errorf("reconcile %s: %w", audit.Instant, err)
			}
		}
		return tx.sweepStragglers(ctx, func(straggler coordinator.Straggler) bool { return only == "" || straggler.Instant == only })
	})
	return audits, err
}

// dropWritersOf drops each writer of which a file is to be deleted, so that it can never report that file.
func (tx *Tx) dropWritersOf(ctx context.Context, audits []Audit) error {
	return tx.Decide(ctx, func(s *coordinator.State) error {
		for _, audit := range audits {
			instant := s.Instant(audit.Instant)
			if instant == nil {
				continue
			}
			for _, writer := range slices.Clone(instant.Writers) {
				if slices.ContainsFunc(audit.Findings, func(f Finding) bool { return f.Verdict == Orphan && filename.Slot(f.Path) == writer.Slot }) {
					s.Drop(writer.Process)
				}
			}
		}
		return nil
	})
}

func (tx *Tx) discardOrphans(ctx context.Context, audit Audit) error {
	var doomed []string
	for _, finding := range audit.Findings {
		if finding.Deletable {
			doomed = append(doomed, finding.Path)
		}
	}
	if err := rollback.Discard(ctx, tx.client.Store, tx.Config, tx.History, doomed); err != nil || !audit.Finished {
		return err
	}
	return tx.removeLeftovers(ctx, audit.Instant, leftovers{markerKeys: audit.keys, noObjects: true})
}
