package state_test

import (
	"crypto/rand"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/state"
	"deltasync/internal/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// fixture is a database with the table hist.
type fixture struct {
	*testing.T
	db   *testdb.DB
	hist connector.Destination
}

func onEachDatabase(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) { test(newFixture(t, db)) })
}

func newFixture(t *testing.T, db *testdb.DB) *fixture {
	f := &fixture{T: t, db: db}
	db.Exec(t, "CREATE TABLE hist (id integer)")
	database, err := open.Database(t.Context(), db.URL, connector.Options{Workers: 2})
	f.must(err)
	t.Cleanup(func() { _ = database.Close() })
	f.hist, err = database.Destination(t.Context(), connector.Into{Table: "hist"})
	f.must(err)
	return f
}

// owner returns the store of a runner that has just taken the table.
func (f *fixture) owner(job string) *state.Store {
	f.Helper()
	store := state.New(f.hist, job)
	f.must(store.Migrate(f.Context()))
	f.must(store.RaiseEpoch(f.Context()))
	return store
}

func newPlan(bounds ...[]byte) *checkpoint.Plan {
	return &checkpoint.Plan{
		RunID: rand.Text(), AsOf: time.Date(2026, 3, 1, 2, 3, 4, 5, time.UTC),
		Basis: checkpoint.Basis{Fingerprint: "f", TableID: "t", Rows: 1 << 40}, Ranges: checkpoint.Cut(bounds, false),
	}
}

// start stores a sweep.
func (f *fixture) start(store *state.Store, bounds ...[]byte) *checkpoint.Plan {
	f.Helper()
	plan := newPlan(bounds...)
	f.must(store.Start(f.Context(), plan, state.Intent{Pass: state.Sweep}, nil))
	return plan
}

func (f *fixture) runs(store *state.Store) []state.Run {
	f.Helper()
	runs, err := store.Runs(f.Context(), 100)
	f.must(err)
	return runs
}

// commit commits work, unless it fails.
func (f *fixture) commit(work func(connector.Tx) error) error {
	f.Helper()
	tx, err := f.hist.Begin(f.Context(), true)
	f.must(err)
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(f.Context())
}

func (f *fixture) checkpoint(store *state.Store, plan *checkpoint.Plan, r checkpoint.Range) error {
	return f.commit(func(tx connector.Tx) error { return store.Checkpoint(f.Context(), tx, plan, r) })
}

func (f *fixture) step(store *state.Store, plan *checkpoint.Plan, step state.Step) error {
	return f.commit(func(tx connector.Tx) error { return store.Step(f.Context(), tx, plan.RunID, step) })
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func (f *fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("got %v, want %v", err, want)
	}
}

func (f *fixture) says(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %v, want an error with %q", err, want)
	}
}
