package sync

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/resolve"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

// fault fails the Nth operation on any connector, before or after its effect.
type fault struct {
	n     int64
	after bool
	class connector.Class
	// crash also fails all later operations, as a process that died would.
	crash bool

	operations, scans atomic.Int64
	fired             atomic.Bool
}

var errInjected = errors.New("injected fault")

func (f *fault) struck() bool { return f.fired.Load() }

// strikes counts the random faults of a property test, and those that came
// before their run's end.
type strikes struct{ set, struck int }

// countStrikes fails t if it sets several faults, and none strikes.
func countStrikes(t *testing.T) *strikes {
	s := new(strikes)
	t.Cleanup(func() {
		if s.set > 5 && s.struck == 0 {
			t.Errorf("none of %d faults struck", s.set)
		}
	})
	return s
}

func (s *strikes) add(faults ...*fault) {
	for _, f := range faults {
		if s.set++; f.struck() {
			s.struck++
		}
	}
}

func (f *fault) do(operation func() error) error {
	n := f.operations.Add(1)
	if f.n == 0 || n < f.n || n > f.n && !f.crash {
		return operation()
	}
	f.fired.Store(true)
	if f.after && n == f.n {
		if err := operation(); err != nil {
			return err
		}
	}
	return &connector.Error{Class: f.class, Err: errInjected}
}

func guarded[T any](f *fault, operation func() (T, error)) (result T, err error) {
	err = f.do(func() (err error) {
		result, err = operation()
		return err
	})
	return result, err
}

func (f *fault) run(ctx context.Context, job Job) (Summary, error) {
	return Run(f.context(ctx), job, Options{})
}

// context makes the databases that are opened in it faulty.
func (f *fault) context(ctx context.Context) context.Context {
	return resolve.WithOpener(ctx, func(ctx context.Context, url string, options connector.Options) (connector.Database, error) {
		db, err := open.Database(ctx, url, options)
		if err != nil {
			return nil, err
		}
		return faultyDatabase{db, f}, nil
	})
}

type faultyDatabase struct {
	connector.Database
	*fault
}

func (d faultyDatabase) Source(ctx context.Context, from connector.From) (connector.Source, error) {
	source, err := guarded(d.fault, func() (connector.Source, error) { return d.Database.Source(ctx, from) })
	return faultySource{source, d.fault}, err
}

func (d faultyDatabase) Destination(ctx context.Context, into connector.Into) (connector.Destination, error) {
	destination, err := guarded(d.fault, func() (connector.Destination, error) { return d.Database.Destination(ctx, into) })
	return faultyDestination{destination, d.fault}, err
}

type faultySource struct {
	connector.Source
	*fault
}

func (s faultySource) Bounds(ctx context.Context, columns []table.Column, rows int64) ([]table.Row, error) {
	return guarded(s.fault, func() ([]table.Row, error) { return s.Source.Bounds(ctx, columns, rows) })
}

func (s faultySource) Read(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
	return s.do(func() error { return s.Source.Read(ctx, selection, each) })
}

func (s faultySource) Within(span connector.Span) connector.Source {
	return faultySource{s.Source.Within(span), s.fault}
}

func (s faultySource) Highest(ctx context.Context, column table.Column) (value table.Value, exact bool, err error) {
	err = s.do(func() (err error) {
		value, exact, err = s.Source.Highest(ctx, column)
		return err
	})
	return value, exact, err
}

func (s faultySource) Digester(columns []table.Column) connector.Digester {
	return s.digester(s.Source.Digester(columns))
}

type faultyDigester struct {
	connector.Digester
	*fault
}

func (f *fault) digester(d connector.Digester) connector.Digester {
	if d == nil {
		return nil
	}
	return faultyDigester{d, f}
}

func (d faultyDigester) Digests(ctx context.Context, spans []*connector.Span) ([]connector.Digest, error) {
	return guarded(d.fault, func() ([]connector.Digest, error) { return d.Digester.Digests(ctx, spans) })
}

