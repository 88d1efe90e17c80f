package sync

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"deltasync/internal/testdb"
)

const stampedRows = "id serial PRIMARY KEY, note text, at timestamptz DEFAULT now()"

// leaveOpen begins a transaction with a statement, and leaves it to the caller.
func leaveOpen(t *testing.T, db *testdb.DB, statement string) *sql.Tx {
	t.Helper()
	tx, err := db.SQL.BeginTx(t.Context(), nil)
	if err == nil {
		_, err = tx.ExecContext(t.Context(), statement)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tx
}

func commitAfter(t *testing.T, tx *sql.Tx, statement string) {
	t.Helper()
	_, err := tx.ExecContext(t.Context(), statement)
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestACursorNeverPassesAnOpenTransaction(t *testing.T) {
	const slow, nothing = "INSERT INTO src (note) VALUES ('slow')", "SELECT 1"
	for name, c := range map[string]struct {
		column, begin, end string
		firstRun           bool
	}{
		"a number":                       {"id", slow, nothing, false},
		"a time, before the first run":   {"at", slow, nothing, true},
		"a time that is only used later": {"at", nothing, slow, false},
	} {
		t.Run(name, func(t *testing.T) {
			x := newTables(t, testdb.Postgres(t), stampedRows, plainDst)
			// This login cannot see when another's transaction began.
			x.asNewLogin()
			x.job.Destination.URL, x.job.Changes = x.URL, Changes{Cursor: c.column, Overlap: new(time.Duration(0))}
			x.exec("INSERT INTO src (note) VALUES ('first')")
			if !c.firstRun {
				x.run()
			}
			tx := leaveOpen(t, x.DB, c.begin)
			for range 2 {
				x.exec("INSERT INTO src (note) VALUES ('quick')")
				wantCounts(t, x.run(), "duplicates=0")
			}
			wantWords(t, x.log.String(), "holds the cursor back")
			commitAfter(t, tx, c.end)
			x.wantPass("cursor", "inserted=1")
			x.wantCopied()
			if summary := x.run(); summary.KeysRead > 1 {
				t.Errorf("the cursor is still held back: %+v", summary)
			}
		})
	}
}

func TestARowThatIsBackDatedArrivesByTheOverlapOrTheSweep(t *testing.T) {
	for overlap, counts := range map[time.Duration][2]string{time.Hour: {"inserted=1", "inserted=0"}, 0: {"inserted=0", "inserted=1"}} {
		x := newTables(t, testdb.Postgres(t), stampedRows, plainDst)
		x.job.Changes = Changes{Cursor: "at", Overlap: &overlap}
		x.exec("INSERT INTO src (note) VALUES ('first')")
		x.run()
		x.exec("INSERT INTO src (note, at) VALUES ('late', now() - interval '30 minutes')")
		x.wantPass("cursor", counts[0])
		x.job.Sweep.Every = time.Nanosecond
		x.wantPass("sweep", counts[1])
	}
}

// byWallTime has a cursor with no zone.
func byWallTime(t *testing.T, db *testdb.DB) *tables {
	t.Helper()
	column := map[string]string{"sqlserver": "datetime2(7)", "postgres": "timestamp", "sqlite": "text"}[db.Dialect]
	x := newTables(t, db, "id int NOT NULL PRIMARY KEY, note varchar(20), at "+column, plainDst)
	x.job.Changes.Cursor = "at"
	return x
}

func TestATimeWithNoZoneHidesNoLaterRow(t *testing.T) {
	inHours := func(n int) string { return time.Now().UTC().Add(time.Duration(n) * time.Hour).Format(time.DateTime) }
	for name, times := range map[string][2]string{
		"hours ahead":                  {inHours(6), inHours(0)},
		"summer time ends in Berlin":   {"2025-10-26 02:50:00", "2025-10-26 02:10:00"},
		"summer time ends in New York": {"2025-11-02 01:50:00", "2025-11-02 01:10:00"},
		"a T and then a space":         {"2025-03-04T08:00:00.000", "2025-03-04 11:00:00"},
	} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				x := byWallTime(t, db)
				x.job.Changes.Overlap = new(30 * time.Minute)
				for i, pass := range []string{"sweep", "cursor"} {
					x.insert("src", fmt.Sprintf("(%d, 'n', '%s')", i, times[i]))
					x.wantPass(pass, "inserted=1")
				}
			})
		})
	}
}

func TestACursorGoesByTheZoneOfItsServer(t *testing.T) {
	x := byWallTime(t, testdb.Postgres(t))
	x.exec("ALTER DATABASE " + x.Strings(t, "SELECT current_database()")[0] + " SET timezone = 'America/Los_Angeles'")
	x.insert("src", "(1, 'ahead', now() AT TIME ZONE 'America/Los_Angeles' + interval '3 hours')")
	x.run()
	x.insert("src", "(2, 'now', now() AT TIME ZONE 'America/Los_Angeles')")
	x.wantPass("cursor", "inserted=1")
}

func TestACursorGoesByTheZoneOfItsJob(t *testing.T) {
	x := byWallTime(t, testdb.SQLite(t))
	x.job.TimeZone = "Pacific/Honolulu"
	x.insert("src", "(1, 'ahead', datetime('now', '-7 hours'))")
	x.run()
	x.insert("src", "(2, 'now', datetime('now', '-10 hours'))")
	x.wantPass("cursor", "inserted=1")
}

func TestASweepThatIsStoredAheadOfTheClockIsDue(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := byCursor(t, db, 5, plainDst)
		x.run()
		x.exec("UPDATE deltasync_changes SET swept_at = '2999-01-01T00:00:00Z'", "INSERT INTO src VALUES (-1, 'low')")
		x.wantPass("sweep", "inserted=1")
		x.wantPass("cursor", "inserted=0")
	})
}
