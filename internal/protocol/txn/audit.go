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
func (p *Planner) AuditMarkers(ctx context.Context, only timeline.Time) ([]Audit, error) {
	instants := []timeline.Time{only}
	if only == "" {
		var err error
		if instants, err = markers.Instants(ctx, p.Store); err != nil {
			return nil, err
		}
	}
	var audits []Audit
	for _, instant := range instants {
		audit, err := p.readAudit(ctx, instant)
		if err != nil {
			return nil, err
		}
		if len(audit.keys) > 0 {
			audits = append(audits, audit)
		}
	}
	// A write is on the timeline before it has markers, so one that a later listing lacks is truly gone.
	if err := p.Refresh(ctx); err != nil {
		return nil, err
	}
	for i := range audits {
		if err := p.judgeAudit(ctx, &audits[i]); err != nil {
			return nil, fmt.Errorf("judge the markers of %s: %w", audits[i].Instant, err)
		}
	}
	return audits, nil
}

func (p *Planner) readAudit(ctx context.Context, instant timeline.Time) (audit Audit, err error) {
	audit = Audit{Instant: instant, Finished: true}
	if straggler, found := p.State.Straggler(instant); found {
		if audit.Finished, err = p.CannotWake(ctx, straggler); err != nil {
			return audit, err
		}
	}
	set, err := markers.Read(ctx, p.Store, instant)
	if errors.Is(err, markers.ErrIncomplete) {
		audit.Flaw, audit.Finished, err = err, false, nil
	}
	audit.keys = set.Keys
	for _, marker := range set.Markers {
		audit.Findings = append(audit.Findings, Finding{Marker: marker})
	}
	return audit, err
}

func (p *Planner) judgeAudit(ctx context.Context, audit *Audit) error {
	verdictOf, pending, err := p.judgeOf(ctx, audit.Instant)
	if err != nil {
		return err
	}
	_, watched := p.State.Straggler(audit.Instant)
	ours := watched || p.State.Instant(audit.Instant) != nil
	err = parallel.Each(ctx, len(audit.Findings), func(ctx context.Context, i int) error {
		finding := &audit.Findings[i]
		_, err := p.Store.Stat(ctx, finding.Path)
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
func (p *Planner) judgeOf(ctx context.Context, at timeline.Time,
) (verdictOf func(string) Verdict, pending bool, err error) {
	always := func(verdict Verdict) func(string) Verdict { return func(string) Verdict { return verdict } }
	instant, completed, err := p.History.FindCompleted(ctx, at)
	_, listed := p.History.Active.Find(at)
	switch ours := p.State.Instant(at); {
	case err != nil:
		return nil, false, err
	case completed && !instant.Action.IsWrite():
		return always(Committed), false, nil
	case completed:
		verdictOf, err = p.judgeByCommit(ctx, instant)
		return verdictOf, ours != nil, err
	case ours != nil:
		verdictOf, err = p.judgeBySlot(ctx, ours)
		return verdictOf, true, err
	case listed:
		return always(Pending), true, nil
	}
	if writes := p.History.Active.Writes().Completed(); len(writes) == 0 || at < writes[0].Time {
		// Readers take files this old for committed. Only an archive that goes back further can say otherwise.
		archived, err := p.History.Archived(ctx)
		if err != nil || len(writes) > 0 && (len(archived) == 0 || archived[0].Time > at) {
			return always(Committed), true, err
		}
	}
	return always(Orphan), false, nil
}

func (p *Planner) judgeByCommit(ctx context.Context, instant timeline.Instant) (func(string) Verdict, error) {
	commit, err := p.History.Commit(ctx, instant)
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
func (p *Planner) judgeBySlot(ctx context.Context, instant *coordinator.Instant) (func(string) Verdict, error) {
	dead, err := p.DeadWriters(ctx, instant)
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

// DiscardOrphans deletes the deletable files of an audit, and then its markers if they are finished with.
func (tx *Tx) DiscardOrphans(ctx context.Context, audit Audit) error {
	var doomed []string
	for _, finding := range audit.Findings {
		if finding.Deletable {
			doomed = append(doomed, finding.Path)
		}
	}
	if err := rollback.Discard(ctx, tx.Store, tx.Config, tx.History, doomed); err != nil || !audit.Finished {
		return err
	}
	return tx.removeLeftovers(ctx, audit.Instant, leftovers{markerKeys: audit.keys, keepReports: true})
}
