package sync

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"deltasync/internal/testdb"
)

// payments has a key that no index of the source keeps unique, and a cursor column n.
func payments(t *testing.T, db *testdb.DB) *tables {
	t.Helper()
	x := newTables(t, db, "n int NOT NULL PRIMARY KEY, "+plainDst, plainDst)
	x.job.Destination.Key, x.job.Chunk.Rows = []string{"id"}, 2
	x.insert("src", "(1, 7, 'first')", "(2, 2, 'x')", "(3, 3, 'x')", "(4, 4, 'x')", "(5, 5, 'x')")
	return x
}

func (x *tables) verified(values bool) Comparison {
	x.t.Helper()
	c, err := Verify(x.t.Context(), x.job, VerifyOptions{Values: values})
	if err != nil {
		x.t.Fatal(err)
	}
	return c
}

func TestTwoRowsWithOneKeyStopTheRunUnlessTheyAreEqual(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := payments(t, db)
		x.insert("src", "(6, 7, 'second')")
		_ = x.fails("row id=7", "more than once", "duplicates: first")
		x.wantRows("SELECT COUNT(*) FROM dst", "0")

		x.exec("UPDATE src SET note = 'first' WHERE n = 6")
		wantCounts(t, x.run(), "inserted=5 duplicates=1 rejected=0")
		if c := x.verified(false); !c.Matches() || c.Repeated != 1 {
			t.Errorf("verify gave %+v", c)
		}
	})
}

func TestASecondRowThatComesAfterARunStopsTheNextOrIsRejected(t *testing.T) {
	for name, change := range map[string]func(*Job){
		"table":  func(*Job) {},
		"query":  func(j *Job) { j.Source.Table, j.Source.Query = "", "SELECT n, id, note FROM src" },
		"cursor": func(j *Job) { j.Changes = Changes{Cursor: "n", Overlap: new(time.Duration(0))} },
	} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				x := payments(t, db)
				change(&x.job)
				x.run()
				x.exec("UPDATE src SET note = 'updated', n = 6 WHERE id = 2")
				wantCounts(t, x.run(), "inserted=0 rejected=0")

				x.insert("src", "(7, 7, 'second')")
				_ = x.fails("row id=7", "more than once")
				if c := x.verified(false); c.Matches() || fmt.Sprint(c.Samples.Conflicting) != "[id=7]" {
					t.Errorf("verify gave %+v", c)
				}
				x.useRejects()
				summary, err := x.try(t.Context(), Options{Restart: true})
				if wantCounts(t, summary, "inserted=0 duplicates=1 rejected=1"); err != nil {
					t.Fatal(err)
				}
				x.wantRejects("7|second")

				x.job.Duplicates = KeepFirst
				wantCounts(t, x.run(), "inserted=0 rejected=0")
				if c := x.verified(true); c.Conflicting != 0 || c.Repeated != 1 {
					t.Errorf("verify gave %+v", c)
				}
			})
		})
	}
}

func TestACursorDoesNotTakeADuplicateForAVersion(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := payments(t, db)
		x.job.Mode, x.job.Destination.Create, x.job.Destination.Columns = Versions, true, []string{"note"}
		x.job.Changes = Changes{Cursor: "n", Overlap: new(time.Duration(0))}
		x.insert("src", "(6, 5, 'x')")
		x.wantPass("sweep", "inserted=5 duplicates=1")
		x.exec("UPDATE src SET note = 'updated', n = 7 WHERE id = 2")
		x.wantPass("cursor", "inserted=1")
		x.insert("src", "(8, 7, 'second')")
		_ = x.fails("row id=7", "more than once")
		x.job.Duplicates = KeepFirst
		x.wantPass("cursor", "inserted=0 duplicates=1")
		x.wantHistory("id IN (2, 7)", "2|1|x", "2|2|updated", "7|1|first")
	})
}

func TestRowsOfFilesAreSkippedOnlyIfTheyAreTheStoredOnes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, plainDst)
		x.write("a.csv", "id,note\n1,a\n2,b\n1,other\n")
		_ = x.fails("row id=1", "more than once")
		x.wantRows("SELECT COUNT(*) FROM dst", "0")
		x.write("a.csv", "id,note\n1,a\n2,b\n1,a\n")
		x.want(0, "inserted=2 duplicates=1")
		x.write("a.csv", "id,note\n1,a\n2,updated\n")
		x.want(0, "inserted=0 skipped=2")
		x.write("a.csv", "id,note\n1,a\n2,b\n2,other\n")
		_ = x.fails("row id=2", "more than once")
		x.write("a.csv", "id,note\n1,a\n2,b\n")
		x.want(0, "inserted=0 skipped=2")

		x.write("b.csv", "id,note\n1,a\n3,c\n")
		x.want(1, "inserted=1 skipped=1")
		x.write("b.csv", "id,note\n3,c\n1,other\n")
		_ = x.fails("row id=1", "a.csv and b.csv")
		x.write("b.csv", "id,note\n3,c\n")
		x.want(1, "inserted=0")

		x.job.Source.File = filepath.Join(x.path, "c*.csv")
		x.write("c.csv", "id,note\n4,d\n1,other\n")
		_ = x.fails("row id=1", "c.csv", "mode: versions")
		x.useRejects()
		x.want(0, "inserted=1 rejected=1")
		x.want(0, "inserted=0 rejected=1")
		x.wantRejects("1|other", "1|other")
	})
}

