package sync

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/mapping"
	"deltasync/internal/rejects"
	"deltasync/internal/testdb"
)

func (x *tables) useRejects() { x.job.Rejects.File = filepath.Join(x.t.TempDir(), "rejects.jsonl") }

// rejects returns the file's rows in order, written as id|note.
func (x *tables) rejects() (got []string) {
	x.t.Helper()
	text, _ := os.ReadFile(x.job.Rejects.File)
	for line := range strings.Lines(string(text)) {
		var entry rejects.Line
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Reason == "" || len(entry.Key) == 0 {
			x.t.Fatalf("%s: %v", line, err)
		}
		got = append(got, fmt.Sprintf("%s|%s", entry.Row["id"], strings.Trim(string(entry.Row["note"]), `"`)))
	}
	slices.Sort(got)
	return got
}

func (x *tables) wantRejects(want ...string) {
	x.t.Helper()
	if got := x.rejects(); !slices.Equal(got, want) {
		x.t.Errorf("rejects are %q, want %q", got, want)
	}
}

func TestTheFirstRefusedRowFailsTheRunByKeyColumnAndReason(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 30, "id int, note varchar(3) NOT NULL CHECK (note <> 'bad')")
	for note, words := range map[string][]string{
		"'long'": {"job j: row id=17: column note: 4 characters do not fit", "widen the column or set rejects.file"},
		"NULL":   {"job j: row id=17: column note: NULL"},
		"'bad'":  {"job j: row id=17: column note: ", "dst_note_check"},
	} {
		x.exec("UPDATE src SET note = " + note + " WHERE id = 17")
		_ = x.fails(words...)
	}
	x.exec("UPDATE src SET note = 'ok' WHERE id = 17")
	x.run()
	x.wantCopied()
}

func TestRefusedRowsGoToTheFileAndAreTriedAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.Exec(t, "CREATE TABLE notes (note varchar(20) PRIMARY KEY)")
		x := numbered(t, db, 30, "id int CHECK (id <> 5), note varchar(20) NOT NULL UNIQUE REFERENCES notes (note)")
		x.useRejects()
		x.job.Chunk.Rows = 0
		x.exec("INSERT INTO notes SELECT note FROM src WHERE id <> 6", "UPDATE src SET note = NULL WHERE id = 7", "UPDATE src SET note = 'n1' WHERE id = 29")
		wantCounts(t, x.run(), "keys=30 inserted=26 rejected=4")
		x.wantRejects("29|n1", "5|n5", "6|n6", "7|null")
		x.insert("notes", "('n6')")
		wantCounts(t, x.run(), "inserted=1 rejected=3 skipped=26")
	})
}

func TestARowIsNotRejectedForOneThatItDependsOn(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "id int PRIMARY KEY, note int", "id int PRIMARY KEY CHECK (id <> 40), note int REFERENCES dst")
	x.useRejects()
	x.exec("INSERT INTO src SELECT n, CASE WHEN n = 41 THEN 1 WHEN n > 1 THEN n - 1 END FROM generate_series(1, 60) n")
	wantCounts(t, x.run(), "inserted=59 rejected=1")
	x.wantRejects("40|39")
}

func TestAPresentRowIsNeverRefused(t *testing.T) {
	db := testdb.Postgres(t)
	x := newTables(t, db, "id text, note text", "id "+caseless(t, db)+", note varchar(2)")
	x.job.Destination.Key = []string{"id"}
	x.insert("src", "('a', 'long')", "('B', 'long')")
	x.insert("dst", "('a', 'x')", "('b', 'x')")
	wantCounts(t, x.run(), "skipped=2 rejected=0")
}

