package sync

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"deltasync/internal/testdb"
)

func byCode() *Lookup {
	return &Lookup{Table: "dim", Match: map[string]Mapping{"code": {Column: "note"}}, Take: "sk"}
}

// withDim gives dst a column sk, which dim has as 100+id for the notes of the rows 1 to n.
func withDim(x *tables, n int) *Lookup {
	x.t.Helper()
	x.exec("DROP TABLE IF EXISTS dim", "CREATE TABLE dim (sk int NOT NULL PRIMARY KEY, code varchar(20))")
	x.exec("INSERT INTO dim SELECT 100 + id, note FROM src WHERE id <= " + strconv.Itoa(n))
	l := byCode()
	x.job.Destination.Map = map[string]Mapping{"sk": {Lookup: l}}
	return l
}

const (
	withSK = plainDst + ", sk int"
	joined = "SELECT id, sk FROM src JOIN dim ON code = note ORDER BY id"
)

func (x *tables) wantJoined() {
	x.t.Helper()
	x.wantRows("SELECT id, sk FROM dst ORDER BY id", x.Strings(x.t, joined)...)
}

func (x *tables) wantVerified() {
	x.t.Helper()
	if result, err := Verify(x.t.Context(), x.job, VerifyOptions{Values: true}); err != nil || !result.Matches() {
		x.t.Errorf("verify gave %+v, error %v", result, err)
	}
}

func TestAMissingReferenceFailsOnlyANewRow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 25, withSK)
		withDim(x, 25)
		x.useRejects()
		wantCounts(t, x.run(), "inserted=25")
		x.wantJoined()

		x.exec("DELETE FROM dim WHERE sk = 105", "INSERT INTO dim VALUES (7, 'n6')")
		x.job.Chunk.Column = "note"
		wantCounts(t, x.run(), "inserted=0 skipped=25")
		x.number(26, 26)
		_ = x.fails(`row id=26: column sk: dim has no row with code=…; add the row, or set`)
		x.exec("INSERT INTO dim VALUES (9, 'n26'), (8, 'n26')")
		_ = x.fails(`dim has 2 rows with code=…`, "multiple to first")
		x.job.Destination.Map["sk"].Lookup.Multiple = TakeFirst
		x.run()
		x.wantRows("SELECT sk FROM dst WHERE id = 26", "8")
		x.wantRejects()
	})
}

func TestAMissingRowIsRejectedSkippedOrGivenAValue(t *testing.T) {
	for _, c := range []struct {
		missing       Missing
		value         *string
		first, second string
		want          []string
	}{
		{RejectMissing, nil, "inserted=24 rejected=1", "inserted=0 rejected=1", nil},
		{SkipMissing, nil, "keys=24 inserted=24 rejected=0", "keys=24 rows=0", nil},
		{ValueOnMissing, new("-1"), "inserted=25", "rows=0", []string{"-1"}},
		{ValueOnMissing, nil, "inserted=25", "rows=0", []string{"NULL"}},
	} {
		x := numbered(t, testdb.SQLite(t), 25, withSK)
		l := withDim(x, 24)
		l.Missing, l.Value = c.missing, c.value
		x.useRejects()
		wantCounts(t, x.run(), c.first)
		wantCounts(t, x.run(), c.second)
		if x.wantRows("SELECT sk FROM dst WHERE id = 25", c.want...); c.missing != RejectMissing {
			x.wantVerified()
		}
	}
}

func TestALookedUpKeyReadsWholeRowsOnlyForItsMisses(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 30, "")
		withDim(x, 30)
		x.job.Destination.Key, x.job.Destination.Create = []string{"sk"}, true
		wantCounts(t, x.run(), "inserted=30")
		x.number(31, 32)
		x.exec("INSERT INTO dim VALUES (1, 'n31'), (2, 'n32')")
		dry, err := x.try(t.Context(), Options{DryRun: true})
		if wantCounts(t, dry, "inserted=2 skipped=30"); err != nil || !strings.Contains(dry.Columns[0].Source, "match: {code: note}, take: sk") {
			t.Errorf("got %+v, error %v", dry.Columns, err)
		}
		wantCounts(t, x.run(), "keys=32 rows=2 inserted=2")
		x.wantJoined()
		x.wantVerified()
	})
}