func TestASecondSnapshotFileIsNotAdvisedToKeepTheFirstRow(t *testing.T) {
	for _, mode := range []Mode{NewRows, Versions} {
		x := newFolder(t, testdb.SQLite(t), plainDst)
		x.job.Mode, x.job.Destination.Create = mode, true
		x.write("monday.csv", "id,note\n1,a\n2,b\n")
		x.run()
		x.write("tuesday.csv", "id,note\n1,a\n2,changed\n")
		if err := x.fails("row id=2", "tuesday.csv", "source.each_file"); strings.Contains(err.Error(), "first") {
			t.Error(err)
		}
	}
}

func TestAFileKeyedByItsLinesMayGrowButNotBeOverwritten(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, "name varchar(20), line int, note varchar(20)")
		x.job.Destination.Key = []string{"name", "line"}
		x.job.Destination.Map = map[string]Mapping{"name": {Generate: GenerateFileName}, "line": {Generate: GenerateLine}}
		x.write("a.csv", "note\na\nb\n")
		x.run()
		x.write("a.csv", "note\na\nb\nc\n")
		x.want(0, "inserted=1 skipped=2")

		x.exec("ALTER TABLE dst ADD more varchar(20)")
		x.write("a.csv", "note,more\na,1\nb,2\nc,3\n")
		x.want(0, "inserted=0 skipped=3")

		x.job.Chunk.Rows = 1
		x.write("a.csv", "note,more\nw,1\nx,2\ny,3\nz,4\n")
		_ = x.fails("overwritten", "destination.key")
		x.wantRows("SELECT note FROM dst ORDER BY line", "a", "b", "c")
		if c := x.verified(false); c.Different != 3 {
			t.Errorf("verify gave %+v", c)
		}
	})
}

func TestKeysThatAreUsedAgainStopTheRun(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		identity := map[string]string{"postgres": "int GENERATED ALWAYS AS IDENTITY", "sqlite": "INTEGER", "sqlserver": "int IDENTITY"}[db.Dialect]
		restart := map[string]string{"postgres": "TRUNCATE src RESTART IDENTITY", "sqlite": "DELETE FROM src", "sqlserver": "TRUNCATE TABLE src"}[db.Dialect]
		for _, cursor := range []string{"id", ""} {
			x := newTables(t, db, "id "+identity+" PRIMARY KEY, note varchar(20), paid int", plainDst+", paid int")
			x.job.Name, x.job.Changes.Cursor = "by "+cursor, cursor
			x.insert("src (note, paid)", "('a', 0)", "('b', 0)", "('c', 0)", "('d', 0)", "('e', 0)")
			x.run()
			x.exec("UPDATE src SET paid = 1", "DELETE FROM src WHERE id = 5")
			wantCounts(t, x.run(), "inserted=0")

			x.exec(restart)
			x.run()
			x.insert("src (note, paid)", "('v', 0)", "('w', 0)", "('x', 0)")
			_ = x.fails("keys are being used again", "destination.key")
			if db.Dialect == "postgres" {
				x.insert("src (note, paid)", "('y', 0)", "('z', 0)", "('past the old keys', 0)")
			}
			_ = x.fails("keys are being used again")
			if c := x.verified(false); c.Different < 3 {
				t.Errorf("verify gave %+v", c)
			}
			x.job.Duplicates = KeepFirst
			x.run()
		}
	})
}

func TestATriggerThatChangesTheKeyStopsTheRunBeforeItCommits(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 25, plainDst)
		x.exec(map[string][]string{
			"postgres": {
				"CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.id = 30 THEN NEW.id = -30; END IF; RETURN NEW; END'",
				"CREATE TRIGGER shift BEFORE INSERT ON dst FOR EACH ROW EXECUTE FUNCTION shift()",
			},
			"sqlite":    {"CREATE TRIGGER shift AFTER INSERT ON dst BEGIN UPDATE dst SET id = -30 WHERE id = 30; END"},
			"sqlserver": {"CREATE TRIGGER shift ON dst AFTER INSERT AS BEGIN SET NOCOUNT ON; UPDATE dst SET id = -30 WHERE id = 30 END"},
		}[db.Dialect]...)
		// The row comes after writes that passed.
		x.job.Workers, x.job.Chunk.Rows = 1, 10
		x.number(30, 30)
		_ = x.fails("row id=30", "triggers (shift)", "destination.map")
		x.wantRows("SELECT MIN(id) FROM dst", "1")
		x.exec("CREATE INDEX by_id ON dst (id)")
		_ = x.fails("row id=30", "triggers (shift)", "destination.map")
		x.wantRows("SELECT MIN(id) FROM dst", "1")
	})
}

