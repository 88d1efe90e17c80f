package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// LocalZone names the session's time zone, or is empty if that is UTC all year.
func (db *database) LocalZone(ctx context.Context) (zone string, err error) {
	const query = `SELECT CASE WHEN bool_and(extract(timezone FROM now() + months * interval '1 month') = 0) THEN '' ELSE current_setting('TimeZone') END
		FROM generate_series(0, 11) months`
	err = db.use(ctx, func(c *pgx.Conn) error {
		results, err := c.PgConn().Exec(ctx, query).ReadAll()
		if err == nil {
			zone = string(results[0].Rows[0][0])
		}
		return err
	})
	return zone, err
}
