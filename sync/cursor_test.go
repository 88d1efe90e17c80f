package sync

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/doctor"
	"deltasync/internal/testdb"
)

// byCursor is numbered with a cursor on id that goes back over nothing.
func byCursor(t *testing.T, db *testdb.DB, n int, dst string) *tables {
	t.Helper()
	x := numbered(t, db, n, dst)
	x.job.Changes = Changes{Cursor: "id", Overlap: new(time.Duration(0))}
	return x
}

func (x *tables) wantPass(pass, counts string) Summary {
	x.t.Helper()
	summary := x.run()
	if wantCounts(x.t, summary, counts); summary.Pass != pass {
		x.t.Errorf("the pass was a %s, want a %s", summary.Pass, pass)
	}
	return summary
}

func TestACursorReadsOnlyNewRowsAndLoadsNoCache(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := byCursor(t, db, 50, plainDst)
		x.wantPass("sweep", "inserted=50")
		x.wantPass("cursor", "keys=0")
		x.number(51, 55)
		if summary := x.wantPass("cursor", "keys=5 rows=5 inserted=5 ranges=1"); summary.Position != "55" || summary.Lookup.Probed < 5 {
			t.Errorf("got %+v", summary)
		}
		history, err := Status(t.Context(), x.job)
		if err != nil || history.Position != "55" || history.Runs[0].Pass != "cursor" || !history.SweptAt.Equal(history.Runs[2].AsOf) {
			t.Errorf("status gave %+v, error %v", history, err)
		}
		x.wantCopied()
	})
}

func TestATimeCursorKeepsAllItsDigits(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		column := map[string]string{"sqlserver": "datetime2(7)", "postgres": "timestamp", "sqlite": "text"}[db.Dialect]
		x := newTables(t, db, "id int NOT NULL PRIMARY KEY, note varchar(20), at "+column, plainDst)
		x.job.Changes = Changes{Cursor: "at", Overlap: new(time.Duration(0))}
		x.insert("src", "(1, 'a', '2026-01-31 02:00:00.123455')", "(2, 'b', '2026-01-31 02:00:00.123456')", "(3, 'c', NULL)")
		x.wantPass("sweep", "inserted=3")
		x.insert("src", "(4, 'd', '2026-01-31 02:00:00.123457')", "(5, 'e', NULL)")
		wantWords(t, x.wantPass("cursor", "inserted=1").Position, "02:00:00.123457")
		if summary, err := x.try(t.Context(), Options{Sweep: true}); err != nil || summary.Inserted != 1 {
			t.Errorf("the sweep gave %+v, error %v", summary, err)
		}
		// Rows may be given the highest time for as long as the source's clock shows it.
		time.Sleep(time.Second)
		x.run()
		x.wantPass("cursor", "keys=0")
		x.wantCopied()
	})
}

func TestWhatVoidsACursor(t *testing.T) {
	for why, change := range map[string]func(*tables){
		"no longer has rows":      func(x *tables) { x.exec("DELETE FROM dst") },
		"was created again":       func(x *tables) { x.exec("DROP TABLE dst", "CREATE TABLE dst ("+plainDst+")") },
		"highest value fell":      func(x *tables) { x.exec("DELETE FROM src WHERE id > 10") },
		"its columns changed":     func(x *tables) { x.job.Source.Where = "id <> 0" },
		"the source or the chang": func(x *tables) { x.exec("ALTER TABLE src RENAME TO was", "CREATE TABLE src (LIKE was INCLUDING ALL)") },
	} {
		x := byCursor(t, testdb.Postgres(t), 20, plainDst)
		x.job.Sweep.Never = true
		x.run()
		change(x)
		x.insert("src", "(-1, 'low')")
		x.wantPass("sweep", "")
		x.wantRows("SELECT id FROM src EXCEPT SELECT id FROM dst")
		x.wantPass("cursor", "keys=0")
		wantWords(t, x.log.String(), why)
	}
}