func TestAKeyMatchesInTheSpellingOfAnotherProgram(t *testing.T) {
	pg := testdb.Postgres(t)
	for name, c := range map[string]struct {
		from, to                *testdb.DB
		source, destination     string
		theirs, stored, another string
	}{
		"padding":        {pg, pg, "char(6)", "varchar(6)", "X1", "X1", "X2"},
		"time":           {pg, testdb.SQLite(t), "timestamp", "TEXT", "2026-01-31 02:00:00", "2026-01-31T02:00:00", "2026-01-31 03:00:00.5"},
		"time of SQLite": {testdb.SQLite(t), testdb.SQLite(t), "DATETIME", "DATETIME", "2026-01-31 02:00:00", "2026-01-31T02:00:00.000Z", "2026-01-31T03:00:00.50"},
	} {
		t.Run(name, func(t *testing.T) {
			x := newTables(t, c.from, "id "+c.source+" NOT NULL PRIMARY KEY, n int", "")
			c.to.Exec(t, "CREATE TABLE dst (id "+c.destination+")", "INSERT INTO dst VALUES ('"+c.stored+"')")
			x.job.Destination.URL, x.job.Changes.Cursor = c.to.URL, "n"
			x.insert("src", "('"+c.theirs+"', 1)", "('"+c.another+"', 2)")
			x.wantPass("sweep", "inserted=1 skipped=1")
			x.wantPass("cursor", "inserted=0 skipped=2")
			if got := x.verified(true); !got.Matches() || got.Extra != 0 {
				t.Errorf("verify gave %+v", got)
			}
		})
	}
}

func TestARowDeletedBehindAWarmCacheComesBackWithItsNextChange(t *testing.T) {
	for _, mode := range []Mode{NewRows, Versions} {
		x := newTables(t, testdb.Postgres(t), "id int PRIMARY KEY, note text, n int", plainDst)
		x.job.Mode, x.job.Destination.Create, x.job.Destination.Columns = mode, true, []string{"note"}
		x.job.Changes = Changes{Cursor: "n", Overlap: new(time.Duration(0))}
		x.insert("src", "(1, 'a', 1)", "(2, 'b', 2)", "(3, 'c', 3)")
		runner := NewRunner(x.job)
		defer runner.Close()
		for _, want := range []string{"inserted=3", "inserted=1"} {
			summary, err := runner.Run(t.Context(), Options{})
			if err != nil {
				t.Fatal(err)
			}
			wantCounts(t, summary, want)
			x.wantCopied()
			x.exec("DELETE FROM dst WHERE id = 2", "UPDATE src SET n = n + 10 WHERE id = 2")
		}
	}
}

func TestARowWhoseChunkColumnChangesDuringTheRunArrivesOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for _, mode := range []Mode{NewRows, Versions} {
			x := newTables(t, db, "id int NOT NULL PRIMARY KEY, note varchar(20), place int NOT NULL", plainDst)
			x.job.Name, x.job.Mode, x.job.Destination.Create, x.job.Destination.Columns = string(mode), mode, true, []string{"note"}
			x.job.Chunk, x.job.Workers, x.job.Duplicates, x.job.Changes.Cursor = Chunk{Column: "place", Rows: 5}, 1, FailOnDuplicates, "id"
			for id := 1; id <= 20; id++ {
				x.insert("src", fmt.Sprintf("(%d, 'n', %[1]d)", id))
			}
			moved := false
			summary, err := x.try(t.Context(), Options{Progress: func(p Progress) {
				if p.RangesDone == 1 && p.Ranges > 1 {
					x.exec("UPDATE src SET place = 100 WHERE id = 1", "UPDATE src SET place = 0 WHERE id = 20")
					moved = true
				}
			}})
			if err != nil || !moved || summary.Tombstones > 0 {
				t.Errorf("moved %v, error %v, summary %+v", moved, err, summary)
			}
			x.wantCopied()
		}
	})
}

func TestASecondRowThatAFeedInsertsStopsItOrIsRejected(t *testing.T) {
	x := payments(t, testdb.Postgres(t))
	x.exec("ALTER TABLE src REPLICA IDENTITY FULL")
	x.job.Changes.Feed = LogicalFeed
	x.run()
	x.exec("UPDATE src SET note = 'updated' WHERE id = 2", "DELETE FROM src WHERE id = 3", "INSERT INTO src VALUES (6, 3, 'again'), (7, 4, 'x')")
	x.wantPass("feed", "inserted=0 skipped=3")
	x.insert("src", "(8, 7, 'second')")
	_ = x.fails("row id=7", "more than once")
	x.useRejects()
	x.wantPass("feed", "rejected=1")
	x.wantRejects("7|second")
}

func TestVersionsDoNotAdoptAKeyInAnotherSpelling(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "id char(6) PRIMARY KEY, note text", "id varchar(6), note text")
	x.job.Mode, x.job.Destination.Create = Versions, true
	x.insert("src", "('X1', 'a')")
	x.exec("INSERT INTO dst SELECT * FROM src")
	_ = x.fails("pad or spell", "rtrim")
	x.job.Destination.Key, x.job.Destination.Map = []string{"id"}, map[string]Mapping{"id": {SQL: "rtrim(id)"}}
	wantCounts(t, x.run(), "inserted=0 skipped=1")
}
