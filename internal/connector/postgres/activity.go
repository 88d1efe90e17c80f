package postgres

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"deltasync/internal/connector"
)

const clockQuery = `SELECT standby, now, extract(timezone FROM now)::int, pg_snapshot_xmin(seen)::text::bigint, pg_snapshot_xmax(seen)::text::bigint
	FROM pg_is_in_recovery() standby, pg_current_snapshot() seen,
	LATERAL (SELECT CASE WHEN standby THEN coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time()) ELSE clock_timestamp() END) AS clock (now)`

// Every login sees these columns for all sessions, though not when a transaction began.
// A session with no user is the server's own. deltasync's reads never go on to write.
// A prepared transaction has left its session, so it counts as new.
const transactionsQuery = `SELECT l.pid || ' ' || l.virtualtransaction, bool_or(l.mode = 'RowExclusiveLock' OR a.backend_xid IS NOT NULL)
	FROM pg_locks l JOIN pg_stat_activity a USING (pid)
	WHERE a.datname = current_database() AND a.usesysid IS NOT NULL AND l.pid <> pg_backend_pid()
	  AND (a.application_name NOT LIKE 'deltasync/%' OR a.backend_xid IS NOT NULL) AND l.virtualtransaction NOT LIKE '%/0'
	GROUP BY 1
	UNION ALL SELECT 'prepared ' || transaction, true FROM pg_prepared_xacts WHERE database = current_database()`

func (s *source) Activity(ctx context.Context, earlier []string) (activity connector.Activity, err error) {
	err = s.db.use(ctx, func(c *pgx.Conn) error {
		var standby bool
		var offset int
		var oldest, next int64
		if err := c.QueryRow(ctx, clockQuery).Scan(&standby, &activity.Now, &offset, &oldest, &next); err != nil {
			return err
		}
		if activity.Now = activity.Now.In(time.FixedZone("", offset)); standby {
			activity.Open = openOnPrimary(oldest, next, earlier)
			return nil
		}
		rows, _ := c.Query(ctx, transactionsQuery) // the rows carry the error
		activity.Open, err = pgx.CollectRows(rows, pgx.RowToStructByPos[connector.Transaction])
		return err
	})
	return activity, err
}

// openOnPrimary takes all the transactions below a number as one, since a standby
// shows only the oldest that is open and the next that it has not seen end.
func openOnPrimary(oldest, next int64, earlier []string) (open []connector.Transaction) {
	const prefix = "below "
	for _, id := range append([]string{prefix + strconv.FormatInt(next, 10)}, earlier...) {
		if limit, err := strconv.ParseInt(strings.TrimPrefix(id, prefix), 10, 64); err == nil && oldest < limit {
			open = append(open, connector.Transaction{ID: id, Wrote: true})
		}
	}
	return open
}
