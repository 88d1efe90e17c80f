package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/state"
)

var errNoFeeds = errors.New("this source has no change feeds; use changes.cursor")

// follower copies a pass's share of a feed.
type follower struct {
	*pass
	// pumping is held by whoever moves the feed on.
	pumping sync.Mutex
	stream  *line
	// at is the position up to which the destination has all changes.
	at       connector.Position
	storedAt time.Time
	// met holds the keys whose former rows have been given, during a sweep.
	met map[string]bool
	// crowded holds the keys that were given a second row, so that one which leaves
	// ends nothing.
	crowded map[string]bool
	handover
	milestones milestones
}

// aimFeed reports whether rows may have changed outside the feed, so that no
// earlier plan covers them.
func (p *pass) aimFeed(ctx context.Context, sweeps bool) (bypassed bool, err error) {
	if sweeps && p.follow > 0 {
		return false, ErrSweepDue
	}
	f := &follower{pass: p, storedAt: time.Now(), crowded: make(map[string]bool)}
	p.follower = f
	p.warnOfOtherSlots(ctx)
	if err := f.takePosition(ctx); err != nil {
		return false, err
	}
	expected := p.changes.FeedBasis == "" && p.changes.SweptAt.IsZero()
	switch why, err := f.review(ctx); {
	case err != nil:
		return false, err
	case why == "":
		if !sweeps {
			p.kind, p.few = state.Feed, true
		}
		return false, nil
	case p.follow > 0:
		return true, ErrSweepDue
	case !expected:
		p.log.InfoContext(ctx, "sweeping", "why", why)
	}
	p.changes.SweptAt = time.Time{}
	return true, nil
}

// takePosition starts a feed that has none. That precedes the sweep's first read,
// so no change falls between them.
func (f *follower) takePosition(ctx context.Context) error {
	if stored := f.changes.Data; len(stored) == len(f.at) {
		f.at = connector.Position(stored)
		return nil
	} else if len(stored) > 0 {
		return state.ErrDamagedPosition
	}
	return f.retry(ctx, func() error {
		at, err := f.feed.Start(ctx)
		if err == nil {
			f.reach(at)
		}
		return blame("source", err)
	})
}

func (f *follower) position(at connector.Position) *state.Position {
	return &state.Position{Data: at[:], Text: f.feed.Show(at)}
}

func (f *follower) reach(at connector.Position) {
	f.at, f.changes.Position = at, *f.position(at)
	f.milestones.pass(at)
}

// close ends the stream. stored says that the destination has the last position.
func (f *follower) close(stored bool) {
	if f == nil || f.stream == nil {
		return
	}
	if stored {
		f.stream.Confirm(f.at)
	}
	f.stream.hangUp()
	f.stream = nil
}

// run copies changes up to the feed's present end or, for Follow, until its time is up.
func (f *follower) run(ctx context.Context) error {
	switch {
	case f == nil:
		return nil
	case f.follow > 0:
		defer f.setMilestones(ctx)()
		return f.followAndReview(ctx)
	}
	return f.catchUp(ctx, true)
}

// catchUp copies every change that a read of the source could have seen by now.
func (f *follower) catchUp(ctx context.Context, mayPause bool) error {
	var end connector.Position
	if err := f.retry(ctx, func() (err error) {
		end, err = f.feed.End(ctx)
		return blame("source", err)
	}); err != nil {
		return err
	}
	paused := false
	err := f.pump(ctx, func(at connector.Position) bool {
		paused = at.Before(end) && mayPause && f.timeIsUp()
		return paused || !at.Before(end)
	})
	if err == nil && paused {
		return errPaused
	}
	return err
}

// pump reads the next parcel while it writes the last, until enough says so. A
// broken stream is opened again after the last position that was written.
func (f *follower) pump(ctx context.Context, enough func(connector.Position) bool) error {
	f.pumping.Lock()
	defer f.pumping.Unlock()
	return f.retry(ctx, func() (err error) {
		if f.stream == nil {
			stream, err := f.feed.Open(ctx, f.at)
			if err != nil {
				return blame("source", err)
			}
			f.stream = newLine(stream)
			f.lastLine.Store(f.stream)
			f.stream.Confirm(f.at)
			clear(f.met)
		}
		if err = f.relay(ctx, enough); err != nil {
			f.close(false)
		}
		return err
	})
}

