package snapshot

import (
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/zone"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/coordinator"
	"github.com/hudictl/hudictl/timeline"
)

// CodeZoneUnknown is the code of the refusal to guess the zone of a table's instants.
const CodeZoneUnknown = "zone_unknown"

// CheckZone refuses a table whose instants are in a zone that cannot be told.
func (s *Snapshot) CheckZone() error {
	if s.Config.SaysUTC() || s.KnownZone.Name != "" {
		return nil
	}
	return fault.Refused.New(CodeZoneUnknown,
		"the table's instants are in its writers' time zone, and its files' times and properties do not settle which: "+
			"give the zone that its other writers run in, as in --timeline-zone UTC or --timeline-zone Asia/Tokyo")
}

// checkOneZone refuses a timeline that is ahead of the zone that was told. Our instant would be raised above it, and so
// hide what another engine changes next.
func (s *Snapshot) checkOneZone() error {
	const slack = zone.Season + 5*time.Minute
	at := s.Moment()
	if s.Config.SaysUTC() || s.Zone != nil || at.Latest <= timeline.TimeOf(at.Now.Add(slack)) ||
		coordinator.TooLate(at.Latest, at.Now) {
		return nil
	}
	return fault.Refused.New(CodeZoneUnknown,
		"the table's writers differ in time zone: the timeline has come to %s, and it is only %s in %s. If they have all "+
			"moved, give their zone with --timeline-zone. If not, wait until that time, or give --timeline-zone %s and let no "+
			"other engine write until then",
		at.Latest, timeline.TimeOf(at.Now), s.Config.Zone(), phrase.Word(s.Config.Zone().String()))
}

// checkNotMoved refuses a copy of a table that was made east of this machine, if only its properties tell a zone. Its
// writers may be here now, and our instant would be ahead of theirs.
func (s *Snapshot) checkNotMoved() error {
	now := s.Now()
	there, here := now.In(s.Config.Zone()), now.Local()
	onlySaved := s.State.Zone.Name == "" && s.KnownZone.Name != "" && s.KnownZone.At.Equal(s.Config.Saved())
	if !onlySaved || len(s.History.Active) == 0 ||
		timeline.TimeOf(there) <= max(timeline.TimeOf(here), timeline.TimeOf(now.UTC())) {
		return nil
	}
	const offset = "-07:00"
	return fault.Refused.New(CodeZoneUnknown,
		"the table was made in the time zone %s, this machine is in %s, and a copy has given its files new times: give "+
			"the zone that its other writers run in now, as in --timeline-zone %s or --timeline-zone %s",
		there.Format(offset), here.Format(offset), phrase.Word(there.Format(offset)), phrase.Word(here.Format(offset)))
}

// InZone returns a moment in the zone of the table's instants.
func (s *Snapshot) InZone(moment time.Time) (time.Time, error) {
	return moment.In(s.Config.Zone()), s.CheckZone()
}

// tellZone sets the zone of a table that does not say UTC, from a listing of its timeline.
func (s *Snapshot) tellZone(listed *history.History) {
	if s.Config.SaysUTC() {
		return
	}
	if given := s.Zone; given != nil {
		s.Config, s.KnownZone = s.Config.InZone(given), zone.Known{Name: given.String(), At: s.Now().UTC()}
		return
	}
	told, known := zone.Tell(stampsOf(listed), s.State.Zone, s.Config.Saved())
	s.Config, s.KnownZone = s.Config.InZone(told), known
}

func stampsOf(listed *history.History) (stamps []zone.Stamp) {
	add := func(at timeline.Time, state timeline.Instant) {
		named, err := at.In(time.UTC)
		if file, found := listed.File(state); found && err == nil {
			stamps = append(stamps, zone.Stamp{Named: named, Stored: file.ModTime})
		}
	}
	for _, instant := range listed.Active {
		add(instant.Time, instant.Earlier(timeline.Requested))
		if !instant.Pending() && !instant.Unstamped {
			add(instant.Completed, instant)
		}
	}
	return stamps
}
