package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

const (
	// pollPause is how long a feed that has caught up leaves the server alone.
	pollPause = 200 * time.Millisecond
	// pageMemory is how much of what a feed has read stays in memory; the rest goes to disk.
	pageMemory = 16 << 20
)

func (src *source) Feed(ctx context.Context, request connector.FeedRequest) (connector.Feed, error) {
	if request.Kind != connector.CDC && request.Kind != connector.ChangeTracking {
		return nil, invalidf("SQL Server has no feed: %s; use %s or %s", request.Kind, connector.CDC, connector.ChangeTracking)
	}
	if src.tableID == 0 {
		return nil, invalidf("feed: %s follows a table, not a view, a synonym or a query; name the table itself in source.table", request.Kind)
	}
	for _, c := range request.Columns {
		if c.SQL != "" {
			return nil, invalidf("feed: %s cannot give the expression %s; name a column of the table", request.Kind, oneLine(c.SQL))
		}
	}
	if request.Kind == connector.CDC {
		return src.captureFeed(ctx, request.Columns, request.Times)
	}
	return src.trackingFeed(ctx, request.Columns)
}

// checkName fails with ErrReshaped if another table has taken the source's name.
// The feed stays with the old table, and would fall silent.
func (src *source) checkName(ctx context.Context, s *session) error {
	same, err := src.object.keepsItsName(ctx, s)
	if err == nil && !same {
		return fmt.Errorf("%s was replaced: %w", src.shape.Name, connector.ErrReshaped)
	}
	return err
}

// readChanges fills a page. A feed takes up a column's new type, where a sweep stops.
func (p *polled) readChanges(ctx context.Context, s *session, st statement, columns []table.Column) error {
	err := s.read(ctx, st, columns, p.page.Append)
	if errors.Is(err, connector.ErrChanged) {
		return connector.ErrReshaped
	}
	return err
}

// checkShape fails with ErrReshaped if the table's columns are not the source's.
func (src *source) checkShape(ctx context.Context, s *session) error {
	if err := src.checkName(ctx, s); err != nil {
		return err
	}
	now := &object{id: src.tableID, shape: table.Shape{Name: src.shape.Name}}
	if err := src.db.readColumns(ctx, s, now); err != nil {
		return err
	}
	if !slices.EqualFunc(now.shape.Columns, src.shape.Columns, func(a, b table.Column) bool {
		return a.Name == b.Name && a.Type.Native == b.Type.Native
	}) {
		return fmt.Errorf("%s: %w", src.shape.Name, connector.ErrReshaped)
	}
	return nil
}

// grantsFor returns the statements that give this login what it lacks of needs.
func (db *database) grantsFor(ctx context.Context, s *session, needs ...need) (grants []string, err error) {
	if db.user == "dbo" {
		return nil, nil // who has every right, and can be granted none
	}
	for _, n := range needs {
		lacking, err := s.lacking(ctx, n)
		if err != nil {
			return nil, err
		}
		if len(lacking.rights) > 0 {
			grants = append(grants, lacking.grant(db.user))
		}
	}
	return grants, nil
}

// askDBA is the error for a problem that these statements solve.
func (db *database) askDBA(problem string, statements ...string) error {
	return invalidf("%s; have a DBA run this in database %s: %s;", problem, db.name, strings.Join(statements, "; "))
}

// keptForATime is for a feed whose changes the server keeps for a fixed time,
// whoever has read them. The log waits for the capture job, never for a reader.
type keptForATime struct{}

func (keptForATime) Held(context.Context) (int64, string, error) { return 0, "", nil }

// polled is the common part of the streams, which ask the server for a page of
// rows at a time and hold no session in between.
type polled struct {
	// at is the position of the last change given, and reached is where the page ends.
	at, reached connector.Position
	page        *table.Buffer
	// next is the first of the page's rows that is yet to be given.
	next   int
	due    time.Time
	change connector.Change
}

func (*polled) Confirm(connector.Position) {}

// Settle has nothing to wait for: both feeds give only what has committed.
func (*polled) Settle(context.Context) error { return nil }

func (p *polled) Close() { p.page.Close() }

// clear forgets the page.
func (p *polled) clear() {
	p.page.Close()
	p.next, p.reached = 0, p.at
}

// awaitPoll waits a moment at most, and reports whether it is time to poll.
func (p *polled) awaitPoll(ctx context.Context) (bool, error) {
	const longest = 50 * time.Millisecond
	left := time.Until(p.due)
	return left <= longest, pause(ctx, min(left, longest))
}

func (p *polled) give(change connector.Change) *connector.Change {
	p.at, p.change = change.Position, change
	return &p.change
}

func (p *polled) mark(at connector.Position) *connector.Change {
	return p.give(connector.Change{Kind: connector.Mark, Position: at})
}

func pause(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func gap(format string, args ...any) error {
	return fmt.Errorf("%w: %s", connector.ErrGap, fmt.Sprintf(format, args...))
}
