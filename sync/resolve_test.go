package sync

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"deltasync/internal/resolve"
	"deltasync/internal/testdb"
)

func (x *tables) mistakes(count int, words ...string) {
	x.t.Helper()
	if listed, ok := errors.AsType[*JobError](x.fails(words...)); !ok || len(listed.Mistakes) != count {
		x.t.Errorf("want %d mistakes, got %v", count, listed)
	}
}

func TestEveryMistakeIsListedAndNothingIsWritten(t *testing.T) {
	db := testdb.Postgres(t)
	x := newTables(t, db, "id int PRIMARY KEY, day date, note text", "id int, day int, note text, needed int NOT NULL, n int, made int, g int")
	word := "word"
	x.job.Duplicates, x.job.Chunk.Column = "last", "idd"
	x.job.Destination.Key, x.job.Destination.SkipTriggers = []string{"id", "absent"}, true
	x.job.Destination.Map = map[string]Mapping{
		"note": {Column: "noet"}, "nowhere": {Column: "id"}, "n": {Value: &word}, "made": {SQL: "1 +"}, "g": {Generate: GenerateUUID},
	}
	x.mistakes(11, `duplicates: "last"`, "did you mean id?", "no column absent", "did you mean note?", "no column nowhere",
		"date cannot convert to integer", "needed is NOT NULL", `"word" does not fit integer`, "map.made", "map.g", "fire_triggers")
	x.wantRows("SELECT COUNT(*) FROM pg_tables WHERE tablename LIKE 'deltasync%'", "0")
}

func TestBothMissingTablesAreNamed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 1, "")
		x.job.Source.Table = "nothing"
		x.mistakes(2, "nothing", "destination.create")
	})
}

func TestAKeyMustIdentifyASourceRow(t *testing.T) {
	x := newTables(t, testdb.SQLite(t), plainDst, plainDst+", guid text, plant text")
	x.mistakes(1, "no primary key")
	plant := "a"
	x.job.Destination.Map = map[string]Mapping{"guid": {Generate: GenerateUUID}, "plant": {Value: &plant}}
	x.job.Destination.Key = []string{"guid"}
	x.mistakes(1, "is generated")
	x.job.Destination.Key = []string{"plant"}
	x.mistakes(1, "only constants")
}

func TestNamesPairInAnyCaseUnlessThatIsAmbiguous(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), `id int PRIMARY KEY, "Note" text, "NOTE" text`, `"ID" int, note text`)
	x.insert("src", "(1, 'a', 'b')")
	x.mistakes(1, "Note and NOTE")
	x.job.Destination.Map = map[string]Mapping{`"note"`: {Column: `"NOTE"`}}
	x.run()
	x.wantRows("SELECT * FROM dst", "1|b")
}

func TestIdentityIsFilledOnlyInTheKeyOrMapAndColumnsLimitsTheRest(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "id int PRIMARY KEY, code text, a text, b text", "id int GENERATED ALWAYS AS IDENTITY, code text, a text, b text")
	x.insert("src", "(7, 'x', 'a', 'b')")
	x.job.Destination.Key, x.job.Destination.Columns = []string{"code"}, []string{"a"}
	x.run()
	x.job.Destination.Key, x.job.Destination.Columns = nil, nil
	x.run()
	x.wantRows("SELECT * FROM dst ORDER BY id", "1|x|a|NULL", "7|x|a|b")
}

func TestCreateTakesAMappedColumnAsRenamed(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 2, "")
	x.job.Destination.Create = true
	x.job.Destination.Map = map[string]Mapping{"a_id": {Column: "id"}, "guid": {Generate: GenerateUUID}}
	wantCounts(t, x.run(), "inserted=2")
	x.wantRows("SELECT name FROM pragma_table_info('dst')", "a_id", "note", "guid")
	x.wantRows("SELECT i.name FROM pragma_index_list('dst') l, pragma_index_info(l.name) i", "a_id")
}

func TestNewColumnsAreIgnoredAddedOrRefused(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 1, "id int")
		x.run()
		x.job.Destination.NewColumns = FailOnColumns
		x.mistakes(1, "lacks column note")
		x.job.Destination.NewColumns = AddColumns
		x.number(2, 2)
		x.run()
		x.wantRows("SELECT id, note FROM dst ORDER BY id", "1|NULL", "2|n2")
	})
}

func TestADroppedOrNarrowedColumnIsReportedBeforeAnyWrite(t *testing.T) {
	db := testdb.Postgres(t)
	for change, word := range map[string]string{
		"ALTER TABLE src DROP note":                  "source no longer has column note",
		"ALTER TABLE dst DROP note":                  "destination no longer has column note",
		"ALTER TABLE dst ALTER note TYPE varchar(5)": "narrowed from character varying(20) to character varying(5)",
		"ALTER TABLE dst ALTER id TYPE smallint":     "narrowed from integer to smallint",
	} {
		x := numbered(t, db, 1, plainDst)
		x.run()
		x.number(2, 2)
		x.exec(change)
		x.mistakes(1, word, "--restart")
		x.wantRows("SELECT id FROM dst", "1")
		if _, err := x.try(t.Context(), Options{Restart: true}); err != nil {
			t.Fatal(err)
		}
		wantCounts(t, x.run(), "skipped=2")
	}
}

