package reference

import (
	"context"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// Feeds returns source with the looked-up columns filled in the rows of its feeds.
// A feed runs for as long as it is followed, so they never come from a cache.
func (s *Set) Feeds(source connector.FeedSource) connector.FeedSource { return feedSource{s, source} }

type feedSource struct {
	set    *Set
	source connector.FeedSource
}

func (s feedSource) Feed(ctx context.Context, request connector.FeedRequest) (connector.Feed, error) {
	wanted := request.Columns
	request.Columns = s.set.newFiller(wanted, true).columns
	inner, err := s.source.Feed(ctx, request)
	if err != nil {
		return nil, err
	}
	return feed{inner, s.set, wanted}, nil
}

type feed struct {
	connector.Feed
	set     *Set
	columns []table.Column
}

func (f feed) Open(ctx context.Context, after connector.Position) (connector.Stream, error) {
	inner, err := f.Feed.Open(ctx, after)
	if err != nil {
		return nil, err
	}
	filler := f.set.newFiller(f.columns, true)
	return &stream{Stream: inner, queue: queue{filler: filler, rows: table.NewBuffer(len(filler.columns), f.set.batchMemory())}}, nil
}

// stream reads ahead, so that many changes share a probe.
type stream struct {
	connector.Stream
	queue queue
	// ahead are the changes to give, without their rows. Those are in the queue from next on.
	ahead []connector.Change
	next  int
	// failure follows them.
	failure error
}

func hasOld(kind connector.ChangeKind) bool {
	return kind == connector.Update || kind == connector.Delete
}
func hasNew(kind connector.ChangeKind) bool {
	return kind == connector.Update || kind == connector.Insert
}

func (s *stream) Next(ctx context.Context) (*connector.Change, error) {
	for {
		if len(s.ahead) == 0 {
			if s.failure != nil {
				return nil, s.failure
			}
			s.failure = s.readAhead(ctx)
			if err := s.queue.settle(ctx, s.queue.rows); err != nil {
				s.ahead, s.failure = nil, err
			}
			continue
		}
		change := &s.ahead[0]
		s.ahead = s.ahead[1:]
		if kept, err := s.complete(change); kept || err != nil {
			return change, err
		}
	}
}

func (s *stream) readAhead(ctx context.Context) error {
	const linger = 50 * time.Millisecond
	q, started := &s.queue, time.Now()
	q.reset()
	q.rows.Close()
	for s.next = 0; !q.full(); {
		change, err := s.Stream.Next(ctx)
		if err != nil {
			return err
		}
		if hasOld(change.Kind) {
			q.fill(change.Old)
			err = q.rows.Append(change.Old)
		}
		if hasNew(change.Kind) && err == nil {
			q.fill(change.New)
			err = q.rows.Append(change.New)
		}
		if err != nil {
			return err
		}
		s.ahead = append(s.ahead, connector.Change{Kind: change.Kind, Position: change.Position, Committed: change.Committed})
		if change.Kind == connector.Mark && (q.rows.Len() == 0 || time.Since(started) >= linger) {
			break
		}
	}
	return nil
}

// complete gives a change its rows. As under a filter, a row that is skipped on one
// side of an update enters or leaves. It reports false when no row is left.
func (s *stream) complete(change *connector.Change) (kept bool, err error) {
	if !hasOld(change.Kind) && !hasNew(change.Kind) {
		return true, nil
	}
	if hasOld(change.Kind) {
		change.Old, err = s.nextRow()
	}
	if hasNew(change.Kind) && err == nil {
		change.New, err = s.nextRow()
		s.queue.countMisses()
		s.queue.set.misses.note(s.queue.steps, nil)
	}
	switch {
	case change.Old == nil:
		change.Kind = connector.Insert
	case change.New == nil:
		change.Kind = connector.Delete
	}
	return change.Old != nil || change.New != nil, err
}

// nextRow returns nil for a row that is skipped.
func (s *stream) nextRow() (table.Row, error) {
	row, err := s.queue.rows.At(s.next)
	if s.next++; err != nil || s.queue.fill(row) == leftOut {
		return nil, err
	}
	return s.queue.row.Clone(), nil
}

func (s *stream) Close() {
	s.Stream.Close()
	s.queue.close()
}
