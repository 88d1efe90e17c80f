package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// forbidRowSecurity makes a read fail where a policy would hide rows from it.
const forbidRowSecurity = "row_security = off"

// rowSecurityRoutine is the server's function that then raises the error.
const rowSecurityRoutine = "check_enable_rls"

// findRowSecurity notes in the shape a policy on any table behind a query, which
// shows by failing a plan that forbids it.
func (s *source) findRowSecurity(ctx context.Context, c *pgx.Conn, query string) error {
	err := c.PgConn().Exec(ctx, "SELECT set_config('row_security', 'off', true); EXPLAIN "+query).Close()
	switch e := serverError(err); {
	case e != nil && e.Routine == rowSecurityRoutine:
		s.shape.RowSecurity = true
	case !hasCode(e, permissionDenied): // a read names a missing right
		return err
	}
	return nil
}
