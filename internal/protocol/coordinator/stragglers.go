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

// watch keeps one grave for an instant, however often it ends.
func (s *State) watch(straggler Straggler) {
	i := slices.IndexFunc(s.Stragglers, func(g Straggler) bool { return g.Instant == straggler.Instant })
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

// Straggler returns the grave of an instant.
func (s *State) Straggler(instant timeline.Time) (Straggler, bool) {
	if i := slices.IndexFunc(s.Stragglers, func(g Straggler) bool { return g.Instant == instant }); i >= 0 {
		return s.Stragglers[i], true
	}
	return Straggler{}, false
}

// SweepDue reports whether the grave is to be swept unasked. The intervals double, so the sweeps are few.
func (g Straggler) SweepDue(now time.Time) bool {
	return g.Swept.IsZero() || now.Sub(g.Swept) >= max(firstResweep, g.Swept.Sub(g.Since))
}

// Expired reports whether a sweep now is the last.
func (g Straggler) Expired(now time.Time) bool { return now.Sub(g.Since) >= stragglerLife }

// Swept records a sweep, and forgets the grave after its last.
func (s *State) Swept(instant timeline.Time, now time.Time, last bool) {
	for i := range s.Stragglers {
		if s.Stragglers[i].Instant == instant {
			s.Stragglers[i].Swept = now
		}
	}
	s.Stragglers = slices.DeleteFunc(s.Stragglers, func(g Straggler) bool { return last && g.Instant == instant })
}
