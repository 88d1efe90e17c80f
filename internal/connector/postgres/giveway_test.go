package postgres

import (
	"context"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

func TestALongReadGivesWayToDDL(t *testing.T) {
	f := newFixture(t, "CREATE TABLE a AS SELECT 1 AS id")
	db, err := open(t.Context(), f.URL, connector.Options{Workers: 2}, time.Second)
	f.check(err)
	defer func() { f.check(db.Close()) }()
	// More rows than a socket holds keep the server's query open.
	source, err := db.Source(t.Context(), connector.From{Query: "SELECT repeat('x', 10000 + id) AS pad FROM a, generate_series(1, 100000)"})
	f.check(err)
	altered := false
	err = source.Read(t.Context(), connector.Selection{Columns: source.Shape().Columns}, func(table.Row) (err error) {
		if !altered {
			altered = true
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err = f.SQL.ExecContext(ctx, "ALTER TABLE a ADD note text")
		}
		return err
	})
	wantError(t, err, connector.Transient, "gave way")
	same(t, "rows", f.Strings(t, "TABLE a"), []string{"1|NULL"})
}