func TestARejectedRowBehindACursorArrivesWithItsReference(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := byCursor(t, db, 5, withSK)
		withDim(x, 5).Missing = RejectMissing
		x.job.Destination.Key = []string{"sk"}
		x.useRejects()
		runner := NewRunner(x.job)
		defer runner.Close()
		run := func(counts string) {
			t.Helper()
			summary, err := runner.Run(t.Context(), Options{})
			if wantCounts(t, summary, counts); err != nil {
				t.Fatal(err)
			}
		}
		run("inserted=5")
		x.number(6, 7)
		run("inserted=0 rejected=2")
		x.exec("INSERT INTO dim VALUES (1, 'n6')")
		run("rows=2 inserted=1 rejected=1")
		x.exec("INSERT INTO dim VALUES (2, 'n7')")
		run("rows=1 inserted=1 rejected=0")
		x.wantJoined()
		x.wantRows("SELECT COUNT(*) FROM deltasync_retries", "0")
	})
}

func TestAReferenceRowThatLeavesMakesNoTombstone(t *testing.T) {
	const buried = "SELECT id FROM dst WHERE ds_deleted = '1' ORDER BY id"
	for _, key := range [][]string{{"id"}, {"id", "sk"}, {"sk"}} {
		for _, missing := range []Missing{RejectMissing, SkipMissing} {
			x := versioned(t, testdb.SQLite(t), 20, "")
			withDim(x, 20).Missing, x.job.Destination.Key = missing, key
			x.useRejects()
			wantCounts(t, x.run(), "inserted=20")
			x.exec("DELETE FROM dim WHERE sk = 103", "DELETE FROM src WHERE id = 4")
			if x.run(); key[0] == "sk" {
				x.wantRows(buried) // row 3 may have become row 4
			} else {
				x.wantRows(buried, "4")
			}
			x.exec("INSERT INTO dim VALUES (103, 'n3')")
			x.run()
			x.wantRows(buried, "4")
			x.wantRows("SELECT COUNT(*) FROM dst", "21")
		}
	}
}

func TestAVersionOutlivesItsReferenceUntilItsRowChanges(t *testing.T) {
	x := versioned(t, testdb.Postgres(t), 3, "")
	withDim(x, 3)
	x.run()
	x.exec("UPDATE dim SET sk = 7 WHERE sk = 101", "DELETE FROM dim WHERE sk = 102")
	wantCounts(t, x.run(), "inserted=1 skipped=2")
	x.wantRows("SELECT id, sk FROM dst ORDER BY id, ds_version", "1|101", "1|7", "2|102", "3|103")
	x.exec("UPDATE src SET note = 'other' WHERE id = 2")
	_ = x.fails(`row id=2: column sk: dim has no row with code=…`)

	// With no copy of note, that change cannot be told from a reference that left.
	x.job.Destination.Columns = []string{"id"}
	_ = x.fails("row id=2: column sk: dim has no row")
}

func TestEachDestinationLooksUpInTheRowsOfASharedRead(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 40, withSK)
	withDim(x, 30).Missing = SkipMissing
	x.exec("CREATE TABLE facts (sk int)")
	facts := Destination{URL: x.URL, Table: "facts", Key: []string{"sk"}, When: "id <= 30", Map: map[string]Mapping{"sk": {Lookup: byCode()}}}
	x.job.Destination, x.job.Destinations = Destination{}, []Destination{x.job.Destination, facts}
	for _, want := range []string{"inserted=30", "inserted=0 rows=0"} {
		for _, result := range RunAll(t.Context(), x.job, Options{}) {
			if wantCounts(t, result.Summary, want); result.Err != nil {
				t.Fatal(result.Err)
			}
		}
	}
	x.wantJoined()
	x.wantRows("SELECT sk FROM facts ORDER BY sk", x.Strings(t, "SELECT sk FROM dim ORDER BY sk")...)
}

