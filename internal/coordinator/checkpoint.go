package coordinator

import (
	"slices"

	"github.com/hudictl/hudictl/internal/fault"
)

// Seal starts a checkpoint: the pipeline's instants take no new writer, and later requests get the next instant.
// It also takes over what an earlier checkpoint sealed and left.
func (s *State) Seal(name, runner string) {
	s.pipeline(name).Runner = runner
	s.sealFor(name)
}

func (s *State) sealFor(name string) {
	for _, instant := range s.pipeline(name).Instants {
		if instant.Phase == Open || instant.Phase == Sealed {
			instant.Phase, instant.Due = Sealed, true
		}
	}
}

// Due returns the instants that the started checkpoint is to take.
func (p *Pipeline) Due() []*Instant {
	return slices.DeleteFunc(slices.Clone(p.Instants), func(i *Instant) bool { return !i.Due })
}

// Checkpoint is a request to complete the checkpoint that Seal started.
type Checkpoint struct {
	// ID is 0 for the one after the last.
	ID int64
	// Position is nil to keep the pipeline's.
	Position *string
	// AcceptDead moves the position although writers died without their rows being written.
	AcceptDead bool
}

// CodeNeedsConfirmation is the code of a refusal that --yes lifts.
const CodeNeedsConfirmation = "needs_confirmation"

// Checkpoint fixes the file lists of the due instants and the position in one step, also when there are no files.
// No due instant may still have a writer. It returns the instants that it took.
func (s *State) Checkpoint(name string, req Checkpoint, at Moment) ([]*Instant, error) {
	pipeline := s.pipeline(name)
	if err := checkDead(pipeline.Due(), req); err != nil {
		return nil, err
	}
	for _, instant := range pipeline.Due() {
		if instant.Empty() {
			if err := s.Abort(instant.Time, at); err != nil {
				return nil, err
			}
		}
	}
	pipeline.Checkpoint, pipeline.Runner = max(req.ID, pipeline.Checkpoint+1), ""
	taken := pipeline.Due()
	for _, instant := range taken {
		rows, _ := instant.Totals()
		instant.Phase, instant.Due, instant.Checkpoint = Checkpointed, false, pipeline.Checkpoint
		instant.Before = pipeline.Progress
		pipeline.Progress.Records += rows
		instant.After = pipeline.Progress
	}
	if req.Position != nil {
		pipeline.Progress.Position = *req.Position
	}
	if len(taken) > 0 {
		// The position covers the rows of all that was taken, so only the last commit may carry it.
		taken[len(taken)-1].After = pipeline.Progress
	}
	return taken, nil
}

func checkDead(due []*Instant, req Checkpoint) error {
	if req.Position == nil || req.AcceptDead {
		return nil
	}
	for _, instant := range due {
		if i := slices.IndexFunc(instant.Dropped, func(w Writer) bool { return w.Died }); i >= 0 {
			return fault.Refused.New(CodeNeedsConfirmation,
				"write %q of instant %s died before it reported, so position %q may skip its rows: run it again with --id %q, or give --yes",
				instant.Dropped[i].WriteID, instant.Time, *req.Position, instant.Dropped[i].WriteID)
		}
	}
	return nil
}
