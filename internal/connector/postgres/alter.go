package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"deltasync/internal/connector"
)

// alterWait outlasts the default deadlock_timeout, after which autovacuum gives way.
const alterWait = 1500 * time.Millisecond

// blockerQuery describes the oldest transaction that has a lock on a table or on
// one of its descendants. It leaves out the statement, which may hold row values.
const blockerQuery = `WITH RECURSIVE tree (oid) AS (SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
	SELECT CASE WHEN pid IS NULL THEN 'a prepared transaction' ELSE format('process %s (%s)', pid, concat_ws(', ', 'login ' || usename,
		'application ' || nullif(application_name, ''), state, 'since ' || date_trunc('second', xact_start))) END
	FROM pg_locks l LEFT JOIN pg_stat_activity USING (pid)
	WHERE granted AND relation IN (TABLE tree) AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
	ORDER BY xact_start LIMIT 1`

// alter runs DDL on the table with this quoted name, in c's transaction if it has
// one. While DDL waits for a table, the table's other users queue behind it. So it
// soon gives up, rolls the transaction back and fails with connector.ErrBlocked.
func alter(ctx context.Context, c *pgconn.PgConn, name, ddl string) error {
	return asBlocked(ctx, c, name, c.Exec(ctx, withLockTimeout(ddl)).Close())
}

// withLockTimeout puts one statement before sql and one after it, to limit its wait for a lock.
func withLockTimeout(sql string) string {
	return fmt.Sprintf("SET LOCAL lock_timeout = %d; %s\n; SET LOCAL lock_timeout TO DEFAULT", alterWait.Milliseconds(), sql)
}

// asBlocked ends the transaction after a lock timeout, and names who has the table.
func asBlocked(ctx context.Context, c *pgconn.PgConn, name string, err error) error {
	if !hasCode(serverError(err), lockNotAvailable) {
		return err
	}
	if c.TxStatus() != 'I' {
		if err := c.Exec(ctx, "ROLLBACK").Close(); err != nil {
			return err
		}
	}
	var blocker string
	if rows := c.ExecParams(ctx, blockerQuery, [][]byte{[]byte(name)}, nil, nil, nil).Read().Rows; len(rows) > 0 {
		blocker = string(rows[0][0])
	}
	return connector.Blocked(name, cmp.Or(blocker, "another transaction"))
}
