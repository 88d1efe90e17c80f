// Package testdb gives tests fresh, empty databases on real servers.
package testdb

import (
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // registers the driver
)

// DB is a database that lives as long as its test.
type DB struct {
	// Dialect is postgres, sqlite or sqlserver.
	Dialect string
	// URL is the database as a job names it.
	URL string
	SQL *sql.DB
	// Babelfish marks a PostgreSQL server that speaks SQL Server's protocol.
	Babelfish bool
}

// Each runs test as a subtest on a fresh database of each dialect.
func Each(t *testing.T, test func(t *testing.T, db *DB)) {
	t.Helper()
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("sqlserver", func(t *testing.T) { test(t, SQLServer(t)) })
}

// SQLite returns a database file in the test's temporary folder.
func SQLite(t testing.TB) *DB {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	db := &DB{Dialect: "sqlite", URL: "sqlite:" + path}
	db.SQL = connect(t, "sqlite", path+"?_pragma=busy_timeout(30000)&_pragma=synchronous(off)")
	return db
}

// connect opens a pool that is closed when the test ends.
func connect(t testing.TB, driver, source string) *sql.DB {
	t.Helper()
	pool, err := sql.Open(driver, source)
	if err == nil {
		t.Cleanup(func() { _ = pool.Close() })
		err = pool.PingContext(t.Context())
	}
	if err != nil {
		t.Fatalf("connect with %s: %v", driver, err)
	}
	return pool
}

func uniqueName() string { return "test_" + strings.ToLower(rand.Text()[:12]) }

// Exec runs statements one after another, and ends the test if one fails. Outside CI it
// skips a test that needs ICU on a server without it.
func (db *DB) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.SQL.Exec(statement); err != nil {
			if lacksICU.MatchString(err.Error()) && os.Getenv("CI") == "" {
				t.Skip("this PostgreSQL was built without ICU")
			}
			t.Fatalf("%.500s: %v", statement, err)
		}
	}
}

// lacksICU recognises the errors of a PostgreSQL that was built without it.
var lacksICU = regexp.MustCompile(`ICU is not supported in this build|collation "[\w-]+-x-icu" .* does not exist`)

// Int returns the one number that query selects.
func (db *DB) Int(t testing.TB, query string) int64 {
	t.Helper()
	var n int64
	if err := db.SQL.QueryRow(query).Scan(&n); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return n
}

// Strings returns each row of query with its columns joined by "|", and NULL as "NULL".
func (db *DB) Strings(t testing.TB, query string) []string {
	t.Helper()
	lines, err := db.lines(query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return lines
}

func (db *DB) lines(query string) ([]string, error) {
	rows, err := db.SQL.Query(query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var lines []string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		parts := make([]string, len(cells))
		for i, cell := range cells {
			parts[i] = cell.String
			if !cell.Valid {
				parts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(parts, "|"))
	}
	return lines, rows.Err()
}
