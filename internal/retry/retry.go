// Package retry repeats a step that met a transient fault.
package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"deltasync/internal/connector"
	"deltasync/internal/observe"
	"deltasync/internal/pause"
)

const (
	// mostTries spans about three minutes, which outlasts a restart or a failover.
	mostTries = 25
	// briefTries spans about a second. A fault that outlasts them is a lasting one.
	briefTries = 5
)

type hookKey struct{}

// OnLastingFault returns a context in which hook is called whenever a fault has
// lasted for about a second.
func OnLastingFault(ctx context.Context, hook func()) context.Context {
	return context.WithValue(ctx, hookKey{}, hook)
}

// Do runs step until it ends in anything but a transient fault. The error that it
// gives up with is not transient, so retries never multiply.
func Do(ctx context.Context, step func() error) error {
	waits := backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: 10 * time.Second, RandomizationFactor: 0.3,
	}
	for try := 1; ; try++ {
		err := step()
		switch {
		case err == nil || connector.ClassOf(err) != connector.Transient:
			if try > briefTries {
				observe.LastingFault(ctx, nil)
			}
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case try == mostTries:
			return &connector.Error{Class: connector.Fatal, Err: fmt.Errorf("gave up after %d tries: %w", try, err)}
		}
		if hook, ok := ctx.Value(hookKey{}).(func()); ok && try == briefTries {
			hook()
		}
		if try >= briefTries {
			observe.LastingFault(ctx, err)
		}
		wait := waits.NextBackOff()
		observe.Retry(ctx, err, wait)
		if errors.Is(err, connector.ErrBlocked) && pause.Due(ctx) {
			return pause.Err
		}
		select {
		case <-time.After(wait):
		case <-pause.Request(ctx):
			return pause.Err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Get is Do for a step that has a result.
func Get[T any](ctx context.Context, step func() (T, error)) (result T, err error) {
	err = Do(ctx, func() (err error) {
		result, err = step()
		return err
	})
	return result, err
}
