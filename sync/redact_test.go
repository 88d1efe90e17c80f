package sync

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"deltasync/internal/doctor"
	"deltasync/internal/testdb"
)

const privateValue, privateKey = "078-05-1120", "987654"

// wantValueWithheld runs a job that fails for privateValue, in the row privateKey.
func (x *tables) wantValueWithheld(words ...string) {
	x.t.Helper()
	var debug bytes.Buffer
	_, err := Run(x.t.Context(), x.job, Options{Logger: slog.New(slog.NewTextHandler(&debug, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	if err == nil {
		x.t.Fatal("the run did not fail")
	}
	wantWords(x.t, err.Error(), words...)
	wantWords(x.t, debug.String(), privateValue)
	diagnosis, doctorErr := doctor.Examine(x.t.Context(), x.job)
	stored := x.Strings(x.t, "SELECT failure FROM deltasync_runs")[0]
	shown := []string{err.Error(), stored, fmt.Sprint(diagnosis.Findings, doctorErr)}
	for line := range strings.Lines(debug.String()) {
		if !strings.Contains(line, "level=DEBUG") {
			shown = append(shown, line)
		}
	}
	for _, text := range shown {
		if strings.Contains(text, privateValue) {
			x.t.Errorf("the value is in: %s", text)
		}
	}
	if stored == "" || strings.Contains(stored, privateKey) {
		x.t.Errorf("the stored failure is %q", stored)
	}
}

func withPrivateRow(t *testing.T, db *testdb.DB, dst string) *tables {
	x := newTables(t, db, "id int PRIMARY KEY, ssn varchar(20)", dst)
	x.insert("src", "("+privateKey+", '"+privateValue+"')")
	return x
}

func TestARefusedValueIsOnlyInTheRejectsFileAndTheDebugLog(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := withPrivateRow(t, db, "id int, ssn int")
		if db.Dialect == "sqlite" {
			x.exec("DROP TABLE dst", "CREATE TABLE dst (id int, ssn int) STRICT")
		}
		x.wantValueWithheld("row id=" + privateKey + ": column ssn: the value does not fit")
		x.useRejects()
		x.run()
		rejects, _ := os.ReadFile(x.job.Rejects.File)
		wantWords(t, string(rejects), `"reason":"\"`+privateValue)
	})
}

func TestAServersMessageShowsNoValue(t *testing.T) {
	for name, statements := range map[string][]string{
		"unique":  {"CREATE UNIQUE INDEX ON dst (ssn)", "INSERT INTO dst VALUES (1, '" + privateValue + "')"},
		"foreign": {"CREATE TABLE people (ssn text PRIMARY KEY)", "ALTER TABLE dst ADD FOREIGN KEY (ssn) REFERENCES people"},
		"parsed":  {"ALTER TABLE dst ALTER ssn TYPE inet USING NULL"},
		"trigger": {
			"CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'bad %', NEW.ssn; END $$",
			"CREATE TRIGGER no BEFORE INSERT ON dst FOR EACH ROW EXECUTE FUNCTION no()",
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := withPrivateRow(t, testdb.Postgres(t), "id int, ssn text")
			x.exec(statements...)
			x.wantValueWithheld("row id=" + privateKey)
		})
	}
}

func TestASourcesErrorShowsNoValue(t *testing.T) {
	for name, open := range map[string]func(testing.TB) *testdb.DB{"postgres": testdb.Postgres, "sqlserver": testdb.SQLServer} {
		t.Run(name, func(t *testing.T) {
			x := withPrivateRow(t, open(t), "id int, ssn int")
			x.job.Destination.Map = map[string]Mapping{"ssn": {SQL: "CAST(ssn AS int)"}}
			x.wantValueWithheld("source: ")
		})
	}
}

func TestACellOrALookedUpValueIsNotShown(t *testing.T) {
	x := withPrivateRow(t, testdb.SQLite(t), "id int, ssn int")
	x.exec("CREATE TABLE dim (sk int, code text)")
	x.job.Destination.Map = map[string]Mapping{"ssn": {Lookup: &Lookup{Table: "dim", Match: map[string]Mapping{"code": {Column: "ssn"}}, Take: "sk"}}}
	x.wantValueWithheld("dim has no row with code=…")

	x = withPrivateRow(t, testdb.SQLite(t), "id int, ssn int")
	x.job.Source, x.job.Destination.Key = Source{File: filepath.Join(t.TempDir(), "people.csv")}, []string{"id"}
	if err := os.WriteFile(x.job.Source.File, []byte("id,ssn\n"+privateKey+","+privateValue+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	x.wantValueWithheld("line 2, cell 2: the value is not a whole number")
}