func (d faultyDigester) Read(ctx context.Context, span *connector.Span, keysOnly bool, each func(table.Row) error) (connector.Digest, error) {
	return guarded(d.fault, func() (connector.Digest, error) { return d.Digester.Read(ctx, span, keysOnly, each) })
}

func (s faultySource) Feed(ctx context.Context, request connector.FeedRequest) (connector.Feed, error) {
	return guarded(s.fault, func() (connector.Feed, error) { return s.Source.(connector.FeedSource).Feed(ctx, request) })
}

type faultyDestination struct {
	connector.Destination
	*fault
}

func (d faultyDestination) Scan(ctx context.Context, columns []table.Column, scope []connector.Constant, keysOnly bool, each func(table.Row) error) error {
	return d.do(func() error { return d.Destination.Scan(ctx, columns, scope, keysOnly, each) })
}

func (d faultyDestination) ScanSpan(ctx context.Context, columns []table.Column, scope []connector.Constant, span connector.Span, keysOnly bool, each func(table.Row) error) error {
	return d.do(func() error { return d.Destination.ScanSpan(ctx, columns, scope, span, keysOnly, each) })
}

func (d faultyDestination) Digester(columns []table.Column, scope []connector.Constant) connector.Digester {
	return d.digester(d.Destination.Digester(columns, scope))
}

func (d faultyDestination) Probe(ctx context.Context, keys connector.Keys, scope []connector.Constant) ([]bool, error) {
	d.scans.Add(1)
	return guarded(d.fault, func() ([]bool, error) { return d.Destination.Probe(ctx, keys, scope) })
}

func (d faultyDestination) Fetch(ctx context.Context, columns []table.Column, keys connector.Keys, scope []connector.Constant, each func(int, table.Row) error) error {
	return d.do(func() error { return d.Destination.Fetch(ctx, columns, keys, scope, each) })
}

func (d faultyDestination) FetchLatest(ctx context.Context, columns []table.Column, keys connector.Keys, scope []connector.Constant, version table.Column, each func(int, table.Row) error) error {
	return d.do(func() error { return d.Destination.FetchLatest(ctx, columns, keys, scope, version, each) })
}

func (d faultyDestination) First(ctx context.Context, columns []table.Column, scope []connector.Constant) (table.Row, error) {
	return guarded(d.fault, func() (table.Row, error) { return d.Destination.First(ctx, columns, scope) })
}

func (d faultyDestination) EqualKeys(ctx context.Context, keys connector.Keys) ([]int, error) {
	return guarded(d.fault, func() ([]int, error) { return d.Destination.EqualKeys(ctx, keys) })
}

func (d faultyDestination) Normalize(ctx context.Context, column table.Column, values table.Rows, each func(int, table.Value)) error {
	return d.do(func() error { return d.Destination.Normalize(ctx, column, values, each) })
}

func (d faultyDestination) Lock(ctx context.Context) (connector.Lock, error) {
	lock, err := guarded(d.fault, func() (connector.Lock, error) { return d.Destination.Lock(ctx) })
	if err != nil && lock != nil {
		lock.Release()
	}
	return lock, err
}

func (d faultyDestination) Begin(ctx context.Context, write bool) (connector.Tx, error) {
	tx, err := guarded(d.fault, func() (connector.Tx, error) { return d.Destination.Begin(ctx, write) })
	if err != nil && tx != nil {
		tx.Rollback()
	}
	return faultyTx{tx, d.fault}, err
}

type faultyTx struct {
	connector.Tx
	*fault
}

func (t faultyTx) Insert(ctx context.Context, load connector.Load) error {
	return t.do(func() error { return t.Tx.Insert(ctx, load) })
}

func (t faultyTx) Update(ctx context.Context, edit connector.Edit) (int64, error) {
	return guarded(t.fault, func() (int64, error) { return t.Tx.Update(ctx, edit) })
}

