package sync

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"deltasync/internal/testdb"
)

// postgresInBerlin is a database whose new sessions are not in UTC.
func postgresInBerlin(t *testing.T) *testdb.DB {
	db := testdb.Postgres(t)
	db.Exec(t, "ALTER DATABASE "+db.Strings(t, "SELECT current_database()")[0]+" SET timezone = 'Europe/Berlin'")
	return db
}

const madeInUTC = "SELECT (made AT TIME ZONE 'UTC')::text FROM dst ORDER BY id"

func TestTimesCrossZonesOnlyOnceTheJobNamesOne(t *testing.T) {
	x := newTables(t, postgresInBerlin(t), "id int PRIMARY KEY, made timestamp", "id int, made timestamptz")
	x.insert("src", "(1, '2025-07-01 00:30')", "(2, '2025-01-01 00:30')", "(3, '2025-03-30 02:30')", "(4, '2025-10-26 02:30')")
	x.mistakes(1, "column made", "Europe/Berlin", "set time_zone")
	x.job.TimeZone = "Europe/Berln"
	x.mistakes(1, "time_zone: there is no zone")
	x.job.TimeZone = "Europe/Berlin"
	_ = x.fails("row id=3: column made: the value is skipped in Europe/Berlin")
	x.useRejects()
	wantCounts(t, x.run(), "inserted=2 rejected=2")
	x.wantRows(madeInUTC, "2025-06-30 22:30:00", "2024-12-31 23:30:00")
}

func TestAnInstantLosesItsZoneByTheJobsClock(t *testing.T) {
	x := newTables(t, postgresInBerlin(t), "made timestamptz PRIMARY KEY, day timestamptz", "made timestamp, day date")
	x.insert("src", "('2025-07-01 00:30+02', '2025-07-01 00:00+02')", "('2025-10-26 02:30+02', NULL)", "('2025-10-26 02:30+01', NULL)")
	x.job.TimeZone, x.job.Mode, x.job.Destination.Create = "Europe/Berlin", Versions, true
	x.useRejects()
	wantCounts(t, x.run(), "inserted=1 rejected=2")
	wantCounts(t, x.run(), "inserted=0")
	x.wantRows("SELECT made::text, day::text FROM dst", "2025-07-01 00:30:00|2025-07-01")
	x.exec("DELETE FROM src")
	wantCounts(t, x.run(), "inserted=1")
}

func TestATableIsNotFilledByTwoZones(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "made timestamp PRIMARY KEY", "made timestamptz")
	x.insert("src", "('2025-07-01 00:30')")
	x.job.TimeZone = "UTC"
	x.run()
	x.job.TimeZone = "Europe/Berlin"
	x.mistakes(1, "earlier runs took times with no zone for UTC", "--restart")
	x.wantRows("SELECT COUNT(*) FROM dst", "1")
}

func TestWrittenTimesNeedAZoneOnlyIfTheyHaveNone(t *testing.T) {
	for _, kind := range []string{"file", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			x := newTables(t, postgresInBerlin(t), "id int", "id int, made timestamptz")
			x.job.Destination.Key = []string{"id"}
			text, lite := "id,made\n", testdb.SQLite(t)
			lite.Exec(t, "CREATE TABLE src (id int, made DATETIME)")
			if x.job.Source = (Source{URL: lite.URL, Table: "src"}); kind == "file" {
				x.job.Source = Source{File: filepath.Join(t.TempDir(), "in.csv")}
			}
			add := func(id, made string) {
				lite.Exec(t, "INSERT INTO src VALUES ("+id+", '"+made+"')")
				if text += id + "," + made + "\n"; kind == "file" {
					if err := os.WriteFile(x.job.Source.File, []byte(text), 0o600); err != nil {
						t.Fatal(err)
					}
				}
			}
			add("1", "2025-07-01T00:30:00Z")
			x.run()
			add("2", "2025-07-01 00:30:00")
			x.useRejects()
			_ = x.fails("row id=2", "set time_zone")
			x.job.TimeZone = "Europe/Berlin"
			x.run()
			x.wantRows(madeInUTC, "2025-07-01 00:30:00", "2025-06-30 22:30:00")
		})
	}
}

func TestALookupComparesTimesInTheJobsZone(t *testing.T) {
	x := newTables(t, postgresInBerlin(t), "id int PRIMARY KEY, sold timestamptz", "id int, sk int")
	x.exec("CREATE TABLE dim (sk int, since date, till date)", "INSERT INTO dim VALUES (6, NULL, '2025-07-01'), (7, '2025-07-01', NULL)")
	x.insert("src", "(1, '2025-07-01 00:30+02')")
	x.job.Destination.Map = map[string]Mapping{"sk": {Lookup: &Lookup{Table: "dim", Take: "sk", Between: Between{Column: "sold", From: "since", To: "till"}}}}
	x.mistakes(1, "lookup.between", "set time_zone")
	x.job.TimeZone = "Europe/Berlin"
	x.run()
	x.wantRows("SELECT sk FROM dst", "7")
}

func TestDatetime2GetsTheOffsetOfTheJobsZone(t *testing.T) {
	x := newTables(t, testdb.SQLServer(t), "id int PRIMARY KEY, made datetime2(0)", "id int, made datetimeoffset(0)")
	x.insert("src", "(1, '2025-07-01 00:30')")
	// With no zone named, the server is asked for its own.
	if _, err := x.try(t.Context(), Options{DryRun: true}); err != nil {
		wantWords(t, err.Error(), "set time_zone")
	}
	x.job.TimeZone = "Europe/Berlin"
	x.run()
	x.wantRows("SELECT COUNT(*) FROM dst WHERE made = CAST('2025-07-01 00:30:00 +02:00' AS datetimeoffset)", "1")
}

func TestLocalNowNeedsAZoneThatExists(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not read TZ")
	}
	x := numbered(t, testdb.SQLite(t), 1, plainDst+", loaded DATETIME")
	x.job.Destination.Map = map[string]Mapping{"loaded": {Generate: GenerateLocalNow}}
	t.Setenv("TZ", "Europe/Berln")
	x.mistakes(1, "TZ=Europe/Berln")
	t.Setenv("TZ", ":Europe/Berlin")
	x.run()
}
