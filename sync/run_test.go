package sync

import (
	"errors"
	"testing"
	"time"

	"deltasync/internal/testdb"
)

func TestOnlyNewRowsAreFetchedAndInserted(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 100, "guid varchar(36) NOT NULL PRIMARY KEY, a_id int NOT NULL, note varchar(20), kept int DEFAULT 7")
		x.job.Destination.Map = map[string]Mapping{"A_ID": {Column: "ID"}, "guid": {Generate: GenerateUUID}}
		x.exec("DELETE FROM src WHERE id % 10 = 3")
		wantCounts(t, x.run(), "inserted=90 rows=90 skipped=0")
		wantCounts(t, x.run(), "inserted=0 rows=0 keys=90 skipped=90")
		x.insert("src", "(3, 'new')", "(53, 'new')", "(-5, NULL)")
		x.exec("UPDATE src SET note = 'changed' WHERE id = 4")
		wantCounts(t, x.run(), "inserted=3 rows=3 keys=93")
		x.wantRows("SELECT a_id, note, kept FROM dst WHERE a_id IN (-5, 3, 4) ORDER BY a_id", "-5|NULL|7", "3|new|7", "4|n4|7")
	})
}

func TestQueriesFiltersAndMapsDecideWhatArrives(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 30, "id int, note varchar(20) DEFAULT 'unset', twice int, plant varchar(9), run varchar(36), loaded date")
		plant := "it's"
		x.job.Source = Source{URL: db.URL, Query: "SELECT id, note FROM src WHERE id > 2", Where: "id < 5"}
		x.job.Destination.Key = []string{"id"}
		x.job.Destination.Map = map[string]Mapping{
			"note": {Default: true}, "twice": {SQL: "id * 2"}, "plant": {Value: &plant},
			"run": {Generate: GenerateRunID}, "loaded": {Generate: GenerateNow},
		}
		id := x.run().RunID
		x.wantRows("SELECT id, note, twice, plant, run FROM dst WHERE loaded IS NOT NULL ORDER BY id", "3|unset|6|it's|"+id, "4|unset|8|it's|"+id)
	})
}

func TestASourceWithNoIndexIsReadOnceAndCutAsItStreams(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, plainDst, plainDst)
		x.job.Destination.Key, x.job.Chunk.Rows = []string{"id"}, 10
		x.number(1, 45)
		first := x.interrupt(2)
		second := x.run()
		wantCounts(t, second, "rows=45 ranges=5 resumed=0")
		if second.Skipped != first.Inserted || first.Inserted < 20 {
			t.Errorf("first inserted %d, second skipped %d", first.Inserted, second.Skipped)
		}
		x.wantCopied()
	})
}

func TestAPlanThatNoLongerHoldsIsMadeAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for why, change := range map[string]func(*tables){
			"rows where the plan left": func(x *tables) { x.exec("DELETE FROM dst WHERE id = 2") },
			"no longer has rows":       func(x *tables) { x.exec("UPDATE dst SET id = -id") },
			"changed":                  func(x *tables) { x.job.Source.Where = "id > 0" },
		} {
			x := numbered(t, db, 50, plainDst)
			x.interrupt(2)
			change(x)
			wantCounts(t, x.run(), "resumed=0 keys=50")
			wantWords(t, x.log.String(), "planning again", why)
			x.exec("DELETE FROM dst WHERE id < 0")
			x.wantCopied()
		}
	})
}

func TestRestartDropsThePlan(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 50, plainDst)
	x.interrupt(2)
	summary, err := x.try(t.Context(), Options{Restart: true})
	if err != nil {
		t.Fatal(err)
	}
	wantCounts(t, summary, "resumed=0 keys=50")
	x.wantRows("SELECT outcome FROM deltasync_runs ORDER BY run_no", "abandoned", "ok")
}

func TestEvenTheShortestWindowMakesProgress(t *testing.T) {
	for _, src := range []string{"id int PRIMARY KEY, note varchar(20)", plainDst} {
		x := newTables(t, testdb.SQLite(t), src, plainDst)
		x.job.Destination.Key, x.job.Chunk.Rows, x.job.Workers, x.job.StopAfter = []string{"id"}, 10, 1, time.Nanosecond
		x.number(1, 40)
		pauses := 0
		for ; x.run().Status == Paused && pauses < 10; pauses++ {
		}
		if pauses < 3 || pauses > 5 {
			t.Errorf("%s: paused %d times", src, pauses)
		}
		x.wantCopied()
	}
}

func TestASecondRunIsLockedOut(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 20, plainDst)
		other := x.job
		other.Name, other.Destination.Table = "other", "DST"
		var refused error
		if _, err := x.try(t.Context(), Options{Progress: func(p Progress) {
			if p.RangesDone == 0 {
				_, refused = Run(t.Context(), other, Options{})
			}
		}}); err != nil || !errors.Is(refused, ErrLocked) {
			t.Errorf("first run: %v; second: %v", err, refused)
		}
		x.wantCopied()
	})
}

