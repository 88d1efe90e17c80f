package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/cursor"
	"deltasync/internal/job"
	"deltasync/internal/pause"
	"deltasync/internal/reference"
	"deltasync/internal/state"
	"deltasync/internal/table"
)

// ErrNoFeeds is the error for a feed of a source that has none.
var ErrNoFeeds = errors.New("this source has no change feeds; use changes.cursor")

// resolveChanges finds the job's cursor column or checks its feed.
func (j *Job) resolveChanges(ctx context.Context, m *job.Mistakes) error {
	for _, column := range j.Pairs.SourceKey() {
		if column.Equality == table.Incomparable && !reference.Virtual(column) && (j.Settings.Mode.ComparesRows() || j.Settings.HasChanges()) {
			m.Add("destination.key: versions and changes ask the source for keys, and it cannot compare %s (%s); cast it with {sql: …}",
				cmp.Or(column.Name, column.SQL), column.Type.Native)
		}
	}
	untracked := false
	for i, to := range j.Pairs.Key {
		if from := j.Pairs.From[i]; from.SQL != "" && j.Settings.Changes.Feed == job.ChangeTrackingFeed {
			kind := "sql"
			if reference.Virtual(from) {
				kind, untracked = "lookup", true
			}
			m.Add("destination.map.%s.%s cannot be in the key with feed: change_tracking, which gives only the primary key", to.Name, kind)
		}
	}
	if name := j.Settings.Changes.Cursor; name != "" {
		column, found := j.catalogs().SourceColumns().Find("changes.cursor", name, m)
		if j.Cursor = &column; found && !cursor.Suits(&column.Type) {
			m.Add("changes.cursor: %s is %s; name an identity, timestamp or rowversion column", column.Name, column.Type.Native)
		}
	}
	var settings job.Mistakes
	if j.Settings.CheckChanges(&settings); j.Settings.Changes.Feed == "" || len(settings) > 0 || untracked || len(j.Pairs.Key) == 0 {
		return nil
	}
	// A destination that cannot be read says so later, with its grants.
	stored, err := j.Store.Changes(ctx)
	if connector.ClassOf(err) == connector.Transient {
		return err
	}
	if j.Settings.Changes.Feed == job.LogicalFeed && stored.Feed != "" && stored.Home != "" && stored.Home != j.DestinationDB.Address() {
		row := fmt.Sprintf("WHERE feed_name = '%s'", notInName.ReplaceAllString(stored.Feed, "_"))
		m.Add("destination.url: the job's slot serves %s, and a copy must not take its changes. If this is a copy, run there: DELETE FROM %s %s; if the destination moved: UPDATE %[2]s SET feed_home = '' %[3]s",
			stored.Home, j.Destination.Dialect().StateTable("deltasync_changes"), row)
	}
	columns := j.Pairs.SourceKey()
	if j.Settings.Changes.Feed.CarriesRows() {
		columns = j.Pairs.From
	}
	return m.Note("changes.feed", j.reachFeed(ctx, stored, columns))
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NameFeed keeps the stored name, so that a destination that moves leaves no slot behind.
func (j *Job) NameFeed(stored state.Changes) string {
	const longestWord, digits = 32, 12
	word := notInName.ReplaceAllString(strings.ToLower(j.Store.Job()), "_")
	return cmp.Or(stored.Feed, "deltasync_"+strings.Trim(word[:min(len(word), longestWord)], "_")+"_"+
		state.Digest(j.DestinationDB.Address(), j.Destination.Shape().Name, j.Store.Job())[:digits])
}

func (j *Job) reachFeed(ctx context.Context, stored state.Changes, columns []table.Column) (err error) {
	j.FeedName = j.NameFeed(stored)
	source, ok := j.Source.(connector.FeedSource)
	if !ok {
		return &connector.Error{Class: connector.Invalid, Err: ErrNoFeeds}
	}
	if set := j.Pairs.References; set != nil && j.Settings.Changes.Feed.CarriesRows() {
		source = set.Feeds(source)
	}
	request := connector.FeedRequest{Kind: string(j.Settings.Changes.Feed), Name: j.FeedName, Columns: columns, Times: j.Pairs.Timed}
	if j.session.purpose == ToWrite {
		request.Purpose, request.Waiting = connector.Follow, j.feedWaits(ctx)
	}
	j.Feed, err = source.Feed(ctx, request)
	return err
}

// Origin covers what gives a stored position its meaning.
func (j *Job) Origin() string {
	if j.Cursor != nil {
		return state.Digest(j.SourceDigest(), j.Source.Shape().ID, j.Cursor.Name, j.Cursor.Type.Native)
	}
	return state.Digest(j.SourceDigest(), j.Source.Shape().ID, string(j.Settings.Changes.Feed))
}

// feedWaits returns what a run does while its feed waits for another transaction.
func (j *Job) feedWaits(ctx context.Context) func(holder string) error {
	var last string
	return func(holder string) error {
		if holder != last {
			last = holder
			j.Log.WarnContext(ctx, "the feed must wait until a transaction on the source ends", "held_by", holder)
		}
		if pause.Due(ctx) {
			return pause.Err
		}
		return nil
	}
}
