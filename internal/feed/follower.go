// Package feed follows a source's change feed, and orders its writes against those
// of a sweep.
package feed

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"deltasync/internal/batch"
	"deltasync/internal/connector"
	"deltasync/internal/extract"
	"deltasync/internal/observe"
	"deltasync/internal/pause"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/state"
	"deltasync/internal/writer"
)

// Follower copies a pass's share of a feed. A nil Follower has nothing to copy.
type Follower struct {
	job    *resolve.Job
	reader extract.Reader
	writer writer.Committer
	// changes holds the position at, as it is stored.
	changes *state.Changes
	sweep   bool
	// until is when a followed feed's turn ends, and zero to stop at the feed's present end.
	until time.Time

	// pumping is held by whoever moves the feed on.
	pumping sync.Mutex
	stream  atomic.Pointer[connection]
	// at is the position up to which the destination has all changes.
	at       connector.Position
	storedAt time.Time
	// met holds the keys whose former rows have been given, during a sweep.
	met       map[string]bool
	handover  handover
	milestone atomic.Pointer[milestone]
}

// NewFollower goes on from the position that Start has seen to, and keeps changes up to
// date. Close it.
func NewFollower(reader extract.Reader, w writer.Committer, changes *state.Changes, sweep bool, until time.Time) *Follower {
	return &Follower{
		job: reader.Job, reader: reader, writer: w, changes: changes, sweep: sweep, until: until,
		at: connector.Position(changes.Data), storedAt: time.Now(),
	}
}

// Produce copies changes up to the feed's present end, or until its turn is over. They
// go straight to the Follower's writer, since no handover need wait for them.
func (f *Follower) Produce(ctx context.Context, _ writer.Committer) error {
	switch {
	case f == nil:
		return nil
	case f.until.IsZero():
		return f.catchUp(ctx, true)
	}
	defer f.setMilestones(ctx)()
	const reviewPeriod = 10 * time.Second
	over := func() bool { return pause.Due(ctx) || !time.Now().Before(f.until) }
	for {
		due := time.Now().Add(reviewPeriod)
		if err := f.pump(ctx, func(connector.Position) bool { return over() || time.Now().After(due) }); err != nil || over() {
			return err
		}
		if why, err := Review(ctx, f.job, f.changes); err != nil {
			return err
		} else if why != "" {
			return fmt.Errorf("%w: %s", connector.ErrBypassed, why)
		}
	}
}

// Disconnect closes the stream while a fault elsewhere lasts. It may be called at any time.
func (f *Follower) Disconnect() {
	if f != nil {
		f.stream.Load().disconnect()
	}
}

// Close ends the stream. stored says that the destination has the last position.
func (f *Follower) Close(stored bool) {
	if f == nil {
		return
	}
	if stream := f.stream.Swap(nil); stream != nil {
		if stored {
			stream.Confirm(f.at)
		}
		stream.disconnect()
	}
}

// catchUp copies every change that a read of the source could have seen by now.
func (f *Follower) catchUp(ctx context.Context, mayPause bool) error {
	end, err := retry.Get(ctx, func() (connector.Position, error) {
		end, err := f.job.Feed.End(ctx)
		return end, connector.Blame("source", err)
	})
	if err != nil {
		return err
	}
	paused := false
	err = f.pump(ctx, func(at connector.Position) bool {
		paused = at.Before(end) && mayPause && pause.Due(ctx)
		return paused || !at.Before(end)
	})
	if err == nil && paused {
		return pause.Err
	}
	return err
}

// pump copies changes until enough says so. A broken stream is opened again after
// the last position that was written.
func (f *Follower) pump(ctx context.Context, enough func(connector.Position) bool) error {
	f.pumping.Lock()
	defer f.pumping.Unlock()
	return retry.Do(ctx, func() (err error) {
		if f.stream.Load() == nil {
			stream, err := f.job.Feed.Open(ctx, f.at)
			if err != nil {
				return connector.Blame("source", err)
			}
			stream.Confirm(f.at)
			f.stream.Store(newConnection(stream))
			clear(f.met)
		}
		if err = f.relay(ctx, f.stream.Load(), enough); err != nil {
			f.Close(false)
		}
		return err
	})
}

// relay reads the next change set while it writes the last.
func (f *Follower) relay(ctx context.Context, stream *connection, enough func(connector.Position) bool) (err error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	sets := make(chan *changeSet)
	var readErr error
	go func(at connector.Position) {
		defer close(sets)
		for last := false; !last && readErr == nil; {
			set := f.newChangeSet(at)
			readErr = stream.use(reading, func(ctx context.Context) (err error) {
				last, err = set.fill(ctx, stream, enough)
				return err
			})
			at = set.at
			sets <- set
		}
	}(f.at)
	for set := range sets {
		if err == nil && !set.broken {
			if err = f.write(ctx, stream, set); err != nil {
				stop()
			}
		}
		set.batch.Close()
	}
	return cmp.Or(err, connector.Blame("source", readErr))
}

// write commits a change set with its position, and only then lets the source forget it.
func (f *Follower) write(ctx context.Context, stream *connection, set *changeSet) error {
	// An idle table's position is stored too, so that the source can free its log.
	const idleStore = 10 * time.Second
	if set.changes == 0 && (!f.at.Before(set.at) || time.Since(f.storedAt) < idleStore) {
		f.reach(ctx, set.at)
		return nil
	}
	if err := observe.Stage(ctx, "changes", observe.Untimed, func(ctx context.Context) error {
		switch {
		case len(set.keys) > 0:
			return f.reader.CopySourceKeys(ctx, set.keys, batch.Checkpoint{Position: storable(f.job, set.at)}, f.writer)
		case set.changes > 0:
			return f.handover.exclusively(set, func() error { return f.writeRows(ctx, set) })
		}
		return f.commit(ctx, set.batch, set.at)
	}); err != nil {
		return err
	}
	f.reach(ctx, set.at)
	f.storedAt = time.Now()
	stream.Confirm(set.at)
	return nil
}

func (f *Follower) writeRows(ctx context.Context, set *changeSet) error {
	if set.truncates {
		// The deletes may take many commits, so the position passes them only after the last.
		if err := f.commit(ctx, set.batch, set.beforeTruncate); err != nil {
			return err
		}
		if err := (extract.Truncate{Reader: f.reader}).Produce(ctx, f.writer); err != nil {
			return err
		}
		set.batch.Reset(report.Counts{})
	}
	return f.commit(ctx, set.batch, set.at)
}

func (f *Follower) commit(ctx context.Context, b *batch.Batch, at connector.Position) error {
	b.Checkpoint.Position = storable(f.job, at)
	return f.writer.Commit(ctx, b)
}

func (f *Follower) reach(ctx context.Context, at connector.Position) {
	f.at, f.changes.Position = at, *storable(f.job, at)
	if next := f.milestone.Load(); next != nil && !at.Before(next.end) {
		f.milestone.Store(nil)
		observe.From(ctx).CaughtUp(ctx, next.asOf)
	}
}
