package sync

import (
	"context"
	"time"

	"deltasync/internal/connector"
)

// lock makes this run the table's only writer, and brings the table's columns up
// to date. Whatever the run reads after it, no earlier runner can add to.
func (r *run) lock(ctx context.Context) (unlock func(), err error) {
	if !r.tableExists() {
		if err := r.changeSchema(ctx); err != nil {
			return nil, err
		}
	}
	var lock connector.Lock
	if err := r.retry(ctx, func() (err error) {
		lock, err = r.destination.Lock(ctx)
		return blame("destination", err)
	}); err != nil {
		return nil, err
	}
	unlock = keep(ctx, lock)

	err = r.retry(ctx, func() error {
		if err := r.store.Migrate(ctx); err != nil {
			return err
		}
		return r.store.RaiseEpoch(ctx)
	})
	// A run that found no file has no rows to claim.
	if err == nil && r.source != nil {
		err = r.claimTable(ctx)
	}
	if err == nil && len(r.pairs.lacking) > 0 {
		err = r.changeSchema(ctx)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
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
