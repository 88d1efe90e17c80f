//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"deltasync/internal/testdb"
)

func TestTwoServedJobsThatShareOnlyTheirNameAndTableBothWork(t *testing.T) {
	first := newSite(t, testdb.Postgres(t), "{a: {every: 1h}}")
	one := first.serve()
	first.awaitRows("hist", 100)
	second := site{t, first.db, filepath.Join(t.TempDir(), "jobs.yaml")}
	second.db.Exec(t, "INSERT INTO other VALUES (101, 1)")
	second.write("{a: {source: {table: other}}}")
	two := second.serve()
	second.awaitRows("hist", 101)
	one.stop(exitDone)
	two.stop(exitDone)
}
