package table

import (
	"context"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/admin"
	"github.com/hudictl/hudictl/internal/protocol/txn"
	"github.com/hudictl/hudictl/markers"
	"github.com/hudictl/hudictl/timeline"
)

// Marker is one marker, and what has become of its file.
type Marker struct {
	Instant timeline.Time `json:"instant"`
	Path    string        `json:"path"`
	Kind    markers.Kind  `json:"kind"`
	Exists  bool          `json:"exists"`
	// Verdict is "committed", "pending" or "orphan".
	Verdict string `json:"verdict"`
}

// Markers returns the markers of one instant, or of all if it is empty.
// If some cannot be read, it returns the others together with an error.
func (t *Table) Markers(ctx context.Context, instant timeline.Time) ([]Marker, error) {
	snap, err := t.client.Pin(ctx)
	if err != nil {
		return nil, err
	}
	audits, err := txn.PlannerOf(snap).AuditMarkers(ctx, instant)
	if err != nil {
		return nil, err
	}
	list := []Marker{}
	for _, audit := range audits {
		for _, f := range audit.Findings {
			list = append(list, Marker{audit.Instant, f.Path, f.Kind, f.Exists, string(f.Verdict)})
		}
	}
	return list, t.checkAudits(ctx, instant, audits)
}

// Reconciled is what ReconcileMarkers deleted.
type Reconciled struct {
	// Deleted holds the paths of orphan files.
	Deleted []string `json:"deleted"`
	// Cleared holds the instants whose markers were finished with.
	Cleared []timeline.Time `json:"cleared"`
}

// ReconcileMarkers deletes the marked files that no commit, report or live writer holds, and then the markers that are
// finished with: of one instant, or of all if it is empty. A dry run returns the same, and writes nothing.
func (t *Table) ReconcileMarkers(ctx context.Context, instant timeline.Time, dryRun bool) (Reconciled, error) {
	run := admin.ReconcileMarkers
	if dryRun {
		run = admin.PlanReconcile
	}
	result := Reconciled{Deleted: []string{}, Cleared: []timeline.Time{}}
	audits, err := run(ctx, t.client, instant)
	if err != nil {
		return result, err
	}
	for _, audit := range audits {
		for _, finding := range audit.Findings {
			if finding.Deletable {
				result.Deleted = append(result.Deleted, finding.Path)
			}
		}
		if audit.Finished {
			result.Cleared = append(result.Cleared, audit.Instant)
		}
	}
	return result, t.checkAudits(ctx, instant, audits)
}

// checkAudits keeps markers that cannot be read, and a mistyped instant, from passing for an empty list.
func (t *Table) checkAudits(ctx context.Context, instant timeline.Time, audits []txn.Audit) error {
	for _, audit := range audits {
		if audit.Flaw != nil {
			return audit.Flaw
		}
	}
	if instant == "" || len(audits) > 0 {
		return nil
	}
	snap, err := t.client.Peek(ctx)
	if err != nil {
		return err
	}
	if known, err := snap.Knows(ctx, instant); known || err != nil {
		return err
	}
	return fault.Usage.New("no_such_instant",
		"the table has no instant %s, and no markers of one: `hudictl timeline` lists the instants", instant)
}
