package coordinator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/timeline"
)

// Request is a writer's request for an instant.
type Request struct {
	// Pipeline is empty for a plain write.
	Pipeline string
	Process  string
	// Stream is the process of the stream that the writer belongs to, if any.
	Stream string
	// WriteID is empty when the write is to be given one.
	WriteID       string
	Action        timeline.Action
	DirectMarkers bool
	// After is the last checkpoint that the writer saw.
	After int64

	Claim Claim
	// Floor is the greatest time of any file, replace or plan that the timeline has in the claimed partitions.
	Floor timeline.Time
	// Alone asks for an instant that overlaps no other, as version 6 merge-on-read needs.
	Alone bool
	// SkipsQueue takes a free claim even if others wait for it.
	SkipsQueue bool
}

// Register gives a writer its pipeline's open instant, or a new one. It never waits for a commit.
//
// A writer that is registered already adds its claim. It keeps its instant, even a sealed one, if that is later
// than everything in the claimed partitions, and otherwise moves to a later one. It must not have made files yet.
func (s *State) Register(req Request, at Moment) (*Instant, error) {
	if err := s.CheckOwner(req.Pipeline, req.Stream); err != nil {
		return nil, err
	}
	waiter := Waiter{Process: req.Process, Pipeline: req.Pipeline, Claim: req.Claim, Alone: req.Alone}
	if err := s.admit(waiter, req.SkipsQueue); err != nil {
		return nil, err
	}
	if pipeline := s.Pipelines[req.Pipeline]; pipeline != nil && req.After > pipeline.Checkpoint {
		return nil, fault.HistoryChanged.New("checkpoint_unknown",
			"the writer saw checkpoint %d, but pipeline %q has only come to %d", req.After, req.Pipeline, pipeline.Checkpoint)
	}
	current, writer := s.Registered(req.Process)
	if current != nil && s.suits(current, req) {
		writer.Claim = req.Claim
		return current, nil
	}
	s.Withdraw(req.Process)
	instant, err := s.serve(req, at)
	if err != nil {
		return nil, err
	}
	if current != nil && current.Due {
		// The checkpoint that was waiting for this writer still holds its rows.
		s.pipeline(req.Pipeline).seal()
	}
	slot := instant.Slots
	instant.Slots++
	instant.Writers = append(instant.Writers, Writer{
		Process: req.Process, Slot: slot, WriteID: cmp.Or(req.WriteID, autoID(instant.Time, slot)), Claim: req.Claim,
	})
	return instant, nil
}

// suits reports whether an instant can take the request's files. Hudi orders slices by instant, so it must be the
// latest that touches the claimed partitions.
func (s *State) suits(instant *Instant, req Request) bool {
	if instant.Pipeline != req.Pipeline || instant.Action != req.Action || instant.Time <= req.Floor {
		return false
	}
	if req.Pipeline == "" || req.Claim.IsZero() {
		return true
	}
	latest := s.Pipelines[req.Pipeline].last()
	return latest == instant || len(latest.Reports) == 0
}

// serve returns the pipeline's open instant if that suits the request, and otherwise adds one.
func (s *State) serve(req Request, at Moment) (*Instant, error) {
	pending := &s.Plain
	if req.Pipeline != "" {
		pipeline := s.pipeline(req.Pipeline)
		if last := pipeline.last(); last != nil && last.Phase == Open {
			if s.suits(last, req) {
				return last, nil
			}
			last.Phase = Sealed
		}
		if n := len(pipeline.Instants); n >= MaxPending || req.Alone && n > 0 {
			return nil, atLimit(req, pipeline.Instants[0])
		}
		pending = &pipeline.Instants
	}
	now, err := s.NextTime(at)
	added := &Instant{Time: now, Pipeline: req.Pipeline, Action: req.Action, DirectMarkers: req.DirectMarkers, Phase: Open}
	*pending = append(*pending, added)
	return added, err
}

// CodePendingLimit is the code of the refusal to give a pipeline one more instant.
const CodePendingLimit = "pending_limit"

