package sqlserver

import (
	"context"
	"fmt"
	"time"

	"deltasync/internal/connector"
)

// The second right takes the place of the first from SQL Server 2022 on. Azure SQL
// Database, whose edition is 5, asks for the third.
const clockAndRights = `SELECT CONVERT(nvarchar(19), SYSUTCDATETIME(), 120), DATEDIFF(second, SYSUTCDATETIME(), SYSDATETIME()),
	CASE WHEN HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE') = 1 OR HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER PERFORMANCE STATE') = 1
	OR CAST(SERVERPROPERTY('EngineEdition') AS int) = 5 AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DATABASE STATE') = 1 THEN 1 ELSE 0 END`

// A transaction has a begin time here once it has written to this database's log.
const writingTransactions = `SELECT CAST(transaction_id AS nvarchar(20)) FROM sys.dm_tran_database_transactions
	WHERE database_id = DB_ID() AND database_transaction_begin_time IS NOT NULL`

func (src *source) Activity(ctx context.Context, _ []string) (activity connector.Activity, err error) {
	err = src.db.pool.with(ctx, false, func(s *session) error {
		clock, err := s.one(ctx, sqlText(clockAndRights))
		if err != nil {
			return err
		}
		now, err := time.Parse(time.DateTime, text(clock[0]))
		if err != nil {
			return fmt.Errorf("reading the server's clock: %w", err)
		}
		offset := (time.Duration(clock[1].Int) * time.Second).Round(time.Minute)
		activity = connector.Activity{Now: now.In(time.FixedZone("", int(offset.Seconds())))}
		if clock[2].Int == 0 || src.db.babelfish {
			return nil
		}
		rows, err := s.list(ctx, sqlText(writingTransactions))
		// Some tiers of Azure SQL Database ask for more than the right above.
		const noPermission, stateDenied = 297, 300
		if hasNumber(err, noPermission) || hasNumber(err, stateDenied) {
			return nil
		}
		for _, row := range rows {
			activity.Open = append(activity.Open, connector.Transaction{ID: text(row[0]), Wrote: true})
		}
		return err
	})
	return activity, err
}
