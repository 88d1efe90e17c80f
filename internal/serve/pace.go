package serve

import (
	"maps"
	"strings"
	"time"

	"deltasync/internal/schedule"
)

// grace is the time that a run has, beyond its schedule, before history counts as late.
const grace = time.Minute

// paces are the schedules that bring a job's runs about, by their text. Each gives
// its next time.
type paces map[string]func(after time.Time) time.Time

func (j *job) scheduleText() string {
	switch {
	case j.Every > 0:
		return "every " + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(j.Every.String())
	case j.Cron != "":
		return "cron " + j.Cron
	case j.followed():
		return "feed " + string(j.Changes.Feed)
	case len(j.Needs) == 0:
		return "after jobs that are not served"
	}
	return "after " + strings.Join(j.Needs, ", ")
}

// pacesOf counts on the needs having theirs.
func (j *job) pacesOf() paces {
	all, every := paces{}, j.Every
	if j.followed() {
		every = followLength
	}
	if every > 0 {
		all[j.scheduleText()] = func(after time.Time) time.Time { return after.Add(every) }
	} else if line, err := schedule.Parse(j.Cron); err == nil {
		// A schedule with no zone of its own takes that of the time it is given.
		all[j.scheduleText()] = func(after time.Time) time.Time { return line.Next(after.Local()) }
	} else {
		for _, need := range j.needs {
			maps.Copy(all, need.paces)
		}
	}
	return all
}

// next is zero for a job that nothing brings about.
func (p paces) next(after time.Time) (at time.Time) {
	for _, next := range p {
		at = earlier(at, next(after))
	}
	return at
}

// lateAt is when a second run should have begun since asOf. The first may still be at work.
func (p paces) lateAt(asOf time.Time) (at time.Time) {
	for _, next := range p {
		at = earlier(at, next(next(asOf)).Add(grace))
	}
	return at
}
