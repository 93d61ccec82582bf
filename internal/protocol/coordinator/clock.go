package coordinator

import (
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/timeline"
)

// Moment is when a decision is made.
type Moment struct {
	// Now is in the zone of the table's timeline.
	Now time.Time
	// Latest is the greatest time on the timeline.
	Latest timeline.Time
}

// maxLead is how far a table's times may be ahead of the clock: more than its writers' zones are likely to differ.
const maxLead = 24 * time.Hour

// TooLate reports whether a time is so far ahead of the clock that no later one would be issued.
func TooLate(at timeline.Time, now time.Time) bool {
	_, err := new(State).NextTime(Moment{Now: now, Latest: at})
	return err != nil
}

// NextTime issues a time above every time that has been issued or is on the timeline.
func (s *State) NextTime(at Moment) (timeline.Time, error) {
	next, floor := timeline.TimeOf(at.Now), max(at.Latest, s.LastTime)
	if floor > timeline.TimeOf(at.Now.Add(maxLead)) {
		return "", fault.Refused.New("future_instant",
			"the table has the time %s, more than a day ahead of this machine's clock (%s): "+
				"correct the clock, or remove that instant", floor, next)
	}
	if next <= floor {
		var err error
		if next, err = floor.Next(); err != nil {
			return "", fault.Damaged("the timeline", err)
		}
	}
	s.LastTime = next
	return next, nil
}
