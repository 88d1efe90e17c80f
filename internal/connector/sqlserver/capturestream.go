package sqlserver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// captureStream reads a change table.
type captureStream struct {
	polled
	feed     *captureFeed
	instance *instance
	life     stallDetector
	// committed has the times of the page's transactions, if the feed was asked for them.
	committed map[lsn]time.Time
}

func (f *captureFeed) Open(ctx context.Context, after connector.Position) (connector.Stream, error) {
	c := &captureStream{feed: f}
	err := f.src.db.pool.with(ctx, false, func(s *session) (err error) {
		if c.instance, err = f.findInstance(ctx, s); err != nil {
			return err
		}
		c.polled = polled{at: after, reached: after, page: table.NewBuffer(len(c.instance.result()), pageMemory)}
		_, err = c.checkRange(ctx, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *captureStream) drained() bool { return c.next >= min(c.page.Len(), c.feed.pageRows) }

func (c *captureStream) Next(ctx context.Context) (*connector.Change, error) {
	if c.drained() && !c.at.Before(c.reached) {
		due, err := c.awaitPoll(ctx)
		if due && err == nil {
			err = c.feed.src.db.pool.with(ctx, false, func(s *session) error { return c.poll(ctx, s) })
		}
		if err != nil {
			c.clear()
			return nil, err
		}
	}
	if c.drained() {
		return c.mark(later(c.at, c.reached)), nil
	}
	first, err := c.page.At(c.next)
	if err != nil {
		return nil, err
	}
	if at := placeOf(c.at); at.inside() && at.commit != entry(first).place().commit {
		return c.mark(at.commit.end()), nil
	}
	return c.assemble(entry(first.Clone()))
}

// assemble makes one change of the next entry and those that continue it.
func (c *captureStream) assemble(first entry) (*connector.Change, error) {
	last := first
	for c.next++; c.next < c.page.Len(); c.next++ {
		row, err := c.page.At(c.next)
		if err != nil {
			return nil, err
		}
		if !entry(row).continues(last) {
			break
		}
		last = entry(row.Clone())
	}
	change := connector.Change{Kind: connector.Update, Position: last.place().position(), Old: first.values(), New: last.values()}
	change.Committed = c.committed[last.place().commit]
	switch from, to := first.operation(), last.operation(); {
	case from == rowAfterUpdate || to == rowBeforeUpdate:
		return nil, gap("%s has only half of the update at %s", c.instance.changeTable(), last.place())
	case to == rowDeleted:
		change.Kind, change.New = connector.Delete, nil
	case from == rowInserted:
		change.Kind, change.Old = connector.Insert, nil
	case from == rowBeforeUpdate:
		// The server leaves the large values that did not change out of a before-image.
		for i, ordinal := range c.instance.ordinals {
			if change.Old[i].IsNull() && !last.changed(ordinal) {
				change.Old[i] = change.New[i]
			}
		}
	}
	for _, image := range []table.Row{change.Old, change.New} {
		for i, v := range image {
			// A row that is older than such a column does not store its default, so the log lacks it.
			if column := c.instance.columns[i]; v.IsNull() && column.NotNull && column.HasDefault {
				return nil, gap("%s has NULL for column %s, which was added with NOT NULL DEFAULT; ALTER TABLE %s REBUILD stores its values",
					c.instance.changeTable(), column.Name, c.feed.src.shape.Name)
			}
		}
	}
	return c.give(change), nil
}

// poll reads the next page.
func (c *captureStream) poll(ctx context.Context, s *session) error {
	// A change has an entry for each operation at most.
	const lookAhead, invalidObject = rowAfterUpdate - 1, 208
	c.clear()
	high, err := c.checkRange(ctx, s)
	if err != nil {
		return err
	}
	src, after := c.feed.src, placeOf(c.at)
	if !c.at.Before(high.end()) {
		c.due = time.Now().Add(pollPause)
		return nil
	}
	in := c.instance
	err = c.readChanges(ctx, s, in.page(relation{rawText: src.relation.rawText}, after, high, c.feed.pageRows+lookAhead), in.result())
	if hasNumber(err, invalidObject) {
		return transient(err) // the instance was dropped just now, and there may be another
	}
	if err == nil && c.page.Len() > 0 {
		err = src.checkShape(ctx, s)
	}
	if err == nil && c.page.Len() > 0 && c.feed.times {
		err = c.readTimes(ctx, s)
	}
	if err == nil {
		// The cleanup raises the low endpoint before it deletes, perhaps under the read.
		err = c.checkRetained(ctx, s)
	}
	switch {
	case err != nil || c.page.Len() > c.feed.pageRows:
	case after.inside():
		c.reached = after.commit.end()
	default:
		c.reached, c.due = high.end(), time.Now().Add(pollPause)
	}
	return err
}

// checkRange returns the last captured commit, if the stream's position is
// within what an instance has.
func (c *captureStream) checkRange(ctx context.Context, s *session) (lsn, error) {
	// Nobody is waiting here, so a slow polling interval gets more time.
	const morePatient = 5
	if err := c.feed.src.checkName(ctx, s); err != nil {
		return lsn{}, err
	}
	now, err := c.feed.src.db.captureProgress(ctx, s)
	if err != nil {
		return lsn{}, err
	}
	low, exists, err := c.instance.oldest(ctx, s)
	if err == nil && !exists {
		low, err = c.moveOn(ctx, s)
	}
	switch {
	case err != nil:
	case low == lsn{} || c.at.Before(low.start()):
		err = c.discarded(low)
	case later(now.captured.end(), low.start()).Before(c.at):
		err = gap("%s is beyond the last captured commit, %s, as after a restore", placeOf(c.at), now.captured)
	default:
		err = cmp.Or(c.checkHistory(ctx, s, low), c.life.check(now, morePatient*c.feed.patience))
	}
	return now.captured, err
}

// checkHistory notices a restored database that has since passed the position:
// its log has other commits, and none at that LSN.
func (c *captureStream) checkHistory(ctx context.Context, s *session, low lsn) error {
	if c.at == low.start() {
		return nil
	}
	commit := placeOf(c.at).commit
	rows, err := s.list(ctx, sqlText("SELECT 1 FROM cdc.lsn_time_mapping WHERE start_lsn = CAST(@ds1 AS binary(10))", commit[:]))
	if err == nil && len(rows) == 0 {
		return gap("the database has no commit at %s, as after a restore", commit)
	}
	return err
}

// moveOn changes to the table's other instance, and returns its low endpoint.
func (c *captureStream) moveOn(ctx context.Context, s *session) (lsn, error) {
	if err := c.feed.src.checkShape(ctx, s); err != nil {
		return lsn{}, err
	}
	other, err := c.feed.findInstance(ctx, s)
	if err != nil {
		return lsn{}, err
	}
	c.instance = other
	low, _, err := other.oldest(ctx, s)
	return low, err
}

func (c *captureStream) checkRetained(ctx context.Context, s *session) error {
	low, exists, err := c.instance.oldest(ctx, s)
	switch {
	case err != nil:
		return err
	case !exists:
		return transient(fmt.Errorf("capture instance %s was dropped during a read", c.instance.name))
	case c.at.Before(low.start()):
		return c.discarded(low)
	}
	return nil
}

func (c *captureStream) discarded(low lsn) error {
	return gap("capture instance %s has changes only from %s on, and those after %s are needed", c.instance.name, low, placeOf(c.at))
}
