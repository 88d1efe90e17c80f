package postgres

import (
	"errors"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// readDuring counts a source's keys in a read that has to wait for a transaction.
func (f *fixture) readDuring(source connector.Source, statements string) (count int, err error) {
	change, err := f.SQL.BeginTx(f.t.Context(), nil)
	f.check(err)
	_, err = change.ExecContext(f.t.Context(), statements)
	f.check(err)
	done := make(chan error, 1)
	go func() {
		done <- source.Read(f.t.Context(), connector.Selection{Columns: source.Shape().Columns[:1], KeysOnly: true},
			func(table.Row) error { count++; return nil })
	}()
	for len(done) == 0 && f.Int(f.t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == 0 {
		time.Sleep(2 * time.Millisecond)
	}
	if len(done) > 0 {
		f.t.Errorf("the read did not wait for %s", statements)
	}
	f.check(change.Commit())
	err = <-done
	return count, err
}

func TestARewrittenTableNeverReadsAsEmpty(t *testing.T) {
	f := newFixture(t, "CREATE TABLE a AS SELECT generate_series(1, 3) AS id, 0 AS pad",
		"CREATE TABLE parent (id int) PARTITION BY RANGE (id)", "CREATE TABLE child PARTITION OF parent DEFAULT", "INSERT INTO parent VALUES (1), (2), (3)",
		"CREATE FUNCTION ids() RETURNS SETOF int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT id FROM a; END'")
	const rewrite = "ALTER TABLE a ALTER pad TYPE int USING pad + 0"
	for name, change := range map[string]string{"a": rewrite, "parent": "TRUNCATE child; INSERT INTO child VALUES (1), (2), (3)"} {
		if count, err := f.readDuring(f.source(name), change); count != 3 || err != nil {
			t.Errorf("%s: got %d rows, and %v", name, count, err)
		}
	}
	source, err := f.db.Source(t.Context(), connector.From{Query: "SELECT id FROM ids() AS id"})
	f.check(err)
	_, err = f.readDuring(source, rewrite)
	wantError(t, err, connector.Transient, "a was truncated or rewritten")
	same(t, "the retry", sorted(f.read(source, connector.Selection{Columns: source.Shape().Columns})), []string{"1", "2", "3"})
}

func TestAChangeOfSizeOrCollationStopsTheRun(t *testing.T) {
	for _, change := range []string{"n TYPE numeric(10,1)", `t TYPE text COLLATE "C"`} {
		f := newFixture(t, "CREATE TABLE a (n numeric(10,2), t text)")
		into := f.destination("a")
		f.Exec(t, "ALTER TABLE a ALTER "+change)
		if err := f.insert(into, into.Shape().Columns, table.List{{{}, {}}}); !errors.Is(err, connector.ErrChanged) {
			t.Errorf("%s: got %v", change, err)
		}
	}
}

func TestOnlyAnEnforcedNotNullIsTrusted(t *testing.T) {
	for name, statements := range map[string]string{
		"a child": "CREATE TABLE a (id int NOT NULL); CREATE TABLE b () INHERITS (a); ALTER TABLE b ALTER id DROP NOT NULL; INSERT INTO b VALUES (NULL)",
		"a domain in a view": `CREATE DOMAIN d AS int NOT NULL; CREATE TABLE b (id d);
			CREATE VIEW a AS SELECT id FROM (SELECT) AS one LEFT JOIN b ON true`,
		"a foreign table": "CREATE EXTENSION file_fdw; CREATE SERVER s FOREIGN DATA WRAPPER file_fdw; CREATE FOREIGN TABLE a (id int NOT NULL) SERVER s OPTIONS (filename 'PG_VERSION')",
		"not valid":       "CREATE TABLE a AS SELECT NULL::int AS id; ALTER TABLE a ADD NOT NULL id NOT VALID",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			switch newer := f.Int(t, "SHOW server_version_num") >= 180000; {
			case name == "not valid" && !newer:
				t.Skip("needs PostgreSQL 18")
			case name == "a child" && newer:
				t.Skip("from PostgreSQL 18 a child cannot drop NOT NULL")
			}
			f.Exec(t, statements)
			if f.source("a").Shape().Columns[0].NotNull {
				t.Error("the column is said to hold no NULL")
			}
		})
	}
}
