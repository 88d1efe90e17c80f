package sync

import (
	"context"
	"fmt"
	"time"

	"deltasync/internal/connector"
)

// review asks why rows may have changed outside the feed, which is empty if none
// can have. The job's changes take the feed's new basis.
func (f *follower) review(ctx context.Context) (why string, err error) {
	var review connector.Review
	if err := f.retry(ctx, func() (err error) {
		review, err = f.feed.Review(ctx, f.at, f.changes.FeedBasis)
		return blame("source", err)
	}); err != nil {
		return "", err
	}
	f.changes.FeedBasis = review.Basis
	return review.Bypassed, nil
}

// followAndReview copies changes until the turn is over, and reviews the feed now and then.
func (f *follower) followAndReview(ctx context.Context) error {
	const period = 10 * time.Second
	over := func() bool { return f.timeIsUp() || time.Since(f.started) >= f.follow }
	for {
		due := time.Now().Add(period)
		if err := f.pump(ctx, func(connector.Position) bool { return over() || time.Now().After(due) }); err != nil || over() {
			return err
		}
		if why, err := f.review(ctx); err != nil {
			return err
		} else if why != "" {
			return fmt.Errorf("%w: %s", connector.ErrBypassed, why)
		}
	}
}

// oweSweep stores that the next pass must be a new sweep. A feed keeps its
// position, so no version that it does carry is lost.
func (p *pass) oweSweep(ctx context.Context, why error) error {
	p.log.InfoContext(ctx, "sweeping", "why", why)
	p.changes.Fingerprint, p.changes.FeedBasis, p.changes.SweptAt = "", "", time.Time{}
	return p.retry(ctx, func() error { return p.store.SaveChanges(ctx, p.changes) })
}

// resolve for a run that writes also lets the source repair the job's feed.
func (r *run) resolve(ctx context.Context, checkDrift bool) error {
	if !r.options.DryRun {
		r.feedWaiting = r.feedWaits()
	}
	return r.session.resolve(ctx, checkDrift)
}

// feedWaits returns what a run does while its feed waits for another transaction.
func (r *run) feedWaits() func(holder string) error {
	var last string
	return func(holder string) error {
		if holder != last {
			last = holder
			r.log.Warn("the feed must wait until a transaction on the source ends", "held_by", holder)
		}
		if r.timeIsUp() {
			return errPaused
		}
		return nil
	}
}
