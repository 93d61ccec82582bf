package coordinator

import (
	"cmp"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
)

// Seal starts a checkpoint: the pipeline's instants take no new writer, and later requests get the next instant.
// It also takes over what an earlier checkpoint sealed and left.
func (s *State) Seal(name, runner string) {
	pipeline := s.pipeline(name)
	pipeline.Runner = runner
	pipeline.seal()
}

func (p *Pipeline) seal() {
	for _, instant := range p.Instants {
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

// Unconfirmed is the refusal to discard something until a person has agreed.
func Unconfirmed(format string, args ...any) error {
	return fault.Refused.New(CodeNeedsConfirmation, format, args...)
}

// Checkpoint fixes the file lists of the due instants and the position in one step, also when there are no files.
// No due instant may still have a writer. It returns the instants that it took.
func (s *State) Checkpoint(name string, req Checkpoint, at Moment) ([]*Instant, error) {
	pipeline := s.pipeline(name)
	if dead := pipeline.Unwritten(); len(dead) > 0 && req.Position != nil && !req.AcceptDead {
		return nil, Unconfirmed(
			"write %q died before it reported, so position %q may skip its rows unless it is run again with --id %s",
			dead[0], *req.Position, phrase.Word(dead[0]))
	}
	for _, instant := range pipeline.Due() {
		if instant.Empty() {
			if err := s.Abort(instant.Time, at); err != nil {
				return nil, err
			}
		}
	}
	id := pipeline.number(req.ID)
	pipeline.Runner, pipeline.Missed = "", nil
	taken := pipeline.Due()
	for _, instant := range taken {
		rows, _ := instant.Totals()
		instant.Phase, instant.Due, instant.Checkpoint = Checkpointed, false, id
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

// Unwritten returns the ids of the writes that died, and that the started checkpoint would have held.
func (p *Pipeline) Unwritten() []string {
	ids := slices.Clone(p.Missed)
	for _, instant := range p.Due() {
		for _, writer := range instant.Dropped {
			if writer.Died && !slices.Contains(ids, writer.WriteID) {
				ids = append(ids, writer.WriteID)
			}
		}
	}
	return ids
}

// Repeats reports whether a checkpoint with that id has been taken, and still stands.
func (p *Pipeline) Repeats(id int64) bool {
	return id != 0 && id <= p.Checkpoint && (p.RolledBackFrom == 0 || id < p.RolledBackFrom)
}

// number gives the next checkpoint its id. A script that runs again after a rollback may use its ids once more.
func (p *Pipeline) number(wanted int64) int64 {
	id := cmp.Or(wanted, p.Checkpoint+1)
	p.RolledBackFrom = 0
	if id < p.Checkpoint {
		p.RolledBackFrom = id + 1
	}
	p.Checkpoint = max(p.Checkpoint, id)
	return id
}

// rollBackFrom notes that the checkpoints from that id on no longer stand.
func (p *Pipeline) rollBackFrom(id int64) { p.RolledBackFrom = min(id, cmp.Or(p.RolledBackFrom, id)) }
