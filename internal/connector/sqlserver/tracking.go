package sqlserver

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// trackingFeed is Change Tracking, which knows which keys have changed since a
// version, but neither how nor how often.
type trackingFeed struct {
	keptForATime
	src *source
	key []table.Column
	trackingSQL
}

// trackingSQL is all that a trackingFeed asks of the server.
type trackingSQL struct {
	// enabled counts the database's and the table's entries in the catalog.
	enabled string
	// versions selects the fields of trackedVersions.
	versions string
	// changes is the FROM item of the keys that changed since the first parameter.
	changes string
}

// recoveryFork changes when a database is restored.
const recoveryFork = "(SELECT CHECKSUM(recovery_fork_guid) FROM sys.database_recovery_status WHERE database_id = DB_ID())"

// trackingSQLOf is a variable so that tests can put plain tables in its place.
var trackingSQLOf = func(src *source) (trackingSQL, error) {
	if src.db.babelfish {
		return trackingSQL{}, invalidf("Babelfish has no Change Tracking; use changes.cursor")
	}
	entry := fmt.Sprintf("FROM sys.change_tracking_tables WHERE object_id = %d", src.tableID)
	fork := recoveryFork
	if src.db.azure {
		fork = "0"
	}
	return trackingSQL{
		enabled:  "SELECT (SELECT COUNT(*) FROM sys.change_tracking_databases WHERE database_id = DB_ID()), (SELECT COUNT(*) " + entry + ")",
		versions: fmt.Sprintf("SELECT CHANGE_TRACKING_CURRENT_VERSION(), CHANGE_TRACKING_MIN_VALID_VERSION(%d), (SELECT begin_version %s), %s", src.tableID, entry, fork),
		changes:  fmt.Sprintf("CHANGETABLE(CHANGES %s, %s) AS tracked", src.shape.Name, placeholder(1)),
	}, nil
}

func (src *source) trackingFeed(ctx context.Context, key []table.Column) (connector.Feed, error) {
	at := slices.IndexFunc(src.shape.Indexes, func(x table.Index) bool { return x.Primary })
	if at < 0 {
		return nil, invalidf("feed: change_tracking needs a primary key, and %s has none; add one, or use feed: cdc", src.shape.Name)
	}
	primary := src.shape.Indexes[at].Columns
	for _, c := range key {
		if !slices.Contains(primary, c.Name) {
			return nil, invalidf("feed: change_tracking gives only the primary key of %s (%s), and column %s is not in it; use that as the key, or use feed: cdc",
				src.shape.Name, strings.Join(primary, ", "), c.Name)
		}
	}
	sql, err := trackingSQLOf(src)
	if err != nil {
		return nil, err
	}
	f := &trackingFeed{src: src, key: key, trackingSQL: sql}
	if err := src.db.pool.with(ctx, false, func(s *session) error { return f.checkEnabled(ctx, s) }); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *trackingFeed) checkEnabled(ctx context.Context, s *session) error {
	row, err := s.one(ctx, sqlText(f.enabled))
	if err != nil {
		return err
	}
	grants, err := f.src.db.grantsFor(ctx, s, need{"OBJECT", f.src.shape.Name, []string{"SELECT", "VIEW CHANGE TRACKING"}})
	if err != nil {
		return err
	}
	return f.remedy(row[0].Int > 0, row[1].Int > 0, grants)
}

// remedy returns the error for whatever is missing, if anything is.
func (f *trackingFeed) remedy(onDatabase, onTable bool, grants []string) error {
	db, name := f.src.db, f.src.shape.Name
	switch {
	case onTable && len(grants) == 0:
		return nil
	case onTable:
		return db.askDBA(db.user+" may not read the changes of "+name, grants...)
	}
	var statements []string
	if !onDatabase {
		statements = []string{"ALTER DATABASE " + quote(db.name) + " SET CHANGE_TRACKING = ON (CHANGE_RETENTION = 3 DAYS, AUTO_CLEANUP = ON)"}
	}
	statements = append(statements, "ALTER TABLE "+name+" ENABLE CHANGE_TRACKING")
	return db.askDBA("Change Tracking is not enabled for "+name, append(statements, grants...)...)
}

// trackedPlace is a position in Change Tracking. This layout is stored.
type trackedPlace struct {
	version int64
	// touches counts the keys given since that version. It only keeps positions
	// rising: a stream starts again from the version.
	touches int64
	// began is the version at which the table's tracking last began. It shows a
	// truncation, or a pause in tracking, even if no version has been used since.
	// Its bits from forkShift up tell the database's recovery fork, and are 0 if that is unknown.
	began int64
}

const (
	forkShift = 40
	beganMask = 1<<forkShift - 1
	forkMask  = 1<<(63-forkShift) - 1
)

func trackedAt(p connector.Position) trackedPlace {
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(p[8*i:])) }
	return trackedPlace{field(0), field(1), field(2)}
}

func (t trackedPlace) position() (p connector.Position) {
	for i, field := range []int64{t.version, t.touches, t.began} {
		binary.BigEndian.PutUint64(p[8*i:], uint64(field))
	}
	return p
}

