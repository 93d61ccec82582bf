package coordinator

import (
	"slices"
	"time"

	"github.com/hudictl/hudictl/timeline"
)

const (
	// stragglerLife is how long a writer that stopped renewing is thought able to wake.
	stragglerLife = 24 * time.Hour
	// firstResweep is the least time between two sweeps that nobody asked for.
	firstResweep = time.Minute
)

// Straggler is a finished instant with writers that were given up. Its markers are kept, and swept again.
type Straggler struct {
	Instant   timeline.Time `json:"instant"`
	Committed bool          `json:"committed,omitempty"`
	Processes []string      `json:"processes"`
	Since     time.Time     `json:"since"`
	Swept     time.Time     `json:"swept,omitzero"`
	// Plan says that the instant is a compaction's or clustering's, at which there may be another attempt.
	Plan bool `json:"plan,omitempty"`
}

// watch adds a straggler that has processes. An instant has one entry, however many attempts at it end.
func (s *State) watch(straggler Straggler) {
	i := slices.IndexFunc(s.Stragglers, func(e Straggler) bool { return e.Instant == straggler.Instant })
	switch {
	case i >= 0 && len(straggler.Processes) == 0:
		s.Stragglers[i].Committed = straggler.Committed
	case i >= 0:
		straggler.Processes = slices.Concat(s.Stragglers[i].Processes, straggler.Processes)
		s.Stragglers[i] = straggler
	case len(straggler.Processes) > 0:
		s.Stragglers = append(s.Stragglers, straggler)
	}
}

// Straggler returns the entry of an instant.
func (s *State) Straggler(instant timeline.Time) (Straggler, bool) {
	return find(s.Stragglers, func(e Straggler) bool { return e.Instant == instant })
}

// SweepDue reports whether the markers are to be swept unasked. The intervals double, so the sweeps are few.
func (e Straggler) SweepDue(now time.Time) bool {
	return e.Swept.IsZero() || now.Sub(e.Swept) >= max(firstResweep, e.Swept.Sub(e.Since))
}

// Expired reports whether a sweep now is the last.
func (e Straggler) Expired(now time.Time) bool { return now.Sub(e.Since) >= stragglerLife }

// Swept records a sweep, and forgets the straggler after its last.
func (s *State) Swept(instant timeline.Time, now time.Time, last bool) {
	for i := range s.Stragglers {
		if s.Stragglers[i].Instant == instant {
			s.Stragglers[i].Swept = now
		}
	}
	s.Stragglers = slices.DeleteFunc(s.Stragglers, func(e Straggler) bool { return last && e.Instant == instant })
}