func TestACursorsUpperBoundSurvivesAResume(t *testing.T) {
	x := byCursor(t, testdb.Postgres(t), 10, "id int PRIMARY KEY, note text")
	x.run()
	x.number(11, 60)
	x.interrupt(2)
	x.number(61, 62)
	// The plan's 32 keys leave the cursor at 60, so the fresh pass reads two of them again.
	if summary := x.wantPass("cursor", "resumed=2 keys=34 inserted=32"); summary.Position != "62" {
		t.Errorf("the cursor stands at %s", summary.Position)
	}
	x.wantCopied()
}

func TestRowsRefusedBehindACursorAreTriedAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := byCursor(t, db, 5, "id int, note varchar(20) NOT NULL CHECK (note <> 'bad')")
		x.useRejects()
		x.insert("src", "(6, 'bad')")
		x.wantPass("sweep", "inserted=5 rejected=1")
		x.insert("src", "(7, NULL)", "(8, 'bad')", "(9, 'ok')")
		x.wantPass("cursor", "inserted=1 rejected=3")
		x.exec("UPDATE src SET note = 'ok' WHERE id IN (6, 7)", "DELETE FROM src WHERE id = 8")
		x.wantPass("cursor", "inserted=2 rejected=0")
		x.wantRows("SELECT job FROM deltasync_retries")
		x.wantCopied()
	})
}

func TestVersionsByACursorLeaveDeletesToTheSweep(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, "id int NOT NULL PRIMARY KEY, note varchar(20), changed int", "")
		x.job.Mode, x.job.Destination.Create, x.job.Changes.Cursor = Versions, true, "changed"
		x.insert("src", "(1, 'a', 1)", "(2, 'a', 2)")
		x.run()
		x.exec("UPDATE src SET note = 'b', changed = 3 WHERE id = 2", "DELETE FROM src WHERE id = 1")
		x.wantPass("cursor", "inserted=1")
		x.wantPass("cursor", "inserted=0 skipped=1")
		x.job.Sweep.Every = time.Nanosecond
		x.wantPass("sweep", "inserted=1")
		x.wantHistory("1 = 1", "1|1|a", "1|2|(a)", "2|1|a", "2|2|b")
	})
}

func TestARunnersCacheStaysWarmUntilAnotherRunComesBetween(t *testing.T) {
	for _, mode := range []Mode{NewRows, Versions} {
		x := numbered(t, testdb.Postgres(t), 20, "")
		x.job.Mode, x.job.Destination.Create, x.job.Changes.Cursor, x.job.Duplicates = mode, true, "id", FailOnDuplicates
		runner := NewRunner(x.job)
		defer runner.Close()
		wantRun := func(counts string, probes int64) {
			t.Helper()
			summary, err := runner.Run(t.Context(), Options{})
			if wantCounts(t, summary, counts); err != nil || summary.Lookup.Probed != probes {
				t.Fatalf("%s: %+v, error %v", mode, summary, err)
			}
		}
		wantRun("inserted=20", 0)
		x.number(21, 22)
		// A stored row may have been deleted since, but a new key needs no probe.
		wantRun("inserted=2 skipped=20 duplicates=0", 20)
		x.number(23, 24)
		x.run()
		x.number(25, 25)
		summary, err := runner.Run(t.Context(), Options{})
		if wantCounts(t, summary, "inserted=1 skipped=24"); err != nil || summary.Lookup.Probed < 25 {
			t.Fatalf("%s: %+v, error %v", mode, summary, err)
		}
		x.wantCopied()
	}
}

func TestDoctorWantsAnIndexOnTheCursor(t *testing.T) {
	x := newTables(t, testdb.SQLite(t), "id int PRIMARY KEY, note text, changed int", plainDst)
	x.job.Changes.Cursor = "changed"
	diagnosis, err := doctor.Examine(t.Context(), x.job)
	wantWords(t, fmt.Sprint(diagnosis.Findings, err), "the cursor changed has no index", "even a run with few changes scans the table")
}

