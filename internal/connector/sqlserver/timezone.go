package sqlserver

import (
	"context"
	"fmt"
	"strings"
)

// LocalZone names the server's time zone, or is empty if that is UTC. Before SQL
// Server 2019 only today's offset is known, so London passes for UTC in winter.
func (db *database) LocalZone(ctx context.Context) (zone string, err error) {
	err = db.pool.with(ctx, false, func(s *session) error {
		row, err := s.one(ctx, sqlText("SELECT CAST(DATEPART(TZOFFSET, SYSDATETIMEOFFSET()) AS int), CAST(@@MICROSOFTVERSION / 16777216 AS int)"))
		if err != nil {
			return err
		}
		const sqlServer2019 = 15
		if minutes := row[0].Int; minutes != 0 {
			zone = fmt.Sprintf("UTC%+g", float64(minutes)/60)
		}
		if zone != "" || db.babelfish || row[1].Int < sqlServer2019 {
			return nil
		}
		// Windows writes "(UTC) Coordinated Universal Time", and "(UTC+00:00) Dublin, …".
		if row, err = s.one(ctx, sqlText("SELECT CURRENT_TIMEZONE()")); err == nil && strings.HasPrefix(string(row[0].Bytes), "(UTC+") {
			zone = string(row[0].Bytes)
		}
		return err
	})
	return zone, err
}
