package feed

import (
	"context"

	"deltasync/internal/connector"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/state"
)

// Start gives a job that has no position one. That precedes the sweep's first read,
// so no change falls between them.
func Start(ctx context.Context, j *resolve.Job, changes *state.Changes) error {
	if stored := len(changes.Data); stored == len(connector.Position{}) {
		return nil
	} else if stored > 0 {
		return state.ErrDamagedPosition
	}
	return retry.Do(ctx, func() error {
		at, err := j.Feed.Start(ctx)
		if err == nil {
			changes.Position = *storable(j, at)
		}
		return connector.Blame("source", err)
	})
}

func storable(j *resolve.Job, at connector.Position) *state.Position {
	return &state.Position{Data: at[:], Text: j.Feed.Show(at)}
}

// Review asks why rows may have changed outside the feed, which is empty if none can
// have. changes take the feed's new basis.
func Review(ctx context.Context, j *resolve.Job, changes *state.Changes) (why string, err error) {
	review, err := retry.Get(ctx, func() (connector.Review, error) {
		review, err := j.Feed.Review(ctx, connector.Position(changes.Data), changes.FeedBasis)
		return review, connector.Blame("source", err)
	})
	if err == nil {
		changes.FeedBasis = review.Basis
	}
	return review.Bypassed, err
}
