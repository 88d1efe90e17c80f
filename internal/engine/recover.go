package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/retry"
	"deltasync/internal/state"
	"deltasync/internal/stored"
)

// brokeOff reports whether another pass can go on where one has stopped with err.
func brokeOff(err error) bool {
	return errors.Is(err, connector.ErrGap) || errors.Is(err, connector.ErrReshaped) ||
		errors.Is(err, connector.ErrBypassed) || errors.Is(err, stored.ErrEmptied)
}

// recover prepares the pass that goes on after one broke off.
func (p *pass) recover(ctx context.Context, why error) (err error) {
	r := p.run
	switch {
	case errors.Is(why, stored.ErrEmptied) && p.files != nil:
		return p.oweFiles(ctx, why)
	case errors.Is(why, stored.ErrEmptied):
		return p.oweSweep(ctx, why)
	case errors.Is(why, connector.ErrGap):
		return p.forgetPosition(ctx, why)
	case errors.Is(why, connector.ErrBypassed):
		if err := p.oweSweep(ctx, why); err != nil {
			return err
		}
	default:
		r.job.Log.InfoContext(ctx, "the source's table changed, so its columns are paired again")
	}
	next, err := r.session.Resolve(ctx, true)
	if err != nil {
		return err
	}
	r.job = next
	return r.updateColumns(ctx)
}

// oweSweep stores that the next pass must be a new sweep. A feed keeps its
// position, so no version that it does carry is lost.
func (p *pass) oweSweep(ctx context.Context, why error) error {
	p.job.Log.InfoContext(ctx, "sweeping", "why", why)
	changes := p.strategy.changes
	changes.Fingerprint, changes.FeedBasis, changes.SweptAt = "", "", time.Time{}
	return retry.Do(ctx, func() error { return p.job.Store.SaveChanges(ctx, changes) })
}

// oweFiles stores that no file is finished or applied, and has the run start over.
func (p *pass) oweFiles(ctx context.Context, why error) error {
	p.job.Log.WarnContext(ctx, "the files in source.file are read again; those that were moved away are not", "why", why)
	if err := retry.Do(ctx, func() error { return p.job.Store.ForgetAllFiles(ctx) }); err != nil {
		return err
	}
	return connector.Changed(p.job.Destination.Shape().Name)
}

// forgetPosition follows a gap in the feed, so that a sweep is owed.
func (p *pass) forgetPosition(ctx context.Context, gap error) error {
	p.job.Log.WarnContext(ctx, "the feed cannot go on from its position, so a sweep will follow and then the feed again; versions in between are lost", "why", gap)
	changes := p.strategy.changes
	changes.Position, changes.SweptAt = state.Position{}, time.Time{}
	if err := retry.Do(ctx, func() error { return p.job.Store.SaveChanges(ctx, changes) }); err != nil {
		return fmt.Errorf("after a gap in the feed: %w", err)
	}
	return nil
}
