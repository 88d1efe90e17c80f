package typetest

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"deltasync/internal/testdb"
	"deltasync/sync"
)

func TestSpecialColumns(t *testing.T) {
	f := newFleet(t)
	f.each(t, func(t *testing.T, db *testdb.DB) {
		slowOnBabelfish(t, db)
		t.Run("NULL, empty text and empty binary stay apart", func(t *testing.T) { checkNulls(t, db) })
		t.Run("identity values are kept and computed columns left out", func(t *testing.T) { checkGenerated(t, db) })
		t.Run("awkward names", func(t *testing.T) { checkNames(t, db) })
		t.Run("types that cannot convert", func(t *testing.T) { checkInconvertible(t, f[pg], db) })
		t.Run("rowversion", func(t *testing.T) { checkRowversion(t, f.get(t, ms), db) })
		t.Run("negative smallmoney", func(t *testing.T) { checkNegativeSmallmoney(t, f.get(t, ms), db) })
		t.Run("seven digits", func(t *testing.T) { checkSevenDigits(t, f.get(t, ms), db) })
	})
	for _, c := range []struct{ native, value, want string }{
		{"sql_variant", "CAST(42 AS int)", "42"},
		{"hierarchyid", "'/1/2/'", "/1/2/"},
		{"geography", "geography::STGeomFromText('POINT (1 2)', 4326)", "POINT (1 2)"},
		{"geometry", "geometry::STGeomFromText('POINT (1 2)', 0)", "POINT (1 2)"},
	} {
		t.Run(c.native+" is refused with a cast that works", func(t *testing.T) {
			from := f.get(t, ms)
			slowOnBabelfish(t, from)
			if c.native != "sql_variant" {
				needsSQLServer(t, from, c.native)
			}
			job := newJob(from, newTable(t, from, "id int PRIMARY KEY, v "+c.native, "1, "+c.value), f[pg], newTable(t, f[pg], "id int, v text"))
			hint := regexp.MustCompile(`\{sql: "(.*)"\}`).FindStringSubmatch(mistakes(t, job)[0])
			if hint == nil {
				t.Fatal("the mistake names no cast")
			}
			job.Destination.Map = map[string]sync.Mapping{"v": {SQL: hint[1]}}
			run(t, job)
			expectRows(t, f[pg], "SELECT v FROM "+job.Destination.Table, c.want)
		})
	}
}

func mistakes(t *testing.T, job sync.Job) []string {
	t.Helper()
	_, err := sync.Run(t.Context(), job, sync.Options{})
	refusal, ok := errors.AsType[*sync.JobError](err)
	if !ok {
		t.Fatalf("got %v, want the job refused", err)
	}
	return refusal.Mistakes
}

func checkNulls(t *testing.T, db *testdb.DB) {
	text, binary := asShort.of(db), asBlob.of(db)
	columns := fmt.Sprintf("id int PRIMARY KEY, s %s NULL DEFAULT 'x', b %s NULL DEFAULT %s", text, binary, literal(db, binary, "01"))
	source := newTable(t, db, columns, "1, NULL, NULL", "2, '', "+literal(db, binary, ""))
	destination := newTable(t, db, columns)
	run(t, newJob(db, source, db, destination))
	expectCells(t, db, destination, []cell{{1, "s", text, null}, {2, "s", text, ""}})
	expectCells(t, db, destination, []cell{{1, "b", binary, null}, {2, "b", binary, ""}})
}

func checkGenerated(t *testing.T, db *testdb.DB) {
	source := newTable(t, db, "id int PRIMARY KEY, n int, twice int", "70, 1, 0", "5, 2, 0")
	destination := newTable(t, db, each{
		"id int IDENTITY PRIMARY KEY, n int, twice AS n * 2",
		"id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED",
		"id INTEGER PRIMARY KEY AUTOINCREMENT, n int, twice int AS (n * 2)",
	}.of(db))
	run(t, newJob(db, source, db, destination))
	expectRows(t, db, "SELECT id, n, twice FROM "+destination+" ORDER BY id", "5|2|4", "70|1|2")
}

