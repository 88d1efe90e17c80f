package testdb

import "testing"

// Connect opens a PostgreSQL database that the test has made itself.
func Connect(t testing.TB, url string) *DB {
	t.Helper()
	return &DB{Dialect: "postgres", URL: url, SQL: connect(t, "pgx", url+"&default_query_exec_mode=describe_exec")}
}
