package reference

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

func TestMain(m *testing.M) {
	code := testdb.Main(m)
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// scene is a database whose table src looks values up in its table dim.
type scene struct {
	*testdb.DB
	conn      connector.Database
	equalKeys func(context.Context, connector.Keys) ([]int, error)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newScene(t *testing.T, db *testdb.DB) *scene {
	t.Helper()
	db.Exec(t, "CREATE TABLE src (id int)", "CREATE TABLE dim (sk int)")
	conn := must(open.Database(t.Context(), db.URL, connector.Options{Workers: 2}))
	t.Cleanup(func() { _ = conn.Close() })
	return &scene{db, conn, must(conn.Destination(t.Context(), connector.Into{Table: "none"})).EqualKeys}
}

// fill makes a table anew.
func (x *scene) fill(t *testing.T, name, columns string, rows []string) *watched {
	t.Helper()
	x.Exec(t, "DROP TABLE "+name, "CREATE TABLE "+name+" ("+columns+")")
	for some := range slices.Chunk(rows, 500) {
		x.Exec(t, "INSERT INTO "+name+" VALUES ("+strings.Join(some, "), (")+")")
	}
	return &watched{Source: must(x.conn.Source(t.Context(), connector.From{Table: name}))}
}

// watched counts the reads of a source.
type watched struct {
	connector.Source
	loads, probes int
	open          bool
	// before, if set, hears of each read.
	before func()
}

func (w *watched) Read(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
	if selection.Match == nil {
		w.loads++
	} else {
		w.probes++
	}
	if w.before != nil {
		w.before()
	}
	w.open = true
	defer func() { w.open = false }()
	return w.Source.Read(ctx, selection, each)
}

func (w *watched) columns(names ...string) (columns []table.Column) {
	for _, name := range names {
		column, _ := w.Shape().Column(name)
		columns = append(columns, column)
	}
	return columns
}

func newSet(t *testing.T, memory int64) *Set {
	s := NewSet(memory, 1, func(_ context.Context, step func() error) error { return step() })
	t.Cleanup(s.Forget)
	return s
}

// byName takes sk from the row of dim that equals src in these columns.
func (x *scene) byName(s *Set, src, dim *watched, between []string, names ...string) *Lookup {
	spec := Spec{Name: "dim", ID: "dim", Source: dim, Match: dim.columns(names...), Between: dim.columns(between...), Seeks: true, EqualKeys: x.equalKeys}
	l := &Lookup{Table: s.Table(spec), Take: dim.columns("sk")[0], At: Input{Column: src.columns("d")[0]}, Missing: Substitute}
	for _, column := range src.columns(names...) {
		l.Match = append(l.Match, Input{Column: column})
	}
	return l
}

// readAll returns each row as its values joined by "|", with "!" for a cell error.
func readAll(t *testing.T, s *Set, src *watched, columns ...table.Column) (rows []string) {
	t.Helper()
	reading := Reading{Read: src.Read, Selection: connector.Selection{Columns: append(src.columns("id"), columns...)}, Blocks: src.Blocks()}
	if err := s.Read(t.Context(), reading, func(row table.Row) error {
		cells := make([]string, len(row))
		for i, v := range row {
			if cells[i] = string(table.AppendText(nil, v)); v.Kind == table.Faulty {
				cells[i] = "!"
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return rows
}

func wantRows(t *testing.T, got, want []string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("row %d is %s, want %s", i, got[i], want[i])
		}
	}
}
