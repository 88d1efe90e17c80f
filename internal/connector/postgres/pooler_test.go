package postgres

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"deltasync/internal/connector"
	"deltasync/internal/connector/connectortest"
	"deltasync/internal/testdb"
)

func TestConformanceBehindATransactionPooler(t *testing.T) {
	db := testdb.Postgres(t)
	pooler := testdb.PgBouncer(t, db, testdb.TransactionPooling)
	connectortest.Run(t, db, suiteDialect, func(ctx context.Context, _ string, options connector.Options) (connector.Database, error) {
		return Open(ctx, pooler, options)
	})
}

func TestLocksAndSettingsHoldBehindAPooler(t *testing.T) {
	for _, mode := range []testdb.PoolMode{testdb.SessionPooling, testdb.TransactionPooling} {
		t.Run(string(mode), func(t *testing.T) {
			f := newFixture(t, "CREATE TABLE a AS SELECT interval '1 day 2 hours' AS span")
			f.setDefaults("IntervalStyle = iso_8601")
			pooler := testdb.PgBouncer(t, f.DB, mode)
			first, second := f.at(pooler), f.at(pooler)
			for range 3 {
				held, err := first.destination("a").Lock(t.Context())
				f.check(err)
				if _, err := second.destination("a").Lock(t.Context()); !errors.Is(err, connector.ErrLocked) {
					t.Errorf("a second runner got %v", err)
				}
				same(t, "snapshots that the lock keeps", f.Strings(t, `SELECT backend_xmin FROM pg_stat_activity JOIN pg_locks USING (pid)
					WHERE datname = current_database() AND locktype = 'advisory'`), []string{"NULL"})
				source := second.source("a")
				same(t, "rows", sorted(second.read(source, connector.Selection{Columns: source.Shape().Columns})), []string{"1 day 02:00:00"})
				held.Release()
				first, second = second, first
			}
			f.check(first.db.(*database).lend(t.Context(), func(c *pgx.Conn) error {
				style, err := selectStrings(t.Context(), c, "SHOW IntervalStyle")
				same(t, "what the pooler's other clients get", style, []string{"iso_8601"})
				return err
			}))
		})
	}
}
