package coordinator

import (
	"cmp"
	"slices"

	"github.com/hudictl/hudictl/timeline"
)

// Waiter is a process that wants a claim. The queue of waiters only sets the order of turns: the claims alone keep
// writers apart, so a waiter may be dropped or passed at any time.
type Waiter struct {
	Process  string `json:"process"`
	Pipeline string `json:"pipeline,omitempty"`
	Claim    Claim  `json:"claim,omitzero"`
	Alone    bool   `json:"alone,omitempty"`
	// Plan is the compaction or clustering that it wants to take over.
	Plan timeline.Time `json:"plan,omitempty"`
}

// admit takes a process out of the queue, or says why it must wait.
func (s *State) admit(w Waiter, skipsQueue bool) error {
	if by := s.Blocker(w); by != nil || !skipsQueue && len(s.Ahead(w)) > 0 {
		return &BlockedError{By: by, Waiter: w}
	}
	s.Dequeue(w.Process)
	return nil
}

// Blocker returns the instant that keeps a process from its claim, or nil.
// A pipeline never waits for its own commit: only for those of its writers that have yet to report.
func (s *State) Blocker(w Waiter) *Instant {
	rival := func(other Writer) bool { return other.Process != w.Process && other.Claim.overlaps(w.Claim) }
	by, _ := find(s.Instants(), func(instant *Instant) bool {
		own := w.Pipeline != "" && instant.Pipeline == w.Pipeline
		excludes := !own && (w.Alone && !instant.IsService() || instant.Claimed.overlaps(w.Claim))
		return excludes || slices.ContainsFunc(instant.Writers, rival)
	})
	return cmp.Or(by, s.Instant(w.Plan))
}

// Ahead returns the waiters whose turn comes first, in order. They are the earlier ones that want the same partitions.
func (s *State) Ahead(w Waiter) (ahead []Waiter) {
	holds := s.holdsClaims(w)
	for _, other := range s.Queue {
		switch {
		case other.Process == w.Process:
			return ahead
		case !other.Claim.overlaps(w.Claim) && (!other.Alone || !w.Alone):
		case holds && (w.Pipeline == "" || other.Pipeline != w.Pipeline): // it may be waiting for us
		case s.waitsLong(other):
		default:
			ahead = append(ahead, other)
		}
	}
	return ahead
}

// holdsClaims reports whether the process or its pipeline has anything that another could be waiting for.
func (s *State) holdsClaims(w Waiter) bool {
	own, entry := s.Registered(w.Process)
	if own != nil && (w.Alone || !entry.Claim.IsZero()) {
		return true
	}
	return slices.ContainsFunc(s.Pending(w.Pipeline), func(i *Instant) bool { return w.Alone || !i.Claimed.IsZero() })
}

// waitsLong reports whether a waiter needs a script to commit or a service to end, which may take any time.
// It keeps its place, but holds nobody up meanwhile.
func (s *State) waitsLong(w Waiter) bool {
	by := s.Blocker(w)
	if by == nil || by.Pipeline == w.Pipeline && !by.IsService() {
		return false
	}
	return by.IsService() || by.Pipeline != "" && !s.Pipelines[by.Pipeline].Stream.Owns
}

// Enqueue puts a waiter at the end of the queue, unless it has a place.
func (s *State) Enqueue(w Waiter) {
	if i := s.place(w.Process); i >= 0 {
		s.Queue[i] = w
	} else {
		s.Queue = append(s.Queue, w)
	}
}

// Queued reports whether a process has a place in the queue.
func (s *State) Queued(process string) bool { return s.place(process) >= 0 }

func (s *State) place(process string) int {
	return slices.IndexFunc(s.Queue, func(w Waiter) bool { return w.Process == process })
}

// Dequeue takes processes out of the queue.
func (s *State) Dequeue(processes ...string) {
	s.Queue = slices.DeleteFunc(s.Queue, func(w Waiter) bool { return slices.Contains(processes, w.Process) })
}

// Unasked reports whether the instant is that of a stream which has not been told that its claim is wanted.
// Such a stream passes the claim from one instant to the next.
func (s *State) Unasked(instant *Instant) bool {
	return instant != nil && !instant.Awaited && instant.Pipeline != "" && s.Pipelines[instant.Pipeline].Stream.Owns
}
