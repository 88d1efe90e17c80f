package engine

import (
	"context"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/retry"
)

// lock makes this run the table's only writer, to its end. Whatever the run reads after
// it, no earlier runner can add to.
func (r *run) lock(ctx context.Context) (err error) {
	if r.unlock != nil {
		return nil
	}
	if !r.job.TableExists() {
		if r.job, err = r.job.ChangeSchema(ctx); err != nil {
			return err
		}
	}
	lock, err := retry.Get(ctx, func() (connector.Lock, error) {
		lock, err := r.job.Destination.Lock(ctx)
		return lock, connector.Blame("destination", err)
	})
	if err != nil {
		return err
	}
	r.unlock = keep(ctx, lock)
	return retry.Do(ctx, func() error {
		if err := r.job.Store.Migrate(ctx); err != nil {
			return err
		}
		return r.job.Store.RaiseEpoch(ctx)
	})
}

// release gives the table back, if the run has it.
func (r *run) release() {
	if r.unlock != nil {
		r.unlock()
		r.unlock = nil
	}
}

// prepareTable follows the lock. It records which rows the job fills, and brings the
// table's columns up to date.
func (r *run) prepareTable(ctx context.Context) error {
	if err := r.claimTable(ctx); err != nil {
		return err
	}
	return r.addColumns(ctx)
}

func (r *run) addColumns(ctx context.Context) (err error) {
	if len(r.job.Pairs.Lacking) > 0 {
		r.job, err = r.job.ChangeSchema(ctx)
	}
	return err
}

// keep renews lock until the returned function releases it. A failure needs no
// answer here: if another runner has taken over, the fence stops the next commit.
func keep(ctx context.Context, lock connector.Lock) (release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(2 * time.Second):
				_ = lock.Keep(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
		lock.Release()
	}
}
