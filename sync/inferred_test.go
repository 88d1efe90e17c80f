package sync

import (
	"fmt"
	"testing"

	"deltasync/internal/testdb"
)

// inferring has 40 facts in four ranges. They name the members a, in both cases, b and known.
func inferring(t *testing.T, db *testdb.DB) *tables {
	t.Helper()
	identity := map[string]string{"postgres": "int GENERATED ALWAYS AS IDENTITY", "sqlite": "integer", "sqlserver": "int IDENTITY"}[db.Dialect]
	x := newTables(t, db, "id int NOT NULL PRIMARY KEY, code varchar(10)", "id int NOT NULL PRIMARY KEY, sk int")
	x.exec("CREATE TABLE dim (sk "+identity+" PRIMARY KEY, code "+caseless(t, db)+", name varchar(20) NOT NULL DEFAULT 'inferred')",
		"INSERT INTO dim (code, name) VALUES ('known', 'real')")
	var facts []string
	for id := range 40 {
		facts = append(facts, fmt.Sprintf("(%d, '%s')", id, []string{"a", "A", "b", "known"}[id%4]))
	}
	x.insert("src", facts...)
	x.job.Chunk.Rows, x.job.Workers = 10, 4
	x.job.Destination.Map = map[string]Mapping{"sk": {Lookup: &Lookup{Table: "dim", Match: map[string]Mapping{"code": {Column: "code"}}, Take: "sk", Missing: InsertMissing}}}
	return x
}

func (x *tables) wantMembers(want ...string) {
	x.t.Helper()
	x.wantRows("SELECT name FROM dim ORDER BY code", want...)
	x.wantRows("SELECT COUNT(*) FROM dst JOIN src ON src.id = dst.id JOIN dim ON dim.sk = dst.sk WHERE dim.code = LOWER(src.code)", "40")
}

func TestParallelWorkersInferEachMemberOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := inferring(t, db)
		if _, err := x.try(t.Context(), Options{DryRun: true}); err != nil {
			t.Fatal(err)
		}
		x.wantRows("SELECT COUNT(*) FROM dim", "1")
		x.run()
		x.wantMembers("inferred", "inferred", "real")
	})
}

func TestAMemberIsNotInferredBesideTheDimensionsOwnRun(t *testing.T) {
	x := inferring(t, testdb.Postgres(t))
	x.exec("CREATE TABLE members (code text PRIMARY KEY, name varchar(20))", "INSERT INTO members VALUES ('b', 'real')")
	dimension := Job{Source: Source{URL: x.URL, Table: "members"}, Destination: Destination{URL: x.URL, Table: "dim"}}
	whileHeld(t, x.DB, dimension, func() {
		if _, err := x.try(t.Context(), Options{}); err != nil {
			t.Error(err)
		}
	})
	x.wantMembers("inferred", "real", "real")
	x.wantRows("SELECT epoch > 1 FROM deltasync_tables WHERE table_name LIKE '%dim%'", "true")
}

func TestWhatCannotBeInferredStopsTheRun(t *testing.T) {
	x := inferring(t, testdb.SQLite(t))
	l := x.job.Destination.Map["sk"].Lookup
	l.Where = "name = 'real'"
	_ = x.fails("hides it")
	_ = x.fails("hides it")
	x.wantRows("SELECT COUNT(*) FROM dim", "3")
	l.Where = ""
	x.exec("INSERT INTO src VALUES (99, NULL)")
	_ = x.fails("NULL matches nothing")
	x.exec("ALTER TABLE dim ADD other int")
	l.Take = "other"
	_ = x.fails("would have no value for other")
}
