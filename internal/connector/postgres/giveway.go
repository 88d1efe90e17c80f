package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"deltasync/internal/connector"
)

// transactionIdentity is the query that tells a transaction from every other.
const transactionIdentity = "SELECT pg_backend_pid() || ' ' || extract(epoch FROM now())"

// endIfBlocking ends the transaction $1 if another has waited $2 seconds for one of its tables.
const endIfBlocking = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity AS reader
	WHERE CASE WHEN pid || ' ' || extract(epoch FROM xact_start) = $1 THEN EXISTS (
		SELECT FROM pg_locks AS waiter WHERE CASE WHEN locktype = 'relation' AND waitstart < now() - make_interval(secs => $2)
			THEN reader.pid = ANY (pg_blocking_pids(waiter.pid)) END) END`

// givingWay runs a read, and ends its transaction once DDL has waited for it a while.
// The table's other users queue behind that DDL. And if it also holds the destination,
// the read may be waiting for a write, in a deadlock that the server cannot see.
func (db *database) givingWay(ctx context.Context, transaction string, read func() error) error {
	wait := db.backends.patience / 2
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcome := make(chan bool, 1)
	go func() {
		var ended bool
		for !ended && ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(wait):
				// After a failure the read goes on, and is looked at again.
				_ = db.lend(ctx, func(c *pgx.Conn) error {
					// Once sent, this must be over before the backend serves another transaction.
					ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), briefWait)
					defer cancel()
					return c.QueryRow(ctx, endIfBlocking, transaction, wait.Seconds()).Scan(&ended)
				})
			}
		}
		outcome <- ended
	}()
	err := read()
	cancel()
	if _, callers := errors.AsType[callbackError](err); <-outcome && err != nil && !callers {
		return &connector.Error{Class: connector.Transient, Err: errors.New("a read gave way to a transaction that needs its table to itself")}
	}
	return err
}
