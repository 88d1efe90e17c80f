package feed

import (
	"context"
	"sync"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/observe"
)

// milestone is where a feed ended at some time. A destination that reaches it has all
// that was committed by then. It shows how far behind a followed feed is, which the
// feed's changes do not say.
type milestone struct {
	asOf time.Time
	end  connector.Position
}

// setMilestones keeps one ahead of the destination until stop. It works beside the
// feed, since finding the end may wait for a capture job.
func (f *Follower) setMilestones(ctx context.Context) (stop func()) {
	const period = 5 * time.Second
	if !observe.From(ctx).Watched(ctx) {
		return func() {}
	}
	var setter sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	setter.Go(func() {
		for ctx.Err() == nil {
			if asOf := time.Now(); f.milestone.Load() == nil {
				// The feed reports any fault that matters, and meanwhile the lag grows.
				if end, err := f.job.Feed.End(ctx); err == nil {
					f.milestone.Store(&milestone{asOf, end})
				}
			}
			select {
			case <-time.After(period):
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); setter.Wait() }
}
