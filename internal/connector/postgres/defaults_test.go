package postgres

import (
	"testing"

	"deltasync/internal/connector"
)

// setDefaults sets what new sessions of the database start with.
func (f *fixture) setDefaults(settings ...string) {
	name := f.Strings(f.t, "SELECT current_database()")[0]
	for _, setting := range settings {
		f.Exec(f.t, "ALTER DATABASE "+name+" SET "+setting)
	}
}

func TestADBAsDefaultsChangeNoResult(t *testing.T) {
	f := newFixture(t, `CREATE TABLE a (b bytea, t text COLLATE "C", tags int[])`,
		"INSERT INTO a SELECT 'x', 'y', '{1}' FROM generate_series(1, 2000)", "CREATE INDEX ON a USING gin (tags)")
	f.setDefaults("quote_all_identifiers = on", "gin_fuzzy_search_limit = 10", "enable_seqscan = off", "synchronous_commit = off")
	f = f.at(f.URL)
	source, err := f.db.Source(t.Context(), connector.From{Table: "a", Where: "tags @> '{1}'"})
	f.check(err)
	columns := source.Shape().Columns
	same(t, "types", []string{columns[0].Type.Native, columns[1].Type.Native}, []string{"bytea", "text"})
	same(t, "rows", []int{len(f.read(source, connector.Selection{Columns: columns}))}, []int{2000})
	durability, err := f.begin(f.destination("a")).Query(t.Context(), "SHOW synchronous_commit")
	f.check(err)
	same(t, "synchronous_commit", sorted(durability), []string{"local"})
}

func TestADBAsLimitsAreNamed(t *testing.T) {
	f := newFixture(t, "CREATE TABLE a (id int)")
	f.setDefaults("default_transaction_read_only = on")
	_, err := f.at(f.URL).destination("a").Begin(t.Context(), true)
	wantError(t, err, connector.Invalid, "SET default_transaction_read_only = off")
	_, err = f.begin(f.destination("a")).Exec(t.Context(), "SET LOCAL statement_timeout = 1; SELECT pg_sleep(60)")
	wantError(t, err, connector.Fatal, "check statement_timeout")
}

func TestTheEnvironmentCannotChangeTheTimeZone(t *testing.T) {
	f := newFixture(t)
	f.setDefaults("timezone = 'UTC'")
	t.Setenv("PGTZ", "America/New_York")
	for url, want := range map[string]string{f.URL: "2026-07-01", f.URL + "&timezone=America/Chicago": "2026-06-30"} {
		source, err := f.at(url).db.Source(t.Context(), connector.From{Query: "SELECT timestamptz '2026-07-01 00:30Z'::date AS day"})
		f.check(err)
		same(t, "day", sorted(f.read(source, connector.Selection{Columns: source.Shape().Columns})), []string{want})
	}
	t.Setenv("PGOPTIONS", "-c TimeZone=America/New_York")
	_, err := Open(t.Context(), f.URL, connector.Options{})
	wantError(t, err, connector.Invalid, "PGOPTIONS")
}
