package snapshot

import (
	"context"

	"github.com/hudictl/hudictl/internal/protocol/report"
	"github.com/hudictl/hudictl/timeline"
)

// Staged is what has been reported for a pending instant.
type Staged struct {
	Instant timeline.Time
	// Commit is what the instant would publish now. Its schema is set only if a writer's was not the table's.
	Commit timeline.Commit
	// Reports holds each report as a commit of its own, in order. Files that a later report supersedes are included.
	Reports []timeline.Commit
}

// Staged returns the reported and uncommitted writes of a pipeline, oldest first. It can fail with report.ErrStale.
func (s *Snapshot) Staged(ctx context.Context, pipeline string) ([]Staged, error) {
	var staged []Staged
	for _, instant := range s.State.Instants() {
		_, completed := s.History.Active.Completed().Find(instant.Time)
		if pipeline == "" || instant.Pipeline != pipeline || len(instant.Reports) == 0 || completed {
			continue
		}
		bodies, err := report.Read(ctx, s.Store, instant.Time, instant.Reports)
		if err != nil {
			return nil, err
		}
		entry := Staged{Instant: instant.Time, Commit: report.Combine(instant.Action, bodies)}
		entry.Commit.Extra[timeline.SchemaKey], err = MergeSchemas(s.Config.Name, "", report.Schemas(bodies)...)
		if err != nil {
			return nil, err
		}
		for _, body := range bodies {
			own := report.Combine(instant.Action, []*report.Report{body})
			own.Extra[timeline.SchemaKey] = body.Schema
			entry.Reports = append(entry.Reports, own)
		}
		staged = append(staged, entry)
	}
	return staged, nil
}