func TestAKeyThatDoesNotConvertOrIsTooLongIsRejected(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "n int PRIMARY KEY, id text, note text", "id int, note text")
	x.useRejects()
	x.job.Destination.Key = []string{"id", "note"}
	x.insert("src", "(1, '1', 'a')", "(2, 'two', 'a')")
	x.insert("dst", "(9, 'z')")
	wantCounts(t, x.run(), "keys=2 inserted=1 rejected=1")
	x.wantRejects(`"two"|a`)
	x.job.Rejects.File = ""
	x.exec("UPDATE src SET id = '2', note = repeat('x', 40000) WHERE n = 2")
	_ = x.fails("limit of 32 KiB")
}

func TestRejectsMaxEndsTheRunAndATornLineStaysApart(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 30, "id int CHECK (id % 10 <> 0), note text")
	x.useRejects()
	x.job.Rejects.Max, x.job.Workers = 2, 1
	if err := os.WriteFile(x.job.Rejects.File, []byte(`{"key":{"id":1},"reason":"x","row":{"id":1,"note":"torn"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_ = x.fails("id=30", "rejects.max")
	x.wantRejects("10|n10", "1|torn", "20|n20")
}

func TestATwinTakesThePlaceOfARefusedRow(t *testing.T) {
	x := newTables(t, testdb.SQLite(t), plainDst, "id int, note text CHECK (note <> 'bad')")
	x.useRejects()
	x.job.Destination.Key = []string{"id"}
	x.insert("src", "(1, 'bad')", "(1, 'good')")
	wantCounts(t, x.run(), "inserted=1 rejected=1 duplicates=0")
	x.wantRows("SELECT note FROM dst", "good")
}

func TestAKeyThatAnotherWriterAddedIsSkipped(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 20, "id int PRIMARY KEY, note varchar(20)")
		summary, err := x.try(t.Context(), Options{Progress: func(p Progress) {
			if p.RangesDone == 0 {
				x.insert("dst", "(15, 'n15')")
			}
		}})
		if err != nil {
			t.Fatal(err)
		}
		wantCounts(t, summary, "inserted=19 skipped=1 rejected=0")
		x.wantCopied()
	})
}

// twice has key 7 in the first range and in the last.
func twice(t *testing.T, db *testdb.DB) *tables {
	t.Helper()
	x := newTables(t, db, "n int NOT NULL PRIMARY KEY, "+plainDst, plainDst)
	x.job.Destination.Key, x.job.Chunk.Rows, x.job.Workers = []string{"id"}, 2, 1
	x.insert("src", "(1, 7, 'first')", "(2, 2, 'x')", "(3, 3, 'x')", "(4, 4, 'x')", "(5, 5, 'x')", "(6, 7, 'second')")
	return x
}

func TestDuplicatesAreKeptOnceRejectedOrFatal(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := twice(t, db)
		x.job.Duplicates = KeepFirst
		wantCounts(t, x.run(), "inserted=5 duplicates=1 skipped=0")
		x.wantRows("SELECT note FROM dst WHERE id = 7", "first")
		if log := x.log.String(); strings.Count(log, "WARN") != 1 || !strings.Contains(log, "id=7") {
			t.Errorf("want one warning with the key, got:\n%s", log)
		}

		x = twice(t, db)
		x.job.Duplicates = FailOnDuplicates
		_ = x.fails("row id=7", "more than once")
		_ = x.fails("row id=7", "more than once")
		x.wantRows("SELECT COUNT(*) FROM dst", "0")

		x = twice(t, db)
		x.job.Duplicates = RejectDuplicates
		x.useRejects()
		x.interrupt(1)
		// The plan and the fresh pass after it each meet the row, which is rejected once.
		wantCounts(t, x.run(), "resumed=1 rejected=1")
		x.wantRejects("7|second")
		wantCounts(t, x.run(), "skipped=5 duplicates=1 rejected=1")
	})
}

func TestClashesOnAnotherUniqueIndexCostAFewSmallInsertsEach(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 1000, "id int, note text UNIQUE, attempt serial")
	x.useRejects()
	x.job.Chunk.Rows = 0
	x.exec("UPDATE src SET note = 'n' || id - 500 WHERE id > 950")
	wantCounts(t, x.run(), "inserted=950 rejected=50")
	if written := x.Int(t, "SELECT MAX(attempt) FROM dst"); written > 4000 {
		t.Errorf("%d rows were written to find 50", written)
	}
}

func TestRejectsMaxHoldsForOnePassAndAResumedRunOwnsUpToItsRejects(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 40, "id int CHECK (id NOT IN (5, 25, 35)), note text")
	x.useRejects()
	x.job.Rejects.Max = 3
	x.interrupt(1)
	x.exec("UPDATE deltasync_runs SET as_of = '2020-01-01T00:00:00Z'")
	if summary := x.run(); summary.RejectedEarlier != 1 || summary.Inserted != 28 {
		t.Errorf("summary is %+v", summary)
	}
}

func TestARowThatAnInterruptedRunStoredIsNotRejectedWithItsDuplicate(t *testing.T) {
	x := twice(t, testdb.SQLite(t))
	x.useRejects()
	x.job.Duplicates, x.job.Rejects.Max = RejectDuplicates, 1
	x.run()
	x.interrupt(0)
	// Each of the two runs that have ended rejects the second row alone.
	wantCounts(t, x.run(), "inserted=0 rejected=1")
	x.wantRejects("7|second", "7|second")
}

func TestADryRunTreatsDuplicatesAsTheRunWould(t *testing.T) {
	x := twice(t, testdb.SQLite(t))
	x.useRejects()
	x.job.Duplicates = RejectDuplicates
	summary, _ := x.try(t.Context(), Options{DryRun: true})
	wantCounts(t, summary, "inserted=5 rejected=1")
	x.job.Duplicates = FailOnDuplicates
	if _, err := x.try(t.Context(), Options{DryRun: true}); !errors.Is(err, mapping.ErrDuplicate) {
		t.Errorf("got %v", err)
	}
}

func TestARowThatATriggerDropsIsRefusedUnlessAChildTableGetsIt(t *testing.T) {
	for _, others := range []string{"RETURN NEW", "INSERT INTO child VALUES (NEW.*); RETURN NULL"} {
		x := numbered(t, testdb.Postgres(t), 30, plainDst)
		x.exec("CREATE TABLE child () INHERITS (dst)",
			"CREATE FUNCTION sift() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.id = 17 THEN RETURN NULL; END IF; "+others+"; END'",
			"CREATE TRIGGER sift BEFORE INSERT ON dst FOR EACH ROW EXECUTE FUNCTION sift()")
		_ = x.fails("row id=17", "a trigger dropped the row")
		x.exec("TRUNCATE dst")
		x.job.Rejects.File = t.TempDir() + "/rejects.jsonl"
		wantCounts(t, x.run(), "inserted=29 rejected=1")
		x.wantRows("SELECT count(*) FROM dst", "29")
	}
}

func TestARefusedKeyFailsADryRunAndARunWithTheRemedyThatHelps(t *testing.T) {
	postgres := testdb.Postgres(t)
	for _, c := range []struct {
		db                  *testdb.DB
		value, into, remedy string
	}{
		{postgres, "ab-1", "int", "integer; correct the row or"},
		{postgres, "1.5", "int", "integer; correct the row or"},
		{postgres, "70000", "smallint", "smallint; widen the column or"},
		{postgres, "long", "varchar(2)", "; widen the column or"},
		{postgres, "31/12/2024", "date", "date; write it in ISO 8601"},
		{testdb.SQLite(t), "042", "INT", "INT; declare the column TEXT or set rejects.file"},
	} {
		x := newTables(t, c.db, "id text PRIMARY KEY", "id "+c.into)
		x.insert("src", "('"+c.value+"')")
		_, dry := x.try(t.Context(), Options{DryRun: true})
		if err := x.fails(c.value, c.remedy); dry == nil || dry.Error() != err.Error() {
			t.Errorf("the dry run gave %v, and the run %v", dry, err)
		}
	}
}
