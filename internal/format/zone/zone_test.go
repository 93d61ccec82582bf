package zone

import (
	"math/rand/v2"
	"testing"
	"time"
)

func moment(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

// reading is what a clock shows, as a file's name gives it.
func reading(at time.Time) time.Time { return at.UTC().Add(offsetOf(at)) }

// commit gives the stamps of a JVM's write that begins at a moment, in that moment's zone.
func commit(at time.Time) []Stamp {
	done := at.Add(7 * time.Second)
	return []Stamp{{reading(at), at.Add(300 * time.Millisecond)}, {reading(done), done.Add(200 * time.Millisecond)}}
}

func TestTell(t *testing.T) {
	for _, c := range []struct {
		name    string
		commits []string
		known   string
		// now is in the offset that is wanted.
		now string
	}{
		{"ahead of UTC", []string{"2026-03-01T10:00:00+09:00"}, "", "2026-09-01T10:00:00+09:00"},
		{"behind UTC", []string{"2026-01-10T10:00:00-08:00"}, "", "2026-01-11T10:00:00-08:00"},
		{"three quarters of an hour", []string{"2026-03-01T10:00:00+05:45"}, "", "2026-03-02T10:00:00+05:45"},
		{"UTC has no summer", []string{"2026-01-10T10:00:00Z"}, "", "2026-07-01T10:00:00Z"},
		{"UTC has no winter", []string{"2026-07-10T10:00:00Z"}, "", "2026-12-01T10:00:00Z"},
		{"clocks may have gone back", []string{"2026-07-10T10:00:00-04:00"}, "", "2026-12-01T10:00:00-05:00"},
		{"also in the south", []string{"2026-01-10T10:00:00+11:00"}, "", "2026-07-01T10:00:00+10:00"},
		{"they are not taken to go forward", []string{"2026-01-10T10:00:00+01:00"}, "", "2026-07-01T10:00:00+01:00"},
		{"unless they did before", []string{"2025-07-10T10:00:00+02:00", "2026-01-10T10:00:00+01:00"}, "",
			"2026-07-01T10:00:00+02:00"},
		{"or the region was given", []string{"2026-01-10T10:00:00+01:00"}, "Europe/Berlin", "2026-07-01T10:00:00+02:00"},
		{"a zone that kept its offset", []string{"2026-01-10T10:00:00+02:00", "2026-07-10T10:00:00+02:00"}, "",
			"2026-12-01T10:00:00+02:00"},
		{"summer after ours", []string{"2026-07-01T10:00:00-05:00", "2026-07-01T12:00:00-04:00"}, "-05:00",
			"2026-07-01T13:00:00-04:00"},
		{"no winter after all", []string{"2026-11-09T10:00:00+01:00", "2026-11-09T12:00:00+02:00"}, "Europe/Berlin",
			"2026-11-09T13:00:00+02:00"},
		{"one writer ahead", []string{"2026-03-01T10:00:00Z", "2026-03-20T10:00:00+09:00"}, "", "2026-03-25T10:00:00Z"},
		{"a move ahead that lasts", []string{"2026-03-01T10:00:00Z", "2026-03-20T10:00:00+09:00",
			"2026-03-22T10:00:00+09:00"}, "", "2026-03-25T10:00:00+09:00"},
		{"a move back counts at once", []string{"2026-03-01T10:00:00+09:00", "2026-03-01T02:00:00Z"}, "Asia/Tokyo",
			"2026-03-01T02:01:00Z"},
		{"the hour that repeats", []string{"2026-10-30T10:00:00-04:00"}, "", "2026-11-01T00:30:00-05:00"},
	} {
		var stamps []Stamp
		for _, at := range c.commits {
			stamps = append(stamps, commit(moment(t, at))...)
		}
		zone, _ := Tell(stamps, Known{c.known, moment(t, "2025-01-01T00:00:00Z")}, time.Time{})
		if got := Clock(moment(t, c.now), zone).Format(time.RFC3339); got != c.now {
			t.Errorf("%s: it is %s in %s, want %s", c.name, got, zone, c.now)
		}
	}
}

func TestACopyShowsNoZone(t *testing.T) {
	began := moment(t, "2026-03-01T10:00:00+09:00")
	for after := time.Minute; after < 30*time.Hour; after += 7 * time.Second {
		stamps := commit(began)
		for i := range stamps {
			stamps[i].Stored = began.Add(after + time.Duration(i)*time.Millisecond)
		}
		if zone, known := Tell(stamps, Known{}, time.Time{}); known.Name != "" {
			t.Fatalf("a copy after %s shows %s", after, zone)
		}
		if zone, _ := Tell(stamps, Known{}, began); zone.String() != "+09:00" {
			t.Fatalf("a copy after %s shows %s, against its properties", after, zone)
		}
	}
}

// A zip file holds local times, so unpacking it in another zone shifts those of all files alike.
func TestShiftedFileTimesNeverPutUsAhead(t *testing.T) {
	began := moment(t, "2026-03-01T10:00:00Z")
	for _, shift := range []time.Duration{-9 * time.Hour, -2 * time.Hour, 8 * time.Hour} {
		for _, remembered := range []Known{{}, {"UTC", began}} {
			var stamps []Stamp
			for day := range 5 {
				stamps = append(stamps, commit(began.AddDate(0, 0, day))...)
			}
			for i := range stamps {
				stamps[i].Stored = stamps[i].Stored.Add(shift)
			}
			zone, known := Tell(stamps, remembered, began)
			if offsetOf(began.In(zone)) > 0 || (known.Name == "") != (shift < 0) {
				t.Errorf("shifted by %s after %v: the zone is %s, and %v is remembered", shift, remembered, zone, known)
			}
		}
	}
}

// A JVM in some region and hudictl write in turn for two years, with the old instants archived.
func TestOurTimeIsNeverAheadOfTheOtherWriterAndAtMostAnHourBehind(t *testing.T) {
	regions := []string{
		"UTC", "Europe/London", "Europe/Paris", "Europe/Helsinki", "Europe/Moscow", "Africa/Johannesburg", "Africa/Lagos",
		"America/Toronto",
		"America/Phoenix", "America/Los_Angeles", "America/Sao_Paulo", "America/Bogota", "Asia/Kolkata", "Asia/Tokyo",
		"Australia/Melbourne",
	}
	for seed := range uint64(10 * len(regions)) {
		random := rand.New(rand.NewPCG(seed, 0))
		region, err := Parse(regions[int(seed)%len(regions)])
		if err != nil {
			t.Fatal(err)
		}
		now := moment(t, "2026-01-01T00:00:00Z").AddDate(0, 0, random.IntN(365))
		stamps, known, theirs := commit(now.In(region)), Known{}, 1+random.IntN(9)
		for end := now.AddDate(2, 0, 0); now.Before(end); stamps = stamps[max(0, len(stamps)-20):] {
			now = now.Add(time.Minute + time.Duration(random.Int64N(int64(20*24*time.Hour)))>>random.IntN(12))
			if random.IntN(10) < theirs {
				stamps = append(stamps, commit(now.In(region))...)
				continue
			}
			var zone *time.Location
			zone, known = Tell(stamps, known, time.Time{})
			ours := Clock(now, zone)
			if behind := offsetOf(Clock(now, region)) - offsetOf(ours); behind < 0 || behind > time.Hour {
				t.Fatalf("seed %d: at %s in %s, we take the zone for %s", seed, now.In(region), region, zone)
			}
			named := reading(ours)
			for _, stamp := range stamps {
				if !named.After(stamp.Named) {
					named = stamp.Named.Add(time.Millisecond)
				}
			}
			stamps = append(stamps, Stamp{named, now})
		}
	}
}
