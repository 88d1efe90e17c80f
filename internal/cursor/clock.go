package cursor

import (
	"sync"
	"time"
	_ "time/tzdata" // a machine may have no zones of its own

	"deltasync/internal/table"
)

// clock returns the earliest time that a row which is written now may be given, and
// whether the point lies so far ahead that it is no time at which a row was written.
func (p point) clock(seen Sighting) (now point, future bool) {
	at, ahead := seen.At.UTC(), time.Minute
	if p.at.Kind != table.Instant {
		// A time with no zone may be in UTC or in the source's zone, unless the job says.
		_, offset := seen.At.Zone()
		if !seen.ZoneKnown {
			offset = min(offset, 0)
		}
		at, ahead = at.Add(time.Duration(offset)*time.Second), 15*time.Hour
	}
	future = !p.at.Finite() || p.at.Int > seen.At.Add(ahead).Unix()
	p.at = table.TimeValue(p.at.Kind, at.Truncate(p.step()))
	return p, future
}

// summerZones has one zone for each wall time at which clocks are put back.
var summerZones = sync.OnceValue(func() (zones []*time.Location) {
	for _, name := range []string{
		"Africa/Cairo", "Africa/Casablanca", "America/Havana", "America/New_York", "America/Nuuk", "America/Santiago", "Antarctica/Troll",
		"Asia/Beirut", "Asia/Gaza", "Asia/Jerusalem", "Atlantic/Azores", "Australia/Lord_Howe", "Australia/Sydney",
		"Europe/Athens", "Europe/Berlin", "Europe/London", "Pacific/Auckland", "Pacific/Chatham", "Pacific/Easter",
	} {
		if zone, err := time.LoadLocation(name); err == nil {
			zones = append(zones, zone)
		}
	}
	return zones
})

// repeat returns how far clocks are put back, if some zone shows this time twice.
func (p point) repeat() (by time.Duration) {
	if p.at.Kind != table.Timestamp {
		return 0
	}
	wall := p.at.Time()
	for _, zone := range summerZones() {
		dayBefore := wall.Add(-24 * time.Hour).In(zone)
		_, change := dayBefore.ZoneBounds()
		_, before := dayBefore.Zone()
		_, after := change.In(zone).Zone()
		if since := wall.Unix() - change.Unix(); !change.IsZero() && int64(after) <= since && since < int64(before) {
			by = max(by, time.Duration(before-after)*time.Second)
		}
	}
	return by
}
