// Package schedule reads cron lines, and says when they fall due.
package schedule

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // for CRON_TZ= on Windows and in bare containers

	"github.com/robfig/cron/v3"
)

// Cron is a parsed line. With no zone of its own, it takes that of the time it is given.
type Cron interface {
	// Next is the first time due after the given one, or zero if there is none.
	Next(after time.Time) time.Time
}

// Parse reads a crontab line, which may start with CRON_TZ=. Its error lacks a subject.
func Parse(text string) (Cron, error) {
	fields := strings.Fields(text)
	// The library panics on a zone with nothing after it.
	if len(fields) > 1 || !strings.Contains(text, "TZ=") {
		if parsed, err := cron.ParseStandard(strings.Join(fields, " ")); err == nil {
			if parsed.Next(time.Now()).IsZero() {
				return nil, errors.New("names a day that never comes; check its day of the month against its month")
			}
			const everyHour = 1<<24 - 1
			if spec, ok := parsed.(*cron.SpecSchedule); ok && spec.Hour&everyHour != everyHour {
				return timesOfDay{*spec}, nil
			}
			return parsed, nil
		}
	}
	if len(fields) > 0 {
		if _, zone, ok := strings.Cut(fields[0], "TZ="); ok {
			if _, err := time.LoadLocation(zone); err != nil {
				return nil, errors.New("has an unknown time zone; write one such as CRON_TZ=Europe/Berlin or CRON_TZ=UTC")
			}
		}
	}
	return nil, errors.New("must be minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-6 or sun-sat), " +
		`such as "30 2 * * mon-fri", or a word such as "@daily"`)
}

// timesOfDay is a line that names its hours. Each of its times falls due once,
// also on a day when the clocks skip or repeat it.
type timesOfDay struct{ spec cron.SpecSchedule }

func (s timesOfDay) Next(after time.Time) time.Time {
	zone := s.spec.Location
	if zone == time.Local {
		zone = after.Location()
	}
	// Readings of the clock are held as times in UTC, which skips and repeats none.
	s.spec.Location = time.UTC
	for reading := s.spec.Next(readingAt(after.In(zone))); !reading.IsZero(); reading = s.spec.Next(reading) {
		if due := firstAt(reading, zone); due.After(after) {
			return due.In(after.Location())
		}
	}
	return time.Time{}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

func readingAt(t time.Time) time.Time { return t.UTC().Add(offsetAt(t)) }

// firstAt is when the clocks of zone first reach or pass a reading.
func firstAt(reading time.Time, zone *time.Location) time.Time {
	// Near a change of the clocks, this may lie on either side of it.
	t := time.Date(reading.Year(), reading.Month(), reading.Day(), reading.Hour(), reading.Minute(), 0, 0, zone)
	start, end := t.ZoneBounds()
	switch shown := readingAt(t); {
	case shown.After(reading):
		return start
	case shown.Before(reading):
		return end
	}
	if earlier := reading.Add(-offsetAt(start.Add(-time.Second))); earlier.Before(start) {
		return earlier
	}
	return t
}
