package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// pooled reports whether a pooler, such as PgBouncer, stands between c and the
// server. Nothing shows whether it lends the server's session for longer than a
// transaction, so on such a connection no setting and no lock outlasts one.
func pooled(c *pgconn.PgConn) bool { return c.CustomData()[backendKey] == "" }

// begin starts a transaction that has the session's settings, and returns the
// results of the statements that follow in the same round trip. start is BEGIN,
// with whatever must come before the transaction's first query.
func begin(ctx context.Context, c *pgconn.PgConn, start string, statements ...string) ([]*pgconn.Result, error) {
	if pooled(c) {
		start += "; " + sessionSettings(c)
	}
	results, err := c.Exec(ctx, strings.Join(append([]string{start}, statements...), "; ")).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-len(statements):], nil
}
