package postgres

import (
	"os"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/redact"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// fixture is a fresh database with the connector open on it.
type fixture struct {
	*testdb.DB
	t  testing.TB
	db connector.Database
}

func newFixture(t testing.TB, statements ...string) *fixture {
	t.Helper()
	f := &fixture{DB: testdb.Postgres(t), t: t}
	f.Exec(t, statements...)
	return f.at(f.URL)
}

// at returns the fixture as seen through another URL.
func (f *fixture) at(url string) *fixture {
	f.t.Helper()
	db, err := Open(f.t.Context(), url, connector.Options{Application: "deltasync/test", Workers: 2})
	f.check(err)
	f.t.Cleanup(func() { f.check(db.Close()) })
	return &fixture{f.DB, f.t, db}
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) source(name string) connector.Source {
	f.t.Helper()
	s, err := f.db.Source(f.t.Context(), connector.From{Table: name})
	f.check(err)
	return s
}

func (f *fixture) destination(name string) connector.Destination {
	f.t.Helper()
	d, err := f.db.Destination(f.t.Context(), connector.Into{Table: name})
	f.check(err)
	return d
}

func (f *fixture) read(s connector.Source, selection connector.Selection) table.List {
	f.t.Helper()
	var rows table.List
	f.check(s.Read(f.t.Context(), selection, func(row table.Row) error {
		rows = append(rows, row.Clone())
		return nil
	}))
	return rows
}

func (f *fixture) begin(d connector.Destination) connector.Tx {
	f.t.Helper()
	tx, err := d.Begin(f.t.Context(), true)
	f.check(err)
	f.t.Cleanup(tx.Rollback)
	return tx
}

func (f *fixture) insert(d connector.Destination, columns []table.Column, rows table.Rows) error {
	f.t.Helper()
	tx := f.begin(d)
	defer tx.Rollback()
	if err := tx.Insert(f.t.Context(), connector.Load{Columns: columns, Rows: rows}); err != nil {
		return err
	}
	return tx.Commit(f.t.Context())
}

// fromText converts text as a job would for a column.
func fromText(text string, column table.Column) (table.Value, error) {
	return table.Convert(table.TextValue(text), &table.Type{Kind: table.Text}, &column.Type, &table.Scratch{})
}

// sorted shows rows in an order of their own, to compare them as sets.
func sorted(rows table.List) []string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, joinEach(row, "|", func(v table.Value) string { return string(table.AppendText(nil, v)) }))
	}
	slices.Sort(lines)
	return lines
}

func same[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %d: %.200v, want %d: %.200v", what, len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func wantError(t testing.TB, err error, class connector.Class, text string) {
	t.Helper()
	if err == nil || connector.ClassOf(err) != class || !strings.Contains(redact.Reveal(err), text) || strings.Contains(redact.Reveal(err), "\n") {
		t.Errorf("got %v (class %d), want one line of class %d with %q", err, connector.ClassOf(err), class, text)
	}
}
