package postgres

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// writersOf lists the locks of the transactions that may have written to the table $1.
const writersOf = `pg_locks JOIN tree ON relation = tree.oid WHERE granted AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

// awaitedQuery describes the oldest transaction that the process $2 waits for, or
// else the oldest that writes to the table $1.
const awaitedQuery = treeOf + `SELECT format('process %s (%s)', pid, concat_ws(', ', 'login ' || usename,
		'application ' || nullif(application_name, ''), 'since ' || date_trunc('second', xact_start)))
	FROM pg_stat_activity, pg_blocking_pids($2) AS blockers
	WHERE pid = ANY (blockers) OR blockers = '{}' AND pid IN (SELECT pid FROM ` + writersOf + `) ORDER BY xact_start LIMIT 1`

// wait runs work on c that waits for other transactions to end, and tells the
// feed's user whom for. It does not time out, since nobody queues behind it, and
// a new try would have new transactions to wait for.
func (f *feed) wait(ctx context.Context, c *pgx.Conn, work func(context.Context) error) error {
	if f.waiting == nil {
		return work(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	var (
		telling sync.WaitGroup
		gaveUp  error
	)
	pid := int32(c.PgConn().PID())
	telling.Go(func() {
		defer cancel()
		for gaveUp == nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(alterWait):
			}
			var holder string
			// Without an answer the wait is still told of.
			_ = f.source.db.use(ctx, func(c *pgx.Conn) error { return c.QueryRow(ctx, awaitedQuery, f.source.oid, pid).Scan(&holder) })
			if ctx.Err() == nil {
				gaveUp = f.waiting(cmp.Or(holder, "another transaction"))
			}
		}
	})
	err := work(ctx)
	cancel()
	if telling.Wait(); err != nil && gaveUp != nil {
		return callbackError{gaveUp}
	}
	return err
}

// awaitWriters waits for the transactions that may have written to the table so
// far. Each keeps its lock until after its rows have become visible.
func (f *feed) awaitWriters(ctx context.Context, c *pgx.Conn) error {
	list := func(ctx context.Context) ([]string, error) {
		return selectStrings(ctx, c, treeOf+"SELECT DISTINCT virtualtransaction FROM "+writersOf, f.source.oid)
	}
	awaited, err := list(ctx)
	if err != nil || len(awaited) == 0 {
		return err
	}
	return f.wait(ctx, c, func(ctx context.Context) error {
		return poll(ctx, func() (bool, error) {
			writers, err := list(ctx)
			return !slices.ContainsFunc(awaited, func(w string) bool { return slices.Contains(writers, w) }), err
		})
	})
}
