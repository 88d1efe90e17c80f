//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"deltasync/internal/serve/board"
	"deltasync/internal/testdb"
)

func sqlitePath(db *testdb.DB) string { return strings.TrimPrefix(db.URL, "sqlite:") }

func sqliteStock(t *testing.T, id int) *testdb.DB {
	db := testdb.SQLite(t)
	db.Exec(t, "CREATE TABLE stock (id int PRIMARY KEY, qty int)", fmt.Sprintf("INSERT INTO stock VALUES (%d, 1)", id))
	return db
}

// eachSQLiteService serves a job from one SQLite file to another, which has made its
// first run. A job with a cursor keeps its cache between runs, and a sweep does not.
func eachSQLiteService(t *testing.T, test func(s site, v listening, source *testdb.DB)) {
	t.Parallel()
	for name, changes := range map[string]string{"sweep": "", "cursor": ", changes: {cursor: id}"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := sqliteStock(t, 1)
			s := newSite(t, testdb.SQLite(t), fmt.Sprintf("{a: {source: {url: %q}%s}}", source.URL, changes))
			v := s.listen()
			v.awaitJob("the first run", isCurrent)
			test(s, v, source)
			v.stop(exitDone)
		})
	}
}

func (v listening) awaitMissingFile(path string) {
	v.t.Helper()
	v.awaitJob("a failure that names "+path, func(_ board.JobView, d board.DestinationView) bool {
		return d.Health == board.Failing && strings.Contains(d.LastError.Text, path+": file does not exist")
	})
	if _, err := os.Stat(path); err == nil {
		v.t.Errorf("%s was made again", path)
	}
}

func TestServeFollowsAnSQLiteSourceThatIsReplacedOrDeleted(t *testing.T) {
	eachSQLiteService(t, func(s site, v listening, source *testdb.DB) {
		path := sqlitePath(source)
		must(s.T, os.Rename(sqlitePath(sqliteStock(s.T, 2)), path))
		s.awaitRows("hist WHERE id = 2", 1)

		must(s.T, os.Remove(path))
		v.awaitMissingFile(path)

		must(s.T, os.Rename(sqlitePath(sqliteStock(s.T, 3)), path))
		s.awaitRows("hist WHERE id = 3", 1)
		v.awaitJob("a run that works again", isCurrent)
		if rows := s.rows("hist"); rows != 3 {
			s.Errorf("%d rows", rows)
		}
	})
}

func TestServeFailsAJobWhoseSQLiteDestinationIsDeleted(t *testing.T) {
	eachSQLiteService(t, func(s site, v listening, _ *testdb.DB) {
		must(s.T, os.Remove(sqlitePath(s.db)))
		v.awaitMissingFile(sqlitePath(s.db))
	})
}