func TestARunWhoseEpochWasRaisedCommitsNothingMore(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 50, plainDst)
		x.job.Workers = 1
		summary, err := x.try(t.Context(), Options{Progress: func(p Progress) {
			if p.RangesDone == 1 {
				_, _ = db.SQL.Exec("UPDATE deltasync_tables SET epoch = epoch + 1")
			}
		}})
		if rows := db.Int(t, "SELECT COUNT(*) FROM dst"); !errors.Is(err, ErrLocked) || rows != summary.Inserted || rows > 15 {
			t.Errorf("%d rows, %d counted, error %v", rows, summary.Inserted, err)
		}
	})
}

func TestCheckpointsLostInAFailoverAreDoneAgain(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 50, plainDst)
	x.job.Workers = 1
	var lost int64
	summary, err := x.try(t.Context(), Options{Progress: func(p Progress) {
		if p.RangesDone == 1 && lost == 0 {
			lost = x.Int(t, `WITH undone AS (UPDATE deltasync_ranges SET done = 0, inserted_rows = 0, witness = '' WHERE done <> 0),
				gone AS (DELETE FROM dst RETURNING id) SELECT count(*) FROM gone`)
		}
	}})
	if err != nil || lost == 0 || summary.Inserted != 50+lost {
		t.Fatalf("the failover lost %d rows, and the run inserted %d; error %v", lost, summary.Inserted, err)
	}
	x.wantCopied()
}

func TestSourcesAreToldApartByAConstantInTheKey(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 15, "")
		x.job.Destination.Create, x.job.Destination.Key = true, []string{"plant", "id"}
		for _, plant := range []string{"a", "b"} {
			x.job.Name, x.job.Destination.Map = plant, map[string]Mapping{"plant": {Value: &plant}}
			wantCounts(t, x.run(), "inserted=15")
			wantCounts(t, x.run(), "inserted=0 skipped=15")
		}
		if result, err := Verify(t.Context(), x.job, VerifyOptions{Values: true}); err != nil || !result.Matches() || result.DestinationRows != 15 {
			t.Errorf("verify gave %+v, %v", result, err)
		}
	})
}

func TestADryRunCountsAndWritesNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, "id int PRIMARY KEY, code "+bytewise(db), "code "+caseless(t, db))
		x.job.Destination.Key = []string{"code"}
		x.insert("src", "(1, 'a')", "(2, 'A')", "(3, 'b')", "(4, 'c')")
		x.insert("dst", "('B')")
		summary, err := x.try(t.Context(), Options{DryRun: true})
		if err != nil || len(summary.Columns) != 1 || !summary.Columns[0].Key {
			t.Fatalf("summary %+v, error %v", summary, err)
		}
		wantCounts(t, summary, "keys=4 inserted=2 duplicates=1 skipped=1")
		if _, err := db.SQL.Exec("SELECT 1 FROM deltasync_runs"); err == nil {
			t.Error("the state tables were created")
		}
		wantCounts(t, x.run(), "keys=4 inserted=2 duplicates=1 skipped=1")
	})
}

func TestStateThatCannotBeReadIsAnError(t *testing.T) {
	for damage, word := range map[string]string{
		"UPDATE deltasync_format SET format_version = 99":                 "upgrade deltasync",
		"DROP TABLE deltasync_format":                                     "deltasync_format is missing",
		"DROP TABLE deltasync_ranges":                                     "deltasync_ranges is missing",
		"UPDATE deltasync_ranges SET low_bound = 'zz'":                    "damaged",
		"UPDATE deltasync_ranges SET low_bound = '02ff'":                  "damaged",
		"UPDATE deltasync_ranges SET witness = '02ff' WHERE range_no = 1": "damaged",
		"DELETE FROM deltasync_ranges WHERE range_no = 4":                 "damaged",
		"DELETE FROM deltasync_ranges WHERE range_no > 3":                 "damaged",
	} {
		x := numbered(t, testdb.SQLite(t), 50, plainDst)
		x.interrupt(1)
		x.exec(damage)
		_ = x.fails("state tables", word)
	}
}

func TestOldRunsArePruned(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 1, plainDst)
	for range 22 {
		x.run()
	}
	x.wantRows("SELECT COUNT(*), MAX(run_no), (SELECT COUNT(DISTINCT run_id) FROM deltasync_ranges) FROM deltasync_runs", "20|22|20")
}

func TestWritesFollowTheClusteredKey(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 0, "note varchar(20), id int, PRIMARY KEY (note DESC, id)")
	x.exec("DROP TABLE dst", "CREATE TABLE dst (note varchar(20), id int, PRIMARY KEY (note DESC, id)) WITHOUT ROWID",
		"CREATE TABLE arrivals (id int)", "CREATE TRIGGER arrived AFTER INSERT ON dst BEGIN INSERT INTO arrivals VALUES (new.id); END")
	x.insert("src", "(1, 'b')", "(2, 'c')", "(3, 'a')", "(-4, 'b')")
	x.run()
	x.wantRows("SELECT id FROM arrivals ORDER BY rowid", "2", "-4", "1", "3")
}
