package sync

import (
	"fmt"
	"testing"

	"deltasync/internal/testdb"
)

func TestAKeyTakesNoStandInForAMissingReference(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 2, withSK)
	l := withDim(x, 1)
	l.Missing, l.Value, x.job.Destination.Key = ValueOnMissing, new("-1"), []string{"id", "sk"}
	x.mistakes(1, "destination.map.sk.lookup.missing", "destination.key")
	x.job.Destination.Map["sk"] = Mapping{Lookup: &Lookup{Table: "dim", Match: map[string]Mapping{"sk": {Lookup: l}}, Take: "sk"}}
	x.mistakes(1, "destination.map.sk.lookup.match.sk.lookup.missing")
}

func TestNullsAloneMatchNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 2, withSK)
		x.insert("src", "(3, NULL)")
		l := withDim(x, 3)
		_ = x.fails("row id=3", "NULL matches nothing", "match_nulls")
		l.Missing = SkipMissing
		x.run()
		x.wantRows("SELECT id FROM dst ORDER BY id", "1", "2")
		l.MatchNulls = true
		x.run()
		x.wantRows("SELECT sk FROM dst WHERE id = 3", "103")
	})
}

func TestAReferenceOfVersionsGivesItsCurrentRows(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		prices := newTables(t, db, "id int PRIMARY KEY, code varchar(9), price int", "")
		prices.job.Mode, prices.job.Destination.Create, prices.job.Destination.Table = Versions, true, "dim"
		prices.insert("src", "(1, 'n1', 10)", "(2, 'n2', 20)", "(3, 'n3', 30)", "(4, 'n4', 40)")
		prices.run()
		prices.exec("UPDATE src SET price = 11 WHERE id = 1", "UPDATE src SET code = 'other' WHERE id = 2", "DELETE FROM src WHERE id = 3")
		prices.run()

		x := numbered(t, db, 4, withSK)
		l := byCode()
		l.Take, l.Missing, x.job.Destination.Map = "price", ValueOnMissing, map[string]Mapping{"sk": {Lookup: l}}
		x.run()
		x.wantRows("SELECT sk FROM dst ORDER BY id", "11", "NULL", "NULL", "40")
	})
}

func TestTheSummaryCountsEachLookupsMisses(t *testing.T) {
	for _, missing := range []Missing{RejectMissing, SkipMissing, ValueOnMissing} {
		x := numbered(t, testdb.SQLite(t), 25, withSK+", other int")
		withDim(x, 22).Missing = missing
		x.job.Destination.Map["other"] = Mapping{Lookup: &Lookup{Table: "src", Match: map[string]Mapping{"id": {Column: "id"}}, Take: "id"}}
		x.job.Duplicates = FailOnDuplicates
		x.useRejects()
		if got := fmt.Sprint(x.run().LookupMisses); got != "map[other:0 sk:3]" {
			t.Errorf("missing: %s counted %s", missing, got)
		}
		x.number(26, 26)
		want := map[bool]int64{true: 1, false: 4}[missing == ValueOnMissing]
		x.job.Workers = 1
		if got := x.run().LookupMisses["sk"]; got != want {
			t.Errorf("missing: %s counted %d in the second run, want %d", missing, got, want)
		}
	}
}
