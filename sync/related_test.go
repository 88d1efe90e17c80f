package sync

import (
	"context"
	"testing"
	"time"

	"deltasync/internal/testdb"
)

// headerAndLines has run the job of the headers, which it returns. Header 2 has then
// come into the source with its line.
func headerAndLines(t *testing.T, db *testdb.DB, dst string) (*tables, Job) {
	t.Helper()
	db.Exec(t, "CREATE TABLE src_head (id int NOT NULL PRIMARY KEY)", "CREATE TABLE head (id int NOT NULL PRIMARY KEY)", "INSERT INTO src_head VALUES (1)")
	x := newTables(t, db, "id int NOT NULL PRIMARY KEY, h int", dst)
	header := Job{Name: "header", Source: Source{URL: db.URL, Table: "src_head"}, Destination: Destination{URL: db.URL, Table: "head"}}
	if _, err := Run(t.Context(), header, Options{}); err != nil {
		t.Fatal(err)
	}
	x.exec("INSERT INTO src_head VALUES (2)", "INSERT INTO src VALUES (10, 1), (20, 2)")
	return x, header
}

func TestLinesWaitForAHeaderThatCameAfterItsJobHadRead(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x, header := headerAndLines(t, db, "id int NOT NULL PRIMARY KEY, h int REFERENCES head (id)")
		if _, err := x.try(t.Context(), Options{Needs: []Job{header}}); err != nil {
			t.Fatal(err)
		}
		x.wantRows("SELECT h FROM dst ORDER BY id", "1", "2")
		x.exec("INSERT INTO src VALUES (30, 3)")
		if _, err := x.try(t.Context(), Options{Needs: []Job{header}}); err == nil {
			t.Error("a line that has no header at all was not refused")
		}
	})
}

func lookUpHeader(x *tables) {
	x.job.Destination.Map = map[string]Mapping{"h": {Lookup: &Lookup{
		Table: "head", Match: map[string]Mapping{"id": {Column: "h"}}, Take: "id", Missing: ValueOnMissing, Value: new("-1"),
	}}}
}

func TestOnlyALineWithNoHeaderInTheSourceGetsTheStandIn(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x, header := headerAndLines(t, db, "id int NOT NULL PRIMARY KEY, h int")
		x.exec("INSERT INTO src VALUES (30, 3)")
		lookUpHeader(x)
		if _, err := x.try(t.Context(), Options{Needs: []Job{header}}); err != nil {
			t.Fatal(err)
		}
		x.wantRows("SELECT h FROM dst ORDER BY id", "1", "2", "-1")
	})
}

// whileHeld calls work while a run of the job holds its table, and lets that run go
// on once another has reserved the table.
func whileHeld(t *testing.T, db *testdb.DB, holder Job, work func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	holding, ended := make(chan struct{}), make(chan error)
	go func() {
		held := false
		_, err := Run(t.Context(), holder, Options{Progress: func(p Progress) {
			if held || p.RangesDone < p.Ranges {
				return
			}
			held = true
			close(holding)
			// Only a reservation has a lock with one key.
			for n := 0; n == 0 && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				_ = db.SQL.QueryRowContext(ctx, `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1
					AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`).Scan(&n)
			}
		}})
		ended <- err
	}()
	<-holding
	work()
	cancel()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestLinesWaitForARunOfTheHeadersThatIsAtWork(t *testing.T) {
	x, header := headerAndLines(t, testdb.Postgres(t), "id int NOT NULL PRIMARY KEY, h int")
	lookUpHeader(x)
	whileHeld(t, x.DB, header, func() {
		x.exec("INSERT INTO src_head VALUES (3)", "INSERT INTO src VALUES (30, 3)")
		if _, err := x.try(t.Context(), Options{Needs: []Job{header}}); err != nil {
			t.Error(err)
		}
	})
	x.wantRows("SELECT h FROM dst ORDER BY id", "1", "2", "3")
}

func TestANeededJobFinishesAPlanThoughItsCatchUpPauses(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 30, plainDst)
	x.job.StopAfter, x.job.Workers = time.Nanosecond, 1
	for runs := 1; runs < 10; runs++ {
		result := RunAll(t.Context(), x.job, Options{CatchUp: true})[0]
		if copied := x.Int(t, "SELECT COUNT(*) FROM dst") == 30; result.Err != nil || result.Status != Paused || result.Finished && !copied {
			t.Fatalf("run %d: %+v", runs, result)
		}
		if result.Finished {
			return
		}
	}
	t.Error("no run finished a plan")
}
