package sqlite_test

import (
	"testing"

	"deltasync/internal/connector/connectortest"
	"deltasync/internal/connector/sqlite"
	"deltasync/internal/testdb"
)

var suiteDialect = connectortest.Dialect{
	OpenQuote: `"`, CloseQuote: `"`, Schema: "main",
	Text: "TEXT", Caseless: "TEXT COLLATE NOCASE", Exact: "TEXT", Padded: "TEXT COLLATE RTRIM",
	Binary: "BLOB", UUID: "UUID", Stamp: "DATETIME", Instant: "TEXT",
	Identity: "INTEGER PRIMARY KEY", TwiceN: "INTEGER GENERATED ALWAYS AS (n * 2)",
	Empty: "DELETE FROM", Deferred: "DEFERRABLE INITIALLY DEFERRED",
	Rename:    "ALTER TABLE %s RENAME TO %s",
	Retype:    []string{"ALTER TABLE retyped DROP n", "ALTER TABLE retyped ADD n real"},
	LockWaits: "SELECT 0",
	OneWriter: true,
}

func TestConformance(t *testing.T) { connectortest.Run(t, testdb.SQLite(t), suiteDialect, sqlite.Open) }

func TestConformanceInWALMode(t *testing.T) {
	db := testdb.SQLite(t)
	db.Exec(t, "PRAGMA journal_mode = WAL")
	connectortest.Run(t, db, suiteDialect, sqlite.Open)
}
