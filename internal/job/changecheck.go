package job

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"deltasync/internal/schedule"
	"deltasync/internal/state"
)

func (j Job) HasChanges() bool { return j.Changes.Cursor != "" || j.Changes.Feed != "" }

// CarriesRows reports whether a feed gives whole rows, and not just keys to look at.
func (f Feed) CarriesRows() bool { return f == LogicalFeed || f == CDCFeed }

// Allowance is the Overlap, or its default.
func (c Changes) Allowance() time.Duration {
	if c.Overlap == nil {
		return 5 * time.Minute
	}
	return *c.Overlap
}

func (j Job) CheckChanges(m *Mistakes) {
	switch c := j.Changes; {
	case c.Cursor != "" && c.Feed != "":
		m.Add("changes: set one of cursor and feed")
	case c.Overlap != nil && c.Cursor == "":
		m.Add("changes.overlap is for a cursor; set changes.cursor, or remove it")
	case c.Allowance() < 0:
		m.Add("changes.overlap cannot be negative")
	case c.Feed != "" && OneOf(m, "changes.feed", c.Feed, CDCFeed, ChangeTrackingFeed, LogicalFeed):
		j.checkFeedSettings(m)
	}
	s := j.Sweep
	if s.Every < 0 || s.Every > 0 && s.Cron != "" || s.Never && (s.Every > 0 || s.Cron != "") {
		m.Add("sweep: give one of a positive duration, a cron line and never")
	}
	if _, err := schedule.Parse(s.Cron); s.Cron != "" && err != nil {
		m.Add("sweep.cron %v", err)
	}
}

// checkFeedSettings names the settings that the job's feed cannot honour.
func (j Job) checkFeedSettings(m *Mistakes) {
	refuse := func(setting, why string) {
		m.Add("%s cannot go with feed: %s, %s; remove it, or use changes.cursor", setting, j.Changes.Feed, why)
	}
	if j.Source.Query != "" {
		refuse("source.query", "which follows a table")
	}
	if !j.Changes.Feed.CarriesRows() {
		return
	}
	const noSQL = "whose rows do not pass through the source's SQL"
	if j.Source.Where != "" {
		refuse("source.where", noSQL)
	}
	if j.Destination.When != "" {
		refuse("destination.when", noSQL)
	}
	for _, setting := range slices.Sorted(maps.Keys(j.Destination.Expressions())) {
		refuse(setting, noSQL)
	}
	for setting := range j.Destination.Lookups() {
		if j.Mode.ComparesRows() {
			refuse(setting, "under mode: "+string(j.Mode)+", since a row's former values would be looked up in today's reference")
		}
	}
	if j.Duplicates != "" && j.Duplicates != j.Mode.PlainDuplicates() {
		refuse("duplicates: "+string(j.Duplicates), "which cannot tell a second row from a change of the first")
	}
}

// Due reports whether a sweep should follow the one whose as_of was last.
func (s Sweep) Due(last, now time.Time) bool {
	if s.Never {
		return false
	}
	if state.Ahead(last, now) {
		return true
	}
	if line, err := schedule.Parse(s.Cron); err == nil {
		next := line.Next(last.Local())
		return !next.IsZero() && !next.After(now)
	}
	// A nightly run that starts a moment earlier than the last is not a day early.
	every := cmp.Or(s.Every, 24*time.Hour)
	return now.Sub(last) >= every-every/100
}