func TestMistakesInChangesAreRefusedByName(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 1, plainDst)
	sound := x.job
	for words, change := range map[string]func(*Job){
		"changes.cursor: note is":     func(j *Job) { j.Changes.Cursor = "note" },
		"changes.cursor: the source":  func(j *Job) { j.Changes.Cursor = "nope" },
		"set one of cursor and feed":  func(j *Job) { j.Changes = Changes{Cursor: "id", Feed: LogicalFeed} },
		"source.where cannot go with": func(j *Job) { j.Changes.Feed, j.Source.Where = LogicalFeed, "id <> 0" },
		"map.note.sql cannot go with": func(j *Job) {
			j.Changes.Feed, j.Destination.Map = LogicalFeed, map[string]Mapping{"note": {SQL: "'x'"}}
		},
		"REPLICA IDENTITY FULL":        func(j *Job) { j.Changes.Feed = LogicalFeed },
		"changes.feed: ":               func(j *Job) { j.Changes.Feed = CDCFeed },
		"sweep.cron must be minute (0": func(j *Job) { j.Changes.Cursor, j.Sweep.Cron = "id", "CRON_TZ=UTC" },
		"needs mode: versions":         func(j *Job) { j.Destination.Map = map[string]Mapping{"note": {Generate: GenerateHash}} },
	} {
		x.job = sound
		change(&x.job)
		if err := x.fails(words); !errors.As(err, new(*JobError)) {
			t.Errorf("%v is not the job's mistake", err)
		}
	}
	x.wantRows("SELECT tablename FROM pg_tables WHERE tablename LIKE 'deltasync%'")
}

func TestFailingTheNthOperationOfVersionsLosesAndDoublesNothing(t *testing.T) {
	for _, pass := range []string{"sweep", "cursor"} {
		for name, kind := range map[string]*fault{"answer lost": {class: connector.Transient}, "crash": {crash: true}} {
			t.Run(pass+", "+name, func(t *testing.T) {
				t.Parallel()
				for n, struck := int64(1), true; struck && !t.Failed(); n++ {
					f := &fault{n: n, class: kind.class, after: true, crash: kind.crash}
					versionsUnder(t, f, pass)
					if struck = f.struck(); t.Failed() || !struck && n < 40 {
						t.Errorf("at operation %d", n)
					}
				}
			})
		}
	}
}

func versionsUnder(t *testing.T, f *fault, pass string) {
	x := newTables(t, testdb.SQLite(t), "id int NOT NULL PRIMARY KEY, note text, changed int", "id int, note text CHECK (note <> 'bad')")
	x.job.Mode, x.job.Destination.Create, x.job.Chunk.Rows = Versions, true, 2
	x.job.Changes = Changes{Cursor: "changed", Overlap: new(time.Duration(0))}
	x.useRejects()
	x.insert("src", "(1, 'a', 1)", "(2, 'a', 1)", "(3, 'bad', 1)")
	x.run()
	x.exec("UPDATE src SET note = 'b', changed = 2 WHERE id = 1; UPDATE src SET note = 'a' WHERE id = 3; INSERT INTO src VALUES (4, 'a', 2), (5, 'a', 2)")
	want := []string{"1|1|a", "1|2|b", "2|1|a", "3|1|a", "4|1|a", "5|1|a"}
	if pass == "sweep" {
		x.exec("DELETE FROM src WHERE id = 2")
		x.job.Sweep.Every, want = time.Nanosecond, append(want[:3:3], "2|2|(a)", "3|1|a", "4|1|a", "5|1|a")
	}
	if _, err := f.run(t.Context(), x.job); f.crash && f.struck() {
		x.run()
	} else if err != nil {
		t.Error(err)
	}
	x.wantHistory("true", want...)
}