func (*trackingFeed) Show(p connector.Position) string {
	return strconv.FormatInt(trackedAt(p).version, 10)
}

// trackedVersions is the versions since which changes can be asked for.
type trackedVersions struct{ current, oldest, began int64 }

func (v trackedVersions) end() connector.Position {
	return trackedPlace{version: max(v.current, v.oldest), began: v.began}.position()
}

// check fails with ErrGap unless every change after a position can be had.
func (v trackedVersions) check(name string, after connector.Position) error {
	switch at := trackedAt(after); {
	case at.began&beganMask != v.began&beganMask:
		return gap("the tracking of %s began again at version %d, as after TRUNCATE TABLE", name, v.began&beganMask)
	case at.began>>forkShift != 0 && at.began != v.began:
		return gap("the database was restored after version %d", at.version)
	case at.version < v.oldest:
		return gap("%s has changes only since version %d, and those since %d are needed", name, v.oldest, at.version)
	case v.end().Before(after):
		return gap("the position in version %d is beyond the database's version %d, as after a restore", at.version, v.current)
	}
	return nil
}

func (f *trackingFeed) validVersions(ctx context.Context, s *session) (trackedVersions, error) {
	if err := f.src.checkName(ctx, s); err != nil {
		return trackedVersions{}, err
	}
	row, err := s.one(ctx, sqlText(f.versions))
	if err != nil {
		return trackedVersions{}, err
	}
	if !row[0].IsNull() && !row[1].IsNull() {
		return trackedVersions{row[0].Int, row[1].Int, row[2].Int&beganMask | row[3].Int&forkMask<<forkShift}, nil
	}
	if err = f.src.checkShape(ctx, s); err == nil {
		err = f.checkEnabled(ctx, s)
	}
	if err == nil {
		err = transient(fmt.Errorf("%s has no Change Tracking version just now", f.src.shape.Name))
	}
	return trackedVersions{}, err
}

func (f *trackingFeed) Start(ctx context.Context) (connector.Position, error) { return f.End(ctx) }

// End needs no wait, since a change is tracked by its own transaction.
func (f *trackingFeed) End(ctx context.Context) (end connector.Position, err error) {
	err = f.src.reading(ctx, func(s *session) error {
		versions, err := f.validVersions(ctx, s)
		end = versions.end()
		return err
	})
	return end, err
}

func (f *trackingFeed) changedSince(version int64) statement {
	r := relation{from: f.changes, args: []driver.Value{version}, rawText: f.src.relation.rawText}
	// The version decides between a few rows and all of them.
	r.option = " OPTION (RECOMPILE)"
	return r.selecting(f.key)
}

// trackingStream takes all changed keys in one read, because the server works
// out the whole list for any part of it.
type trackingStream struct {
	polled
	feed *trackingFeed
}

func (f *trackingFeed) Open(ctx context.Context, after connector.Position) (connector.Stream, error) {
	t := &trackingStream{polled{at: after, reached: after, page: table.NewBuffer(len(f.key), pageMemory)}, f}
	err := f.src.reading(ctx, func(s *session) error {
		_, err := t.checkRange(ctx, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (t *trackingStream) Next(ctx context.Context) (*connector.Change, error) {
	if t.at == t.reached {
		due, err := t.awaitPoll(ctx)
		if due && err == nil {
			err = t.feed.src.reading(ctx, func(s *session) error { return t.poll(ctx, s) })
		}
		if err != nil {
			t.clear()
			return nil, err
		}
	}
	if t.next == t.page.Len() {
		return t.mark(t.reached), nil
	}
	key, err := t.page.At(t.next)
	if err != nil {
		return nil, err
	}
	at := trackedAt(t.at)
	t.next, at.touches = t.next+1, at.touches+1
	return t.give(connector.Change{Kind: connector.Touch, Position: at.position(), New: key}), nil
}

// poll takes the version before the keys, so a key that changes in between
// comes twice rather than never.
func (t *trackingStream) poll(ctx context.Context, s *session) error {
	t.clear()
	t.due = time.Now().Add(pollPause)
	end, err := t.checkRange(ctx, s)
	if err != nil {
		return err
	}
	if trackedAt(end).version == trackedAt(t.at).version {
		t.reached = end
		return nil
	}
	if err := t.readChanges(ctx, s, t.feed.changedSince(trackedAt(t.at).version), t.feed.key); err != nil {
		return err
	}
	if t.page.Len() > 0 {
		if err := t.feed.src.checkShape(ctx, s); err != nil {
			return err
		}
	}
	t.reached = end
	// The cleanup may have run under the read.
	_, err = t.checkRange(ctx, s)
	return err
}

// checkRange returns the feed's end, if the stream's position is still valid.
func (t *trackingStream) checkRange(ctx context.Context, s *session) (end connector.Position, err error) {
	versions, err := t.feed.validVersions(ctx, s)
	if err != nil {
		return end, err
	}
	return versions.end(), versions.check(t.feed.src.shape.Name, t.at)
}