func TestBetweenComparesDatesWithTimestampsUnrounded(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		timestamp := map[bool]string{false: "timestamp", true: "datetime2"}[db.Dialect == "sqlserver"]
		x := newTables(t, db, "id int PRIMARY KEY, note varchar(9), sold "+timestamp, "id int, sk int")
		x.exec("CREATE TABLE dim (sk int, code varchar(9), since date, till date)")
		x.insert("dim", "(1, 'a', NULL, '2024-01-01')", "(2, 'a', '2024-01-01', '2024-02-01')", "(3, 'a', '2024-03-01', NULL)", "(4, 'b', NULL, NULL)")
		x.insert("src", "(1, 'a', '2023-12-31 23:59:59.999')", "(2, 'a', '2024-01-01 00:00:00')", "(3, 'a', '2024-02-01 00:00:00')",
			"(4, 'a', '2999-01-01 10:00:00')", "(5, 'a', NULL)", "(6, 'b', NULL)")
		l := byCode()
		l.Between, l.Missing = Between{Column: "sold", From: "since", To: "till"}, ValueOnMissing
		x.job.Destination.Map = map[string]Mapping{"sk": {Lookup: l}}
		x.run()
		x.wantRows("SELECT sk FROM dst ORDER BY id", "1", "2", "NULL", "3", "NULL", "4")
	})
}

func TestAMatchTakesSQLConstantsAndOtherLookups(t *testing.T) {
	x, other := numbered(t, testdb.Postgres(t), 12, plainDst+", label text"), testdb.SQLite(t)
	withDim(x, 12)
	other.Exec(t, "CREATE TABLE labels (sk text, lang text, odd int, label text, live int)",
		"INSERT INTO labels VALUES ('101', 'de', 1, 'eins', 1), ('101', 'en', 1, 'one', 1), ('101', 'de', 1, 'alt', 0), ('102', 'de', 1, 'zwei', 1)")
	x.job.Destination.Map = map[string]Mapping{"label": {Lookup: &Lookup{
		URL: other.URL, Query: "SELECT * FROM labels", Where: "live = 1", Take: "LABEL", Missing: ValueOnMissing, Value: new("unknown"),
		Match: map[string]Mapping{"sk": {Lookup: byCode()}, "lang": {Value: new("de")}, "odd": {SQL: "id % 2"}},
	}}}
	x.run()
	x.wantRows("SELECT label FROM dst WHERE id < 3 ORDER BY id", "eins", "unknown")
}

func TestAFilesCellsAreReadAsTheReferencesTypes(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "id int", "id int, sk int")
	x.exec("CREATE TABLE dim (sk int, code numeric(6, 2), tag varchar(2), since date, till date)",
		"INSERT INTO dim VALUES (1, 1.5, 'a', '2024-01-01', '2024-04-03'), (2, 1.5, 'a', '2024-04-03', NULL)")
	x.job.Source = Source{File: filepath.Join(t.TempDir(), "sales.csv"), DateFormat: "DD/MM/YYYY", DecimalSeparator: ","}
	text := "id;price;tag;sold\n1;1,5;a;02/04/2024 23:30\n2;1,50;a;03/04/2024\n3;1,505;a;03/04/2024\n4;1,5;long;03/04/2024\n5;cheap;a;03/04/2024\n"
	if err := os.WriteFile(x.job.Source.File, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	x.useRejects()
	x.job.Destination.Key, x.job.Destination.Map = []string{"id"}, map[string]Mapping{"sk": {Lookup: &Lookup{
		Table: "dim", Match: map[string]Mapping{"code": {Column: "price"}, "tag": {Column: "tag"}}, Take: "sk",
		Between: Between{Column: "sold", From: "since", To: "till"}, Missing: ValueOnMissing, Value: new("-1"),
	}}}
	wantCounts(t, x.run(), "rejected=1")
	x.wantRows("SELECT id, sk FROM dst ORDER BY id", "1|1", "2|2", "3|-1", "4|-1")
}

func TestAFeedsRowsAreLookedUpAsTheyCome(t *testing.T) {
	x := fed(t, 3, "")
	withDim(x, 3).Missing = SkipMissing
	x.mistakes(1, "destination.map.sk.lookup cannot go with feed: logical, under mode: versions")
	x.job.Mode, x.job.Destination.Key = NewRows, []string{"sk"}
	x.run()
	x.exec("INSERT INTO dim VALUES (1, 'a'), (2, 'b')", "INSERT INTO src VALUES (4, 'a'), (5, 'none'), (6, 'none')",
		"UPDATE src SET note = 'b' WHERE id = 5", "DELETE FROM src WHERE id = 6")
	x.wantPass("feed", "inserted=2")
	x.wantJoined()
}
