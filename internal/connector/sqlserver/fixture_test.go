package sqlserver

import (
	"slices"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/redact"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

// must returns a function that fails the test on err, and otherwise gives v.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func wantError(t testing.TB, err error, class connector.Class, phrase string) {
	t.Helper()
	if err == nil || connector.ClassOf(err) != class || !strings.Contains(redact.Reveal(err), phrase) || strings.Contains(redact.Reveal(err), "\n") {
		t.Errorf("got %v (class %d), want one line of class %d with %q", err, connector.ClassOf(err), class, phrase)
	}
}

func connectTo(t testing.TB, url string) *database {
	t.Helper()
	db := must(Open(t.Context(), url, connector.Options{Application: "deltasync/test", Workers: 2}))(t)
	t.Cleanup(func() { check(t, db.Close()) })
	return db.(*database)
}

// live is a fresh database on the test server.
type live struct {
	*testdb.DB
	db *database
}

func onServer(t testing.TB) live {
	t.Helper()
	server := testdb.SQLServer(t)
	return live{server, connectTo(t, server.URL)}
}

func (l live) skipOnBabelfish(t testing.TB, lacks string) {
	t.Helper()
	if l.Babelfish {
		t.Skip("Babelfish lacks " + lacks)
	}
}

func (l live) source(t testing.TB, from connector.From) connector.Source {
	t.Helper()
	return must(l.db.Source(t.Context(), from))(t)
}

func (l live) destination(t testing.TB, name string) connector.Destination {
	t.Helper()
	return must(l.db.Destination(t.Context(), connector.Into{Table: name}))(t)
}

// convert reads text as a value of a column; "NULL" is NULL and 0x starts binary.
func convert(c table.Column, s string) (table.Value, error) {
	v := table.TextValue(s)
	if s == "NULL" {
		v = table.Value{}
	} else if digits, ok := strings.CutPrefix(s, "0x"); ok {
		v = table.Value{Kind: table.Binary, Bytes: fromHex(digits)}
	}
	return table.Convert(v, &table.Type{Kind: v.Kind}, &c.Type, new(table.Scratch))
}

// rowsOf converts lines whose cells are joined by "|".
func rowsOf(t testing.TB, columns []table.Column, lines ...string) table.List {
	t.Helper()
	var list table.List
	for _, line := range lines {
		var row table.Row
		for i, cell := range strings.Split(line, "|") {
			row = append(row, must(convert(columns[i], cell))(t))
		}
		list = append(list, row)
	}
	return list
}

func insert(t testing.TB, d connector.Destination, load connector.Load) error {
	t.Helper()
	tx := must(d.Begin(t.Context(), true))(t)
	defer tx.Rollback()
	if err := tx.Insert(t.Context(), load); err != nil {
		return err
	}
	return tx.Commit(t.Context())
}

// insertLines fills all columns of the table.
func insertLines(t testing.TB, d connector.Destination, lines ...string) error {
	t.Helper()
	columns := d.Shape().Columns
	return insert(t, d, connector.Load{Columns: columns, Rows: rowsOf(t, columns, lines...)})
}

func show(row table.Row) string {
	cells := make([]string, len(row))
	for i, v := range row {
		cells[i] = string(table.AppendText(nil, v))
	}
	return strings.Join(cells, "|")
}

// readLines returns the selected rows, sorted and joined by ";".
func readLines(t testing.TB, src connector.Source, selection connector.Selection) string {
	t.Helper()
	if selection.Columns == nil {
		selection.Columns = src.Shape().Columns
	}
	var lines []string
	check(t, src.Read(t.Context(), selection, func(row table.Row) error {
		lines = append(lines, show(row))
		return nil
	}))
	slices.Sort(lines)
	return strings.Join(lines, ";")
}
