package postgres

import (
	"testing"

	"deltasync/internal/connector/connectortest"
	"deltasync/internal/testdb"
)

var suiteDialect = connectortest.Dialect{
	OpenQuote: `"`, CloseQuote: `"`, Schema: "public",
	Text: "varchar(40)", Caseless: "varchar(40) COLLATE caseless", Exact: `varchar(40) COLLATE "C"`, Padded: "char(4)",
	DefineCaseless: "CREATE COLLATION IF NOT EXISTS caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
	Binary:         "bytea", UUID: "uuid", Stamp: "timestamp", Instant: "timestamptz",
	Identity: "integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY", TwiceN: "integer GENERATED ALWAYS AS (n * 2) STORED",
	Empty: "TRUNCATE", Deferred: "DEFERRABLE INITIALLY DEFERRED",
	Rename:       "ALTER TABLE %s RENAME TO %s",
	Retype:       []string{"ALTER TABLE retyped ALTER n TYPE real"},
	LockWaits:    "SELECT count(*) FROM pg_catalog.pg_locks WHERE granted = 'f' AND locktype = 'relation'",
	QueryOrigins: true,
}

func TestConformance(t *testing.T) { connectortest.Run(t, testdb.Postgres(t), suiteDialect, Open) }