func (f *follower) relay(ctx context.Context, enough func(connector.Position) bool) (err error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	parcels := make(chan *parcel)
	var readErr error
	go func(at connector.Position) {
		defer close(parcels)
		for last := false; !last && readErr == nil; {
			p := f.newParcel(at)
			readErr = f.stream.use(reading, func(ctx context.Context) (err error) {
				last, err = p.fill(ctx, enough)
				return err
			})
			at = p.at
			parcels <- p
		}
	}(f.at)
	for p := range parcels {
		if err == nil && !p.broken {
			if err = f.write(ctx, p); err != nil {
				stop()
			}
		}
		p.close()
	}
	return cmp.Or(err, blame("source", readErr))
}

// write commits a parcel's rows with its position, and only then lets the source
// forget them.
func (f *follower) write(ctx context.Context, p *parcel) error {
	// An idle table's position is stored too, so that the source can free its log.
	const idleStore = 10 * time.Second
	if p.changes == 0 && (!f.at.Before(p.at) || time.Since(f.storedAt) < idleStore) {
		f.reach(p.at)
		return nil
	}
	to := destiny{position: f.position(p.at)}
	if err := f.stage(ctx, "changes", nil, func(ctx context.Context) error {
		switch {
		case len(p.keys) > 0:
			return f.revisitStored(ctx, p.keys, to)
		case p.changes > 0:
			return f.exclusively(p, func() error { return f.writeRows(ctx, p, to) })
		}
		return f.deliver(ctx, to, p.batch)
	}); err != nil {
		return err
	}
	f.reach(p.at)
	f.storedAt = time.Now()
	f.stream.Confirm(p.at)
	return nil
}

func (f *follower) writeRows(ctx context.Context, p *parcel, to destiny) error {
	if !p.truncates {
		return f.deliver(ctx, to, p.batch)
	}
	// The tombstones may take many commits, so the position passes them only after the last.
	if err := f.deliver(ctx, destiny{position: f.position(p.beforeTruncate)}, p.batch); err != nil {
		return err
	}
	if err := f.buryAll(ctx); err != nil {
		return err
	}
	p.batch.reset(counts{})
	return f.deliver(ctx, to, p.batch)
}

func brokeOff(err error) bool {
	return errors.Is(err, connector.ErrGap) || errors.Is(err, connector.ErrReshaped) ||
		errors.Is(err, connector.ErrBypassed) || errors.Is(err, errEmptied)
}

// mendFeed prepares the pass that goes on after one broke off.
func (p *pass) mendFeed(ctx context.Context, why error) error {
	switch {
	case errors.Is(why, errEmptied):
		return p.oweSweep(ctx, why)
	case errors.Is(why, connector.ErrGap):
		return p.loseFeed(ctx, why)
	case errors.Is(why, connector.ErrBypassed):
		if err := p.oweSweep(ctx, why); err != nil {
			return err
		}
	default:
		p.log.InfoContext(ctx, "the source's table changed, so its columns are paired again")
	}
	err := p.resolve(ctx, true)
	if p.whole = p.source; err == nil && len(p.pairs.lacking) > 0 {
		err = p.changeSchema(ctx)
		p.whole = p.source
	}
	return err
}

// loseFeed forgets the position of a feed that has a gap, so that a sweep is owed.
func (p *pass) loseFeed(ctx context.Context, gap error) error {
	p.log.WarnContext(ctx, "the feed cannot go on from its position, so a sweep will follow and then the feed again; versions in between are lost", "why", gap)
	p.changes.Position, p.changes.SweptAt = state.Position{}, time.Time{}
	if err := p.retry(ctx, func() error { return p.store.SaveChanges(ctx, p.changes) }); err != nil {
		return fmt.Errorf("after a gap in the feed: %w", err)
	}
	return nil
}
