package coordinator

import (
	"slices"
	"time"

	"github.com/hudictl/hudictl/timeline"
)

const (
	// graveLife is how long a writer that stopped renewing is thought able to wake.
	graveLife = 24 * time.Hour
	// firstResweep is the least time between two sweeps that nobody asked for.
	firstResweep = time.Minute
)

// bury keeps one grave for an instant, however often it ends.
func (s *State) bury(grave Grave) {
	i := slices.IndexFunc(s.Graves, func(g Grave) bool { return g.Instant == grave.Instant })
	switch {
	case i >= 0 && len(grave.Processes) == 0:
		s.Graves[i].Committed = grave.Committed
	case i >= 0:
		grave.Processes = slices.Concat(s.Graves[i].Processes, grave.Processes)
		s.Graves[i] = grave
	case len(grave.Processes) > 0:
		s.Graves = append(s.Graves, grave)
	}
}

// Grave returns the grave of an instant.
func (s *State) Grave(instant timeline.Time) (Grave, bool) {
	if i := slices.IndexFunc(s.Graves, func(g Grave) bool { return g.Instant == instant }); i >= 0 {
		return s.Graves[i], true
	}
	return Grave{}, false
}

// SweepDue reports whether the grave is to be swept unasked. The intervals double, so the sweeps are few.
func (g Grave) SweepDue(now time.Time) bool {
	return g.Swept.IsZero() || now.Sub(g.Swept) >= max(firstResweep, g.Swept.Sub(g.Since))
}

// Expired reports whether a sweep now is the last.
func (g Grave) Expired(now time.Time) bool { return now.Sub(g.Since) >= graveLife }

// Swept records a sweep, and forgets the grave after its last.
func (s *State) Swept(instant timeline.Time, now time.Time, last bool) {
	for i := range s.Graves {
		if s.Graves[i].Instant == instant {
			s.Graves[i].Swept = now
		}
	}
	s.Graves = slices.DeleteFunc(s.Graves, func(g Grave) bool { return last && g.Instant == instant })
}
