package sqlserver

import (
	"context"
	"fmt"
	"time"

	"deltasync/internal/connector"
)

// alterWait is how long DDL waits for its table, whose other users queue behind it meanwhile.
const alterWait = 1500 * time.Millisecond

// Neither query takes the blocker's statement, which may hold row values.
const (
	findBlocker = `SELECT TOP (1) s.session_id, s.login_name, s.program_name FROM sys.dm_tran_locks AS l
JOIN sys.dm_exec_sessions AS s ON s.session_id = l.request_session_id
WHERE l.resource_type = 'OBJECT' AND l.resource_database_id = DB_ID() AND l.resource_associated_entity_id = %d
AND l.request_status = 'GRANT' ORDER BY s.last_request_start_time`
	findBabelfishBlocker = `SELECT TOP (1) s.session_id, s.login_name, s.program_name FROM pg_catalog.pg_locks AS l
JOIN sys.dm_exec_sessions AS s ON s.session_id = l.pid
WHERE CAST(l.relation AS int) = %d AND l.granted = 't' ORDER BY s.last_request_start_time`
)

// alter runs a statement that may be DDL. It may work for hours, but soon gives
// up waiting for a lock, and then ends the session and its transaction.
func (d *destination) alter(ctx context.Context, s *session, sql string) (int64, error) {
	const lockTimeout = 1222
	if err := s.run(ctx, fmt.Sprintf("SET LOCK_TIMEOUT %d", alterWait.Milliseconds())); err != nil {
		return 0, err
	}
	s.transport.building.Store(true)
	changed, err := s.exec(ctx, sqlText(sql))
	s.transport.building.Store(false)
	if err == nil {
		return changed, s.run(ctx, "SET LOCK_TIMEOUT -1")
	}
	s.close()
	if e, ok := unexplained(err); hasNumber(err, lockTimeout) || ok && e.babelfishSays("lock timeout") {
		return 0, connector.Blocked(d.shape.Name, d.blocker(ctx))
	}
	return 0, err
}

// blocker describes a session that has a lock on the table.
func (d *destination) blocker(ctx context.Context) string {
	query, who := findBlocker, "another transaction"
	if d.db.babelfish {
		query = findBabelfishBlocker
	}
	err := d.db.pool.with(ctx, false, func(s *session) error {
		rows, err := s.list(ctx, sqlText(fmt.Sprintf(query, d.id)))
		for _, row := range rows {
			who = fmt.Sprintf("session %d (login %s, application %s)", row[0].Int, text(row[1]), text(row[2]))
		}
		return err
	})
	if err != nil {
		return who + ", which only a login with VIEW SERVER STATE can name"
	}
	return who
}