func atLimit(req Request, oldest *Instant) error {
	limit := "a pipeline may have two pending instants"
	if req.Alone {
		limit = "a version 6 merge-on-read table may have one pending instant"
	}
	command := "commit"
	if oldest.Phase == Sealed {
		command = "commit --flush"
	}
	return fault.Refused.New(CodePendingLimit, "pipeline %q needs a new instant, but %s: publish %s with `%s` first",
		req.Pipeline, limit, oldest.Time, phrase.Command(command, "--pipeline", req.Pipeline))
}

func (p *Pipeline) last() *Instant {
	if len(p.Instants) == 0 {
		return nil
	}
	return p.Instants[len(p.Instants)-1]
}

// ErrFenced is the answer to a writer that is no longer registered.
var ErrFenced = fault.Refused.New("fenced",
	"this write was given up for dead or rolled back while it ran, and none of its rows were kept: run it again")

// Report takes a writer's files into its instant. Every other writer with its id is dropped, so an id is reported once.
func (s *State) Report(process string, report Report) (*Instant, error) {
	instant, writer := s.Registered(process)
	if instant == nil {
		return nil, ErrFenced
	}
	report.Slot, report.WriteID = writer.Slot, writer.WriteID
	instant.Reports = append(instant.Reports, report)
	instant.Claimed = instant.Claimed.union(writer.Claim)
	if pipeline := s.Pipelines[instant.Pipeline]; pipeline != nil {
		pipeline.Lost = nil
	}
	instant.unregister(process)
	s.settleID(instant, report.WriteID)
	return instant, nil
}

// settleID lets a report stand for every other attempt at its write, alive or dead.
func (s *State) settleID(reported *Instant, writeID string) {
	for _, pipeline := range s.Pipelines {
		pipeline.Missed = slices.DeleteFunc(pipeline.Missed, func(id string) bool { return id == writeID })
	}
	for _, other := range s.Instants() {
		for _, rival := range slices.Clone(other.Writers) {
			if rival.WriteID == writeID {
				s.Drop(rival.Process)
			}
		}
		for i := range other.Dropped {
			if other.Dropped[i].WriteID != writeID {
				continue
			}
			other.Dropped[i].Died = false
			if other.Due && other.Pipeline == reported.Pipeline && !reported.Due {
				// The checkpoint that was to hold the first attempt holds this one.
				s.pipeline(reported.Pipeline).seal()
			}
		}
	}
}

// Withdraw removes a writer that has no file. An instant that no other writer has used goes without a record.
func (s *State) Withdraw(process string) {
	instant, _ := s.Registered(process)
	if instant == nil {
		return
	}
	instant.unregister(process)
	if instant.Empty() && len(instant.Dropped) == 0 {
		s.remove(instant)
		s.Rollbacks = append(s.Rollbacks, instant.rollback())
	}
}

// Drop gives a writer up. Its files are deleted when its instant ends, and its claim is free at once.
func (s *State) Drop(process string) {
	if instant, writer := s.Registered(process); instant != nil {
		dropped := Writer{Process: process, Slot: writer.Slot, WriteID: writer.WriteID, Died: true}
		instant.Dropped = append(instant.Dropped, dropped)
		instant.unregister(process)
	}
}

func (i *Instant) unregister(process string) {
	i.Writers = slices.DeleteFunc(i.Writers, func(w Writer) bool { return w.Process == process })
}

const autoPrefix = "auto-"

// autoID names the instant, so that the commit alone can tell whether the write happened.
func autoID(instant timeline.Time, slot int) string {
	return fmt.Sprintf("%s%s-%d", autoPrefix, instant, slot)
}

// FirstInstantOf returns the instant of the write for which an id was made up, and false for an id that a user chose.
func FirstInstantOf(writeID string) (timeline.Time, bool) {
	rest, isAuto := strings.CutPrefix(writeID, autoPrefix)
	text, _, _ := strings.Cut(rest, "-")
	instant, err := timeline.ParseTime(text)
	return instant, isAuto && err == nil
}

// WriteIDs returns the ids of the writers that are registered for the instants.
func WriteIDs(instants []*Instant) []string {
	var ids []string
	for _, instant := range instants {
		for _, writer := range instant.Writers {
			ids = append(ids, writer.WriteID)
		}
	}
	return ids
}
