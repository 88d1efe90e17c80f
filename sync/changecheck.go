package sync

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/cursor"
	"deltasync/internal/reference"
	"deltasync/internal/schedule"
	"deltasync/internal/state"
	"deltasync/internal/table"
)

func (j Job) hasChanges() bool { return j.Changes.Cursor != "" || j.Changes.Feed != "" }

// carriesRows reports whether a feed gives whole rows, and not just keys to look at.
func (f Feed) carriesRows() bool { return f == LogicalFeed || f == CDCFeed }

func (c Changes) overlap() time.Duration {
	if c.Overlap == nil {
		return 5 * time.Minute
	}
	return *c.Overlap
}

func (j Job) checkChanges(m *mistakes) {
	switch c := j.Changes; {
	case c.Cursor != "" && c.Feed != "":
		m.add("changes: set one of cursor and feed")
	case c.Overlap != nil && c.Cursor == "":
		m.add("changes.overlap is for a cursor; set changes.cursor, or remove it")
	case c.overlap() < 0:
		m.add("changes.overlap cannot be negative")
	case c.Feed != "" && oneOf(m, "changes.feed", c.Feed, CDCFeed, ChangeTrackingFeed, LogicalFeed):
		j.checkFeedSettings(m)
	}
	s := j.Sweep
	if s.Every < 0 || s.Every > 0 && s.Cron != "" || s.Never && (s.Every > 0 || s.Cron != "") {
		m.add("sweep: give one of a positive duration, a cron line and never")
	}
	if _, err := schedule.Parse(s.Cron); s.Cron != "" && err != nil {
		m.add("sweep.cron %v", err)
	}
}

// checkFeedSettings names the settings that the job's feed cannot honour.
func (j Job) checkFeedSettings(m *mistakes) {
	refuse := func(setting, why string) {
		m.add("%s cannot go with feed: %s, %s; remove it, or use changes.cursor", setting, j.Changes.Feed, why)
	}
	if j.Source.Query != "" {
		refuse("source.query", "which follows a table")
	}
	if !j.Changes.Feed.carriesRows() {
		return
	}
	const noSQL = "whose rows do not pass through the source's SQL"
	if j.Source.Where != "" {
		refuse("source.where", noSQL)
	}
	if j.Destination.When != "" {
		refuse("destination.when", noSQL)
	}
	for _, setting := range slices.Sorted(maps.Keys(j.Destination.expressions())) {
		refuse(setting, noSQL)
	}
	for setting := range j.Destination.lookups() {
		if j.Mode == Versions {
			refuse(setting, "under mode: versions, since a row's former values would be looked up in today's reference")
		}
	}
	if j.Duplicates != "" && j.Duplicates != j.Mode.plainDuplicates() {
		refuse("duplicates: "+string(j.Duplicates), "which cannot tell a second row from a change of the first")
	}
}

// resolveChanges finds the job's cursor column or checks its feed.
func (s *session) resolveChanges(ctx context.Context, m *mistakes) error {
	s.cursor, s.feed, s.feedName = nil, nil, ""
	for _, column := range s.pairs.sourceKey() {
		if column.Equality == table.Incomparable && !reference.Virtual(column) && (s.job.Mode == Versions || s.job.hasChanges()) {
			m.add("destination.key: versions and changes ask the source for keys, and it cannot compare %s (%s); cast it with {sql: …}",
				cmp.Or(column.Name, column.SQL), column.Type.Native)
		}
	}
	untracked := false
	for i, to := range s.pairs.key {
		if from := s.pairs.from[i]; from.SQL != "" && s.job.Changes.Feed == ChangeTrackingFeed {
			kind := "sql"
			if reference.Virtual(from) {
				kind, untracked = "lookup", true
			}
			m.add("destination.map.%s.%s cannot be in the key with feed: change_tracking, which gives only the primary key", to.Name, kind)
		}
	}
	if name := s.job.Changes.Cursor; name != "" {
		column, found := s.sourceColumns().find("changes.cursor", name, m)
		if s.cursor = &column; found && !cursor.Suits(&column.Type) {
			m.add("changes.cursor: %s is %s; name an identity, timestamp or rowversion column", column.Name, column.Type.Native)
		}
	}
	var settings mistakes
	if s.job.checkChanges(&settings); s.job.Changes.Feed == "" || len(settings) > 0 || untracked || len(s.pairs.key) == 0 {
		return nil
	}
	// A destination that cannot be read says so later, with its grants.
	stored, err := s.store.Changes(ctx)
	if connector.ClassOf(err) == connector.Transient {
		return err
	}
	if s.job.Changes.Feed == LogicalFeed && stored.Feed != "" && stored.Home != "" && stored.Home != s.destinationDB.Address() {
		row := fmt.Sprintf("WHERE feed_name = '%s'", notInName.ReplaceAllString(stored.Feed, "_"))
		m.add("destination.url: the job's slot serves %s, and a copy must not take its changes. If this is a copy, run there: DELETE FROM %s %s; if the destination moved: UPDATE %[2]s SET feed_home = '' %[3]s",
			stored.Home, s.destination.Dialect().StateTable("deltasync_changes"), row)
	}
	columns := s.pairs.sourceKey()
	if s.job.Changes.Feed.carriesRows() {
		columns = s.pairs.from
	}
	return m.note("changes.feed", s.reachFeed(ctx, stored, columns))
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameFeed keeps the stored name, so that a destination that moves leaves no slot behind.
func (s *session) nameFeed(stored state.Changes) string {
	const longestWord, digits = 32, 12
	word := notInName.ReplaceAllString(strings.ToLower(s.store.Job()), "_")
	return cmp.Or(stored.Feed, "deltasync_"+strings.Trim(word[:min(len(word), longestWord)], "_")+"_"+
		digest(s.destinationDB.Address(), s.destination.Shape().Name, s.store.Job())[:digits])
}

func (s *session) reachFeed(ctx context.Context, stored state.Changes, columns []table.Column) (err error) {
	s.feedName = s.nameFeed(stored)
	source, ok := s.source.(connector.FeedSource)
	if !ok {
		return &connector.Error{Class: connector.Invalid, Err: errNoFeeds}
	}
	if set := s.references.set; set != nil && s.job.Changes.Feed.carriesRows() {
		source = set.Feeds(source)
	}
	request := connector.FeedRequest{Kind: string(s.job.Changes.Feed), Name: s.feedName, Columns: columns, Waiting: s.feedWaiting}
	if s.feedWaiting != nil {
		request.Purpose = connector.Follow
	}
	s.feed, err = source.Feed(ctx, request)
	return err
}

// origin covers what gives a stored position its meaning.
func (s *session) origin() string {
	if s.cursor != nil {
		return digest(s.sourceDigest(), s.source.Shape().ID, s.cursor.Name, s.cursor.Type.Native)
	}
	return digest(s.sourceDigest(), s.source.Shape().ID, string(s.job.Changes.Feed))
}
