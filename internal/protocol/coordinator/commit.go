package coordinator

import (
	"fmt"
	"slices"
	"time"

	"github.com/hudictl/hudictl/timeline"
)

// Commit decides that an instant completes with that content, and gives it its completion time.
// A pipeline's instants go in order. Deciding again gives a fresh time.
func (s *State) Commit(target timeline.Time, content Decision, at Moment) (err error) {
	instant := s.Instant(target)
	if instant == nil || !s.mayCommit(instant) {
		return fmt.Errorf("bug: instant %s is not the next to commit", target)
	}
	content.Completed, err = s.NextTime(at)
	instant.Phase, instant.Decision = Committing, &content
	return err
}

func (s *State) mayCommit(instant *Instant) bool {
	if instant.Pipeline == "" {
		return len(instant.Writers) == 0
	}
	return s.Pipelines[instant.Pipeline].Instants[0] == instant && instant.final()
}

// CommitEmpty decides a commit with no files, which is not yet on the timeline in any state.
func (s *State) CommitEmpty(action timeline.Action, content Decision, at Moment) error {
	instant, err := s.serve(Request{Action: action}, at)
	if err != nil {
		return err
	}
	return s.Commit(instant.Time, content, at)
}

// Reconsider takes back a commit that was decided but not carried out, and that another engine has since made wrong.
// A pipeline's instant is checkpointed again. A plain write's, which nobody was told had happened, is aborted.
func (s *State) Reconsider(target timeline.Time, at Moment) error {
	instant := s.Instant(target)
	instant.Phase, instant.Decision = Checkpointed, nil
	if instant.Pipeline == "" {
		return s.Abort(target, at)
	}
	return nil
}

// Committed forgets an instant whose completed file exists.
func (s *State) Committed(target timeline.Time, now time.Time) {
	instant := s.Instant(target)
	s.remove(instant)
	if instant.Pipeline != "" {
		s.Pipelines[instant.Pipeline].LastCommit = target
	}
	givenUp := instant.givenUp()
	s.watch(Straggler{Instant: target, Committed: true, Processes: givenUp, Since: now, Plan: instant.IsService()})
}

// givenUp returns the processes that may still wake and write, if the instant ends now.
func (i *Instant) givenUp() []string {
	var processes []string
	for _, writer := range slices.Concat(i.Dropped, i.Writers) {
		processes = append(processes, writer.Process)
	}
	return processes
}
