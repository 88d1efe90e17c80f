package sync

import (
	"testing"

	"deltasync/internal/testdb"
)

func TestRangesAreCutOnTheClusteredKeyBeforeAnotherUniqueColumn(t *testing.T) {
	x := newTables(t, testdb.SQLite(t), plainDst, "invoice int, line int, guid text")
	x.exec("DROP TABLE src")
	x.exec("CREATE TABLE src (invoice int, line int, guid text NOT NULL UNIQUE, PRIMARY KEY (invoice, line)) WITHOUT ROWID")
	_, findings := x.diagnose()
	wantWords(t, findings, "ranges are cut on invoice")
}