func TestACheckWaitsOnlyForTheTableThatWillBeCreated(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 1, plainDst)
	first := x.job
	first.Destination.Table, first.Destination.Create = "hist.src", true
	x.job.Destination.Key = []string{"idd"}
	for from, waits := range map[*Source]bool{
		{Table: "src"}: false, {Table: "other.src"}: false, {Query: "SELECT id FROM src"}: false,
		{Table: "HIST.src"}: true, {Query: `SELECT id FROM hist."src"`}: true,
	} {
		x.job.Source = *from
		x.job.Source.URL = x.URL
		if errs := resolve.Check(t.Context(), []Job{first, x.job}, nil, true); errs[0] != nil || waits != (errs[1] == nil) {
			t.Errorf("%+v: %v", from, errs)
		}
	}
}

func TestAURLInPlaceOfATableIsRefusedUnseen(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 1, "")
	x.job.Name, x.job.Destination.Table, x.job.Destination.Create = "", "Server=db;Password=hunter2", true
	summary, _ := x.try(t.Context(), Options{})
	wantWords(t, summary.Error, "destination.table looks like a URL")
	if shown := fmt.Sprint(summary, x.log.String()); strings.Contains(shown, "hunter2") {
		t.Error(shown)
	}
}

func TestBracketsAreQuotesInPostgreSQL(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 1, "")
	x.job.Destination = Destination{URL: x.URL, Table: "[dbo].[Order [1]].Details]", Create: true, Map: map[string]Mapping{"[New Name]": {Column: "[note]"}}}
	x.run()
	x.wantRows(`SELECT "New Name" FROM dbo."Order [1].Details"`, "n1")
}

func TestNamesThatCannotBeUsedAreMistakes(t *testing.T) {
	postgres, sqlite := testdb.Postgres(t), testdb.SQLite(t)
	x := numbered(t, postgres, 1, "")
	for _, c := range []struct{ url, table, column, want string }{
		{sqlite.URL, "dst", `"ID"`, "id and ID would have the same name"},
		{sqlite.URL, "sqlite_x", "a", "sqlite_ for itself"},
		{sqlite.URL, "Deltasync_Runs", "a", "kept for the state tables"},
		{postgres.URL, "public.deltasync_x", "a", "kept for the state tables"},
		{postgres.URL, "pg_x.dst", "a", "pg_ for itself"},
		{postgres.URL, "dst", "xmin", "system column"},
		{postgres.URL, "public.SRC", "", "is the source itself"},
	} {
		x.job.Source = Source{URL: x.URL, Table: "src"}
		if c.column != "" {
			x.job.Source = Source{URL: x.URL, Query: "SELECT id, note AS " + c.column + " FROM src"}
		}
		x.job.Destination = Destination{URL: c.url, Table: c.table, Key: []string{"id"}, Create: true}
		if err := x.fails(c.want); !errors.As(err, new(*JobError)) {
			t.Errorf("not a mistake: %v", err)
		}
	}
}

func TestAMistakeNamesItsSettingAndARemedyThatApplies(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 1, plainDst)
	x.exec("CREATE TABLE inventory (id int)")
	sound, absent := x.job, "sqlite:"+t.TempDir()+"/absent.db"
	at := func(change func(*url.URL)) string {
		u, err := url.Parse(x.URL)
		if err != nil {
			t.Fatal(err)
		}
		change(u)
		return u.String()
	}
	for want, change := range map[string]func(*Job){
		`source.url: .*check the path$`:                                func(j *Job) { j.Source.URL = absent },
		`destination.url: .*check the path, or set destination.create`: func(j *Job) { j.Destination.URL = absent },
		`source.where: .*nope`:                                         func(j *Job) { j.Source.Where = "nope > 1" },
		`source.query: .*nope`:                                         func(j *Job) { j.Source = Source{URL: x.URL, Query: "SELECT nope", Where: "true"} },
		`source.table: .*did you mean "public"."inventory"`:            func(j *Job) { j.Source.Table = "inventry" },
		`destination.table: .*did you mean public.inventory`:           func(j *Job) { j.Destination.Table = "dw.inventory" },
		`^job j: rejects.max needs`:                                    func(j *Job) { j.Rejects.Max = 5 },
		`check the database's name in the URL$`:                        func(j *Job) { j.Source.URL = at(func(u *url.URL) { u.Path = "/absent" }) },
		`check the user and password`:                                  func(j *Job) { j.Source.URL = at(func(u *url.URL) { u.User = url.UserPassword("nobody", "wrong") }) },
	} {
		x.job = sound
		change(&x.job)
		if err := x.fails(); !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("want %s in %v", want, err)
		}
	}
}
