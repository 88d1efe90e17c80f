package sync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"deltasync/internal/connector"
	"deltasync/internal/live"
)

// mostTries spans about three minutes, which outlasts a restart or a failover.
const mostTries = 25

// briefTries spans about a second.
const briefTries = 5

// windowKey is the context key of a run's timeIsUp, which ends the wait for a table
// that another transaction holds.
type windowKey struct{}

// retry runs step until it ends in anything but a transient fault. The error
// that it gives up with is not transient, so retries never multiply.
func (s *session) retry(ctx context.Context, step func() error) error {
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: 10 * time.Second, RandomizationFactor: 0.3,
	}
	for try := 1; ; try++ {
		err := step()
		switch {
		case err == nil || connector.ClassOf(err) != connector.Transient:
			if try > briefTries {
				s.tellWatcher(ctx, func(w live.Watcher) { w.Retrying(nil) })
			}
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case try == mostTries:
			return &connector.Error{Class: connector.Fatal, Err: fmt.Errorf("gave up after %d tries: %w", try, err)}
		case try == briefTries:
			s.lastLine.Load().hangUp()
		}
		if try >= briefTries {
			s.tellWatcher(ctx, func(w live.Watcher) { w.Retrying(err) })
		}
		pause := pauses.NextBackOff()
		s.retries.Add(1)
		s.measureRetry(ctx)
		s.log.WarnContext(ctx, "retrying after a transient fault", "in", pause.Round(time.Millisecond), "error", err)
		if timeIsUp, ok := ctx.Value(windowKey{}).(func() bool); ok && errors.Is(err, connector.ErrBlocked) && timeIsUp() {
			return errPaused
		}
		select {
		case <-time.After(pause):
		case <-s.stop:
			return errPaused
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// withGrace returns a context that outlives ctx by a few seconds, for the short
// steps that make a stop tidy.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 3 * time.Second
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}
