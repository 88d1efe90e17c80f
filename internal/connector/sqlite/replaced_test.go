package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

func TestAReplacedFileIsUsedAndAMissingOneFails(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows replaces no open file")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	old, next := testdb.SQLite(t), testdb.SQLite(t)
	old.Exec(t, "CREATE TABLE a AS SELECT 1 AS id")
	next.Exec(t, "CREATE TABLE a AS SELECT 2 AS id")
	path := strings.TrimPrefix(old.URL, "sqlite:")
	db, err := Open(t.Context(), old.URL, connector.Options{})
	must(err)
	defer func() { must(db.Close()) }()
	before, err := db.Source(t.Context(), connector.From{Table: "a"})
	must(err)
	into, err := db.Destination(t.Context(), connector.Into{Table: "a"})
	must(err)

	must(os.Rename(strings.TrimPrefix(next.URL, "sqlite:"), path))
	_, _, readErr := before.Highest(t.Context(), before.Shape().Columns[0])
	_, writeErr := into.Begin(t.Context(), true)
	if !errors.Is(readErr, connector.ErrChanged) || !errors.Is(writeErr, connector.ErrChanged) {
		t.Errorf("the run under way got %v and %v", readErr, writeErr)
	}
	after, err := db.Source(t.Context(), connector.From{Table: "a"})
	must(err)
	highest, _, err := after.Highest(t.Context(), after.Shape().Columns[0])
	must(err)
	if highest.Int != 2 {
		t.Errorf("the next run read %v from the old file", highest)
	}

	into, err = db.Destination(t.Context(), connector.Into{Table: "a"})
	must(err)
	tx, err := into.Begin(t.Context(), true)
	must(err)
	must(tx.Insert(t.Context(), connector.Load{Columns: into.Shape().Columns, Rows: table.List{{table.IntValue(3)}}}))
	must(os.Remove(path))
	if err := tx.Commit(t.Context()); !errors.Is(err, connector.ErrChanged) {
		t.Errorf("a commit to the deleted file got %v", err)
	}
	if _, err := db.Source(t.Context(), connector.From{Table: "a"}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the next run got %v", err)
	}
}

func TestACreatedFileIsItsOwnersAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows a file has its folder's rights")
	}
	path := filepath.Join(t.TempDir(), "new.db")
	db, err := Open(t.Context(), "sqlite:"+path, connector.Options{Create: true})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	into, err := db.Destination(t.Context(), connector.Into{Table: "a"})
	if err != nil {
		t.Fatal(err)
	}
	tx, err := into.Begin(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}
