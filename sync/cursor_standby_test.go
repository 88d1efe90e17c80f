package sync

import (
	"testing"
	"time"

	"deltasync/internal/testdb"
)

func TestAStandbyThatLagsHidesNoRowFromACursor(t *testing.T) {
	standby := testdb.PostgresStandby(t)
	for _, column := range []string{"id", "at"} {
		x := newTables(t, standby.Primary, stampedRows, plainDst)
		x.job.Source.URL, x.job.Changes = standby.URL, Changes{Cursor: column, Overlap: new(time.Duration(0))}
		x.exec("INSERT INTO src (note) VALUES ('first')")
		standby.CatchUp(t)
		x.run()
		slow := leaveOpen(t, x.DB, "INSERT INTO src (note) VALUES ('slow')")
		x.exec("INSERT INTO src (note) VALUES ('quick')")
		standby.CatchUp(t)
		standby.Pause(t)
		commitAfter(t, slow, "SELECT 1")
		x.wantPass("cursor", "inserted=1")
		x.wantPass("cursor", "inserted=0")
		standby.CatchUp(t)
		x.wantPass("cursor", "inserted=1")
		x.wantCopied()
	}
}