func (t faultyTx) Delete(ctx context.Context, edit connector.Edit) (int64, error) {
	return guarded(t.fault, func() (int64, error) { return t.Tx.Delete(ctx, edit) })
}

func (t faultyTx) Exec(ctx context.Context, sql string, args ...table.Value) (int64, error) {
	return guarded(t.fault, func() (int64, error) { return t.Tx.Exec(ctx, sql, args...) })
}

func (t faultyTx) ExecAll(ctx context.Context, statements connector.Statements) ([]connector.Result, error) {
	return guarded(t.fault, func() ([]connector.Result, error) { return t.Tx.ExecAll(ctx, statements) })
}

func (t faultyTx) Query(ctx context.Context, sql string, args ...table.Value) (table.List, error) {
	return guarded(t.fault, func() (table.List, error) { return t.Tx.Query(ctx, sql, args...) })
}

func (t faultyTx) Commit(ctx context.Context) error {
	return t.do(func() error { return t.Tx.Commit(ctx) })
}

func TestFailingTheNthOperationLosesAndDoublesNothing(t *testing.T) {
	for source, primary := range map[string]string{"ranges": "PRIMARY KEY", "stream": ""} {
		for name, kind := range map[string]*fault{
			"transient": {class: connector.Transient}, "answer lost": {class: connector.Transient, after: true},
			"crash": {crash: true, after: true},
		} {
			t.Run(source+", "+name, func(t *testing.T) {
				t.Parallel()
				n := int64(1)
				for survives(t, primary, &fault{n: n, class: kind.class, after: kind.after, crash: kind.crash}) {
					n++
				}
				if n < 50 {
					t.Errorf("the run had only %d operations", n)
				}
			})
		}
	}
}

// survives runs a job with twins, a refused row and an index to rebuild under a
// fault, and reports whether the fault struck.
func survives(t *testing.T, primary string, f *fault) bool {
	x := newTables(t, testdb.SQLite(t), "n int NOT NULL "+primary+", id text, note text", "id text COLLATE NOCASE, note text CHECK (note <> 'bad')")
	x.job.Destination.Key, x.job.Destination.Indexes, x.job.Chunk.Rows = []string{"id"}, RebuildIndexes, 3
	x.useRejects()
	x.exec(`CREATE INDEX by_note ON dst (note); INSERT INTO dst VALUES ('OLD', 'x');
		INSERT INTO src VALUES (1, 'a', 'x'), (2, 'A', 'x'), (3, 'old', 'x'), (4, 'b', 'bad'), (5, 'c', 'x'), (6, 'a', 'x')`)
	summary, err := f.run(t.Context(), x.job)
	switch {
	case f.crash && f.struck():
		x.run()
	case err != nil || summary.Inserted != 2:
		t.Fatalf("operation %d: inserted %d, error %v", f.n, summary.Inserted, err)
	}
	x.wantRows("SELECT lower(id) FROM dst ORDER BY 1", "a", "c", "old")
	if rejected := x.rejects(); len(rejected) == 0 || rejected[0] != `"b"|bad` || len(x.indexes()) != 1 || t.Failed() {
		t.Fatalf("operation %d: rejects %q, indexes %q", f.n, rejected, x.indexes())
	}
	return f.struck()
}

func TestRangesShareTheScansOfAKeyWithNoIndex(t *testing.T) {
	db := testdb.Postgres(t)
	x := newTables(t, db, "n int PRIMARY KEY, id text", "id "+caseless(t, db))
	x.job.Destination.Key, x.job.Chunk.Rows = []string{"id"}, 100
	x.exec("INSERT INTO src SELECT n, 'k' || n FROM generate_series(1, 10000) n", "INSERT INTO dst SELECT upper(id) FROM src")
	counter := new(fault)
	summary, err := counter.run(t.Context(), x.job)
	if scans := counter.scans.Load(); err != nil || summary.Skipped != 10000 || scans > int64(summary.Ranges)/3 {
		t.Errorf("%d scans for %+v, error %v", scans, summary, err)
	}
}
