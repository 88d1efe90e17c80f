package sync

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"deltasync/internal/doctor"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

func TestNamesPairHoweverTheyAreSpaced(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, "id int PRIMARY KEY, ship_country varchar(9), a_b int, ab int", "id int, shipcountry varchar(9), ab int")
		x.insert("src", "(1, 'DE', 2, 3)")
		x.run()
		x.wantRows("SELECT * FROM dst", "1|DE|3")
	})
}

func TestUnpairedColumnsAreNamedWhenTheyAreNew(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, "id int PRIMARY KEY, country varchar(9)", "id int, land varchar(9), spare int")
		x.job.Destination.Map = map[string]Mapping{"spare": {Default: true}}
		want := func(s Summary, names string) {
			t.Helper()
			if got := fmt.Sprint(s.Unpaired); got != names {
				t.Errorf("unpaired: got %s, want %s", got, names)
			}
		}
		dry, err := x.try(t.Context(), Options{DryRun: true})
		if err != nil {
			t.Fatal(err)
		}
		want(dry, "{[country] [land]}")
		diagnosis, err := doctor.Examine(t.Context(), x.job)
		wantWords(t, fmt.Sprint(diagnosis.Findings, err), "not copied: country", "destination columns: land")
		want(x.run(), "{[country] [land]}")
		wantWords(t, x.log.String(), "columns=[country]", "columns=[land]")
		want(x.run(), "{[] []}")
		x.exec("ALTER TABLE src ADD city varchar(9)")
		want(x.run(), "{[country city] [land]}")
	})
}

func TestAColumnThatStartsToPairVersionsOnlyRowsThatLackItsValue(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, "id int PRIMARY KEY, ship_country varchar(9)", "id int, shipcountry varchar(9)")
		x.job.Mode, x.job.Destination.Create, x.job.Destination.Columns = Versions, true, []string{"id"}
		x.exec("CREATE INDEX dst_id ON dst (id)")
		x.insert("src", "(1, NULL)", "(2, 'DE')", "(3, 'FR')")
		x.run()
		x.exec("UPDATE dst SET shipcountry = 'DE' WHERE id = 2")
		x.job.Destination.Columns = nil
		wantCounts(t, x.run(), "inserted=1")
		wantCounts(t, x.run(), "inserted=0")
		x.wantRows("SELECT id, shipcountry FROM dst WHERE ds_version = 2", "3|FR")
	})
}

func TestCreateKeepsUpWithTheSourcesColumns(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, "id int PRIMARY KEY, a_b int", "")
		x.job.Destination.Create = true
		x.run()
		x.exec("ALTER TABLE src ADD city varchar(9)", "ALTER TABLE src ADD ab int", "INSERT INTO src VALUES (1, 2, 'Ulm', 3)")
		x.run()
		x.wantRows("SELECT id, a_b, city, ab FROM dst", "1|2|Ulm|3")

		x.job.Destination.Columns = []string{"city"}
		x.exec("ALTER TABLE src ADD zip int")
		if s := x.run(); !slices.Contains(s.Unpaired.Source, "zip") {
			t.Errorf("a job that lists its columns got another: %v", s.Unpaired)
		}
	})
}

func TestAValueThatMovesBetweenNamesInTwoCasesIsAVersion(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), `id int PRIMARY KEY, note text, "Note" text, doc text`, "")
	x.job.Mode, x.job.Destination.Create = Versions, true
	x.run()
	x.exec("ALTER TABLE dst ALTER doc TYPE jsonb USING doc::jsonb")
	x.insert("src", `(1, 'x', NULL, '{"a":1}')`, `(2, NULL, 'x', '{"a":1}')`, `(3, NULL, 'x', '{"a":1}')`)
	x.run()
	// The hashes of format 1 knew both columns as note. The server respells doc, so
	// only the stored hash can show that a row is unchanged.
	for id := range int64(4) {
		text := table.TextValue
		hash := xxh3.Hash128(table.AppendRow(nil, table.Row{text("doc"), text(`{"a":1}`), text("id"), table.IntValue(id), text("note"), text("x")})).Bytes()
		x.exec(fmt.Sprintf(`UPDATE dst SET ds_hash = '\x%x' WHERE id = %d`, hash, id))
	}
	wantCounts(t, x.run(), "inserted=0")
	const swap = `UPDATE src SET note = "Note", "Note" = note WHERE id < 3`
	for range 2 {
		x.exec(swap)
		wantCounts(t, x.run(), "inserted=2")
		wantCounts(t, x.run(), "inserted=0")
	}
}