func checkNames(t *testing.T, db *testdb.DB) {
	quote := func(name string) string { return fmt.Sprintf(each{"[%s]", `"%s"`, `"%s"`}.of(db), name) }
	source, destination, key, other := quote("Order Details"), quote("a.b"), quote("select"), quote("it's")
	db.Exec(t, fmt.Sprintf("CREATE TABLE %s (%s int PRIMARY KEY, %s varchar(5))", source, key, other))
	insert(t, db, source, "1, 'a'", "2, 'b'", "3, 'c'")
	job := newJob(db, source, db, destination)
	job.Destination.Create = true
	run(t, job)
	insert(t, db, source, "4, 'd'")
	expect(t, "whole rows read after a new row", run(t, job).RowsRead, 1)
	expectRows(t, db, fmt.Sprintf("SELECT %s, %s FROM %s ORDER BY 1", key, other, destination), "1|a", "2|b", "3|c", "4|d")
	expect(t, "verify agrees", verify(t, job).Matches(), true)
}

func checkInconvertible(t *testing.T, from, to *testdb.DB) {
	source := newTable(t, from, "id int PRIMARY KEY, a bytea, b text, c int, d time, e timestamp", "1, NULL, NULL, NULL, NULL, NULL")
	job := newJob(from, source, to, newTable(t, to, "id int, a varchar(9), b "+asBlob.of(to)+", c date, d date, e time"))
	if to.Dialect == lite {
		expect(t, "inserted into columns that hold anything", run(t, job).Inserted, 1)
		return
	}
	expect(t, "mistakes", strings.Count(strings.Join(mistakes(t, job), "\n"), "cannot convert"), 5)
	expect(t, "rows", count(t, to, job.Destination.Table), 0)
}

// checkRowversion reads one as binary, and leaves out the destination's own.
func checkRowversion(t *testing.T, from, to *testdb.DB) {
	slowOnBabelfish(t, from)
	versioned := func() string {
		name, allow := newName(), ""
		if from.Babelfish {
			allow = "SELECT set_config('babelfishpg_tsql.escape_hatch_rowversion', 'ignore', false); "
		}
		from.Exec(t, allow+"EXEC('CREATE TABLE "+name+" (id int PRIMARY KEY, v rowversion)')")
		return name
	}
	source := versioned()
	insert(t, from, source+" (id)", "1")
	version := fmt.Sprintf("%x", from.Strings(t, "SELECT CAST(v AS varbinary(8)) FROM "+source)[0])
	job := newJob(from, source, to, newName())
	job.Destination.Create = true
	run(t, job)
	native := columnTypes(t, to, job.Destination.Table)["v"]
	expect(t, "the created type", native, each{"binary(8)", "bytea", "BLOB"}.of(to))
	expectCells(t, to, job.Destination.Table, []cell{{1, "v", native, version}})
	if to == from {
		job.Destination.Table = versioned()
		run(t, job)
		expect(t, "rows with a version of their own", count(t, to, job.Destination.Table+" WHERE CAST(v AS varbinary(8)) <> 0x"+version), 1)
	}
}

func checkSevenDigits(t *testing.T, from, to *testdb.DB) {
	needsSQLServer(t, from, "the seventh digit of a second")
	rest := each{".1234567", ".123457", ".1234567"}.of(to)
	checkConversions(t, from, to, []conversion{
		{"time(7)", "10:00:00.1234567", each{"time(7)", "time", "TIME"}.of(to), "10:00:00" + rest},
		{"datetime2(7)", "2026-01-31 10:00:00.1234567", each{"datetime2(7)", "timestamp", "DATETIME"}.of(to), "2026-01-31 10:00:00" + rest},
		{"datetimeoffset(7)", "2026-01-31 10:00:00.1234567+05:45", each{"datetimeoffset(7)", "timestamptz", "TEXT"}.of(to), "2026-01-31 10:00:00" + rest + "+05:45"},
	})
}

func checkNegativeSmallmoney(t *testing.T, from, to *testdb.DB) {
	slowOnBabelfish(t, from)
	native := each{"smallmoney", "numeric(10,4)", "NUMERIC"}.of(to)
	checkConversions(t, from, to, []conversion{{"smallmoney", "-214748.3648", native, "-214748.3648"}, {"smallmoney", "-0.0001", native, "-0.0001"}})
}
