package upgradetest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/doctor"
	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
	"deltasync/sync"
)

func TestCommandsThatWriteNothingLeaveTheOldFormat(t *testing.T) {
	for _, c := range []scenario{byCursor, files} {
		testdb.Each(t, func(t *testing.T, db *testdb.DB) {
			s := released(t, db, c)
			history, statusErr := sync.Status(t.Context(), s.job)
			_, dryErr := sync.Run(t.Context(), s.job, sync.Options{DryRun: true})
			_, verifyErr := sync.Verify(t.Context(), s.job, sync.VerifyOptions{})
			diagnosis, doctorErr := doctor.Examine(t.Context(), s.job)
			must(t, errors.Join(statusErr, dryErr, verifyErr, doctorErr))
			if findings := fmt.Sprint(diagnosis.Findings); len(history.Runs) != 1 || !strings.Contains(findings, "upgrades the state tables") || strings.Contains(findings, "{error") {
				t.Errorf("status gave %+v, and doctor %s", history, findings)
			}
			s.want("SELECT format_version FROM deltasync_format", "1")
		})
	}
}

func (s *site) reach() connector.Destination {
	s.t.Helper()
	db, err := open.Database(s.t.Context(), s.URL, connector.Options{Workers: 1})
	must(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	destination, err := db.Destination(s.t.Context(), connector.Into{Table: "dst"})
	must(s.t, err)
	return destination
}

// dying is a destination whose process ends after so many statements, with no commit.
type dying struct {
	connector.Destination
	left int
}

type dyingTx struct {
	connector.Tx
	*dying
}

var errDied = errors.New("the process died")

func (d *dying) Begin(ctx context.Context, write bool) (connector.Tx, error) {
	tx, err := d.Destination.Begin(ctx, write)
	return dyingTx{tx, d}, err
}

func (tx dyingTx) Exec(ctx context.Context, sql string, args ...table.Value) (int64, error) {
	changed, err := tx.Tx.Exec(ctx, sql, args...)
	if tx.left--; tx.left == 0 && err == nil {
		err = errDied
	}
	return changed, err
}

func TestAMigrationThatIsCutShortChangesNothing(t *testing.T) {
	continued(t, unfinished, func(t *testing.T, s *site) {
		destination := s.reach()
		for n := range state.New(destination, "j").Migration(1) {
			if err := state.New(&dying{destination, n + 1}, "j").Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), errDied.Error()) {
				t.Fatalf("after statement %d: %v", n+1, err)
			}
			s.want("SELECT format_version FROM deltasync_format", "1")
		}
		if summary := s.run(); summary.RangesResumed != 1 {
			t.Errorf("got %+v", summary)
		}
		s.wantCopied()
	})
}

func TestSeveralRunnersMigrateAtOnce(t *testing.T) {
	continued(t, finished, func(t *testing.T, s *site) {
		var runners errgroup.Group
		for _, destination := range []connector.Destination{s.reach(), s.reach(), s.reach()} {
			runners.Go(func() error { return state.New(destination, "j").Migrate(t.Context()) })
		}
		must(t, runners.Wait())
	})
}

func TestTheStatementsOfTheReleaseStillWorkAfterTheMigration(t *testing.T) {
	for _, c := range []scenario{byCursor, files, owedIndex} {
		continued(t, c, func(t *testing.T, s *site) {
			columns := map[string]string{}
			for _, name := range state.Tables[:8] {
				columns[name] = strings.Join(s.columnsOf(name), ", ")
			}
			must(t, state.New(s.reach(), "j").Migrate(t.Context()))
			// A runner that is still at work writes rows with the columns that it knows.
			for name, list := range columns {
				s.Exec(t, "DROP TABLE IF EXISTS kept", map[bool]string{
					true:  "SELECT " + list + " INTO kept FROM " + name,
					false: "CREATE TABLE kept AS SELECT " + list + " FROM " + name,
				}[s.Dialect == "sqlserver"], "DELETE FROM "+name, "INSERT INTO "+name+" ("+list+") SELECT * FROM kept")
			}
			s.run()
		})
	}
}

func TestALoginThatMayNotAlterTablesIsToldTheSQL(t *testing.T) {
	for _, told := range []string{"by the run", "by doctor"} {
		s := released(t, testdb.Postgres(t), unfinished)
		name := s.Strings(t, "SELECT current_database()")[0]
		s.Exec(t, "REVOKE CREATE ON SCHEMA public FROM PUBLIC", "CREATE ROLE "+name+" LOGIN PASSWORD 'secret'",
			"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO "+name)
		login, err := url.Parse(s.URL)
		must(t, err)
		login.User = url.UserPassword(name, "secret")
		s.job.Destination.URL = login.String()

		_, err = sync.Run(t.Context(), s.job, sync.Options{})
		_, script, found := strings.Cut(fmt.Sprint(err), "a DBA can run: ")
		if !found {
			t.Fatalf("got %v", err)
		}
		if told == "by doctor" {
			statements, err := doctor.SetupSQL(t.Context(), s.job)
			must(t, err)
			script = strings.Join(statements, ";\n")
		}
		s.Exec(t, strings.Split(script, ";")...)
		if summary := s.run(); summary.RangesResumed != 1 {
			t.Errorf("%s: got %+v", told, summary)
		}
	}
}
