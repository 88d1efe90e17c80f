//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"deltasync/internal/serve/board"
	"deltasync/internal/testdb"
)

func TestTwoServedJobsThatShareOnlyTheirNameAndTableBothWork(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{"another table": "{table: other}", "another filter": "{where: id > 100}"} {
		t.Run(name, func(t *testing.T) {
			first := newSite(t, testdb.Postgres(t), "{a: {every: 1h}}")
			one := first.listen()
			one.awaitJob("the first job's run", isCurrent)
			second := site{t, first.db, filepath.Join(t.TempDir(), "jobs.yaml")}
			second.db.Exec(t, "INSERT INTO other VALUES (101, 1)", "INSERT INTO stock VALUES (101, 1)")
			second.write("{a: {every: 1h, source: " + source + "}}")
			two := second.listen()
			job, _ := two.awaitJob("the second job at rest", func(j board.JobView, d board.DestinationView) bool {
				return isCurrent(j, d) && (j.Activity == board.Idle || j.Activity == board.Standby)
			})
			if rows := second.rows("hist"); job.Activity != board.Idle || rows != 101 {
				t.Errorf("the second job is %s and shows as current, with %d rows of 101", job.Activity, rows)
			}
			one.stop(exitDone)
			two.stop(exitDone)
		})
	}
}
