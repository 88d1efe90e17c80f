package sync

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"deltasync/internal/doctor"
	"deltasync/internal/report"
	"deltasync/internal/testdb"
)

func (x *tables) diagnose() (report.Diagnosis, string) {
	x.t.Helper()
	diagnosis, err := doctor.Examine(x.t.Context(), x.job)
	if err != nil {
		x.t.Fatal(err)
	}
	return diagnosis, fmt.Sprint(diagnosis.Findings)
}

func TestDoctorTimesEachStageAndLeavesNothingBehind(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		tableNames := "SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'deltasync%'"
		if db.Dialect == "sqlite" {
			tableNames = "SELECT name FROM sqlite_master WHERE name LIKE 'deltasync%'"
		}
		x := numbered(t, db, 200, "id int PRIMARY KEY, note varchar(20)")
		for _, rows := range []string{"0", "200"} {
			diagnosis, findings := x.diagnose()
			if len(diagnosis.Links) != 2 || len(diagnosis.Speeds) != 3 || strings.Contains(findings, "error") {
				t.Errorf("with %s rows: %+v", rows, diagnosis)
			}
			x.wantRows("SELECT COUNT(*) FROM dst", rows)
			x.wantRows(tableNames)
			if rows == "0" {
				x.exec("INSERT INTO dst SELECT * FROM src")
			}
		}
	})
}

func TestDoctorFlagsWhatSlowsOrChangesALoad(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "id uuid, note text, at timestamp", "id uuid, note varchar(200), at timestamptz(0), PRIMARY KEY (id, note)")
	x.exec("CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
		"CREATE TRIGGER audit BEFORE INSERT ON dst FOR EACH ROW EXECUTE FUNCTION pass()", "CLUSTER dst USING dst_pkey")
	x.job.Destination.Key, x.job.Chunk.Column = []string{"id"}, "at"
	_, findings := x.diagnose()
	wantWords(t, findings, "chunk column at has no index", "are rounded", "no zone is UTC", "may be refused", "triggers audit", "is wide", "starts with the UUID")

	x.job.Source.Table, x.job.Source.Query = "", "SELECT s.* FROM src s LEFT JOIN dst d USING (id) WHERE d.id IS NULL"
	_, findings = x.diagnose()
	wantWords(t, findings, "SELECT *", "reads its own destination")
}

func TestDoctorNamesASlowDestination(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 3, "id int CHECK (pg_sleep(0.2) IS NOT NULL), note varchar(20)")
	if diagnosis, _ := x.diagnose(); diagnosis.Bottleneck != "destination" {
		t.Errorf("got %+v", diagnosis)
	}
}

// asNewLogin has the job connect as a login that may only read src.
func (x *tables) asNewLogin() {
	name := x.Strings(x.t, "SELECT current_database()")[0]
	x.exec("CREATE ROLE "+name+" LOGIN PASSWORD 'secret'", "GRANT SELECT ON src TO "+name)
	login, err := url.Parse(x.URL)
	if err != nil {
		x.t.Fatal(err)
	}
	login.User = url.UserPassword(name, "secret")
	x.job.Source.URL, x.job.Destination.URL = login.String(), login.String()
}

func (x *tables) setUp() {
	x.t.Helper()
	statements, err := doctor.SetupSQL(x.t.Context(), x.job)
	if err != nil {
		x.t.Fatal(err)
	}
	x.exec(strings.Join(statements, ";\n"))
}

func TestSetupSQLIsAllThatALoginNeeds(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 20, plainDst)
	x.exec("CREATE SCHEMA etl")
	x.asNewLogin()
	x.job.Destination.StateSchema = "etl"
	_, findings := x.diagnose()
	wantWords(t, findings, "lacks rights", "GRANT")
	_ = x.fails(`GRANT SELECT, INSERT ON TABLE "public"."dst"`)

	x.setUp()
	x.run()
	x.wantCopied()
	x.wantRows("SELECT outcome FROM etl.deltasync_runs", "ok")
}

func TestSetupSQLMakesTheSchemasTableAndColumnsThatAreMissing(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 20, "")
	x.asNewLogin()
	x.job.Destination = Destination{URL: x.job.Destination.URL, Table: "hist.dst", StateSchema: "etl", Create: true, NewColumns: AddColumns}
	login := x.Strings(t, "SELECT current_database()")[0]
	x.exec("REVOKE SELECT ON src FROM " + login)
	x.setUp()
	x.exec("DROP SCHEMA hist, etl CASCADE", "GRANT SELECT ON src TO "+login)
	x.setUp()
	wantCounts(t, x.run(), "inserted=20")

	x.exec("ALTER TABLE src ADD extra int", "INSERT INTO src VALUES (21, 'n', 5)")
	_, findings := x.diagnose()
	wantWords(t, findings, "error the login cannot add the columns extra")
	_ = x.fails(`a DBA can run: ALTER TABLE "hist"."dst" ADD COLUMN "extra"`)
	x.setUp()
	x.run()
	x.wantRows("SELECT sum(extra) FROM hist.dst", "5")
}
