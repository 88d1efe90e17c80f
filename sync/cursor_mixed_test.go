package sync

import (
	"strings"
	"testing"

	"deltasync/internal/testdb"
)

func TestACursorThatMixesNumbersAndTextStopsTheRun(t *testing.T) {
	x := newTables(t, testdb.SQLite(t), "id INTEGER PRIMARY KEY, note TEXT, at DATETIME", plainDst)
	x.job.Changes.Cursor = "at"
	x.insert("src", "(1, 'text', '2025-03-04 08:00:00')")
	x.run()
	x.insert("src", "(2, 'number', unixepoch('2025-03-04 11:00:00'))")
	_ = x.fails("both numbers and text", "changes.cursor")
	x.exec("UPDATE src SET at = datetime(at, 'unixepoch') WHERE id = 2")
	x.run()
	x.wantCopied()
}

func TestACursorsUnfitValueIsNotShown(t *testing.T) {
	x := newTables(t, testdb.SQLite(t), "id INTEGER PRIMARY KEY, note TEXT, at DATETIME", plainDst)
	x.job.Changes.Cursor = "at"
	x.insert("src", "(1, 'n', 'a secret')")
	if err := x.fails("changes.cursor", "ISO 8601"); strings.Contains(err.Error(), "secret") {
		t.Error(err)
	}
}
