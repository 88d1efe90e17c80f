package sync

import (
	"context"
	"errors"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/resolve"
	"deltasync/internal/testdb"
)

// audited notes in the table audit how many rows dst has before and after each run.
func audited(t *testing.T, db *testdb.DB, rows int) *tables {
	t.Helper()
	x := numbered(t, db, rows, plainDst)
	x.exec("CREATE TABLE audit (what varchar(10), n int)")
	x.job.Before = []Statement{{Source: "INSERT INTO audit SELECT 'before', COUNT(*) FROM dst"}}
	x.job.After = []Statement{{Destination: "INSERT INTO audit SELECT 'after', COUNT(*) FROM dst"}}
	return x
}

const countsAfter = "SELECT n FROM audit WHERE what = 'after' ORDER BY n"

func (x *tables) wantLastRun(want Outcome) {
	x.t.Helper()
	x.wantRows("SELECT outcome FROM deltasync_runs WHERE run_no = (SELECT MAX(run_no) FROM deltasync_runs)", string(want))
}

func TestBeforeMayMakeTheSourceAndAfterSeesAllRows(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := audited(t, db, 3)
		if _, err := x.try(t.Context(), Options{DryRun: true}); err != nil {
			t.Fatal(err)
		}
		x.wantRows("SELECT COUNT(*) FROM audit", "0")

		x.job.Source.Table = "staged"
		x.job.Before = append(x.job.Before,
			Statement{Source: "CREATE TABLE staged (id int NOT NULL PRIMARY KEY, note varchar(20))"}, Statement{Source: "INSERT INTO staged SELECT * FROM src"})
		if err := resolve.Check(t.Context(), []Job{x.job}, nil, true)[0]; err != nil {
			t.Errorf("the check ahead of the run: %v", err)
		}
		x.run()
		x.wantCopied()
		x.wantRows("SELECT n FROM audit ORDER BY what DESC", "0", "3")
		x.wantLastRun(OK)
	})
}

func TestAfterWaitsForTheRunThatCompletesTheTable(t *testing.T) {
	x := audited(t, testdb.SQLite(t), 30)
	x.interrupt(1)
	x.job.StopAfter = time.Nanosecond
	if s := x.run(); s.Status != Paused {
		t.Fatalf("status %s", s.Status)
	}
	x.wantRows(countsAfter)
	x.number(-1, 0)
	x.job.StopAfter = time.Hour
	x.run()
	x.wantRows(countsAfter, "32")
	x.wantRows("SELECT COUNT(*) FROM audit WHERE what = 'before'", "3")
}

// statementSpy calls seen ahead of each statement.
type statementSpy struct {
	connector.Database
	seen func(sql string)
}

func (s statementSpy) Execute(ctx context.Context, sql string) error {
	s.seen(sql)
	return s.Database.Execute(ctx, sql)
}

func TestARunIsUnfinishedAndHoldsItsTableUntilAfterHasRun(t *testing.T) {
	x := audited(t, testdb.Postgres(t), 3)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	seen := func(sql string) {
		if _, err := Run(t.Context(), x.job, Options{}); !errors.Is(err, ErrLocked) {
			t.Errorf("a second run gave %v", err)
		}
		if sql == x.job.After[0].Destination {
			x.wantLastRun("unfinished")
			stop()
		}
	}
	s, _ := x.try(resolve.WithOpener(ctx, func(ctx context.Context, url string, options connector.Options) (connector.Database, error) {
		db, err := open.Database(ctx, url, options)
		return &statementSpy{db, seen}, err
	}), Options{})
	if s.Status != Interrupted {
		t.Fatalf("status %s", s.Status)
	}
	x.wantRows("SELECT what FROM audit", "before")
	wantCounts(t, x.run(), "inserted=0")
	x.wantRows(countsAfter, "3")
	x.wantLastRun(OK)
}

func TestAFailedStatementFailsTheRun(t *testing.T) {
	x := audited(t, testdb.SQLite(t), 3)
	good, bad := x.job, Statement{Destination: "DELETE FROM nowhere"}
	x.job.Before = []Statement{bad}
	_ = x.fails("before, statement 1, on the destination", "nowhere")
	x.wantRows("SELECT COUNT(*) FROM dst", "0")
	x.job = good
	x.job.After = []Statement{bad, good.After[0]}
	_ = x.fails("after, statement 1")
	x.wantLastRun(Failed)
	x.wantRows(countsAfter)
	x.job = good
	x.run()
	x.wantRows(countsAfter, "3")
}

func TestStatementsRunOnceInEachDatabaseOfSeveralDestinations(t *testing.T) {
	x, other := audited(t, testdb.SQLite(t), 3), audited(t, testdb.SQLite(t), 0)
	x.job.Destinations = []Destination{x.job.Destination, {URL: x.URL, Table: "second", Create: true}, other.job.Destination}
	x.job.Destination = Destination{}
	for _, result := range RunAll(t.Context(), x.job, Options{}) {
		if result.Err != nil {
			t.Fatal(result.Err)
		}
	}
	x.wantRows("SELECT what FROM audit ORDER BY what", "after", "before")
	other.wantRows(countsAfter, "3")

	other.exec("DROP TABLE dst")
	if results := RunAll(t.Context(), x.job, Options{}); results[0].Err != nil || results[2].Err == nil {
		t.Fatalf("errors %v and %v", results[0].Err, results[2].Err)
	}
	x.wantRows(countsAfter, "3")
}
