package connectortest

import (
	"slices"
	"strings"
)

var dialects = []string{"postgres", "sqlite", "sqlserver"}

// spellings are all that differs in the suite's SQL, in the order of dialects.
var spellings = map[string][3]string{
	"«":          {`"`, `"`, `[`},
	"»":          {`"`, `"`, `]`},
	"{schema}":   {"public", "main", "dbo"},
	"{text}":     {"varchar(40)", "TEXT", "nvarchar(40)"},
	"{caseless}": {"varchar(40) COLLATE caseless", "TEXT COLLATE NOCASE", "nvarchar(40) COLLATE SQL_Latin1_General_CP1_CI_AS"},
	"{exact}":    {`varchar(40) COLLATE "C"`, "TEXT", "nvarchar(40) COLLATE SQL_Latin1_General_CP1_CS_AS"},
	"{padded}":   {"char(4)", "TEXT COLLATE RTRIM", "varchar(4)"},
	"{binary}":   {"bytea", "BLOB", "varbinary(40)"},
	"{uuid}":     {"uuid", "UUID", "uniqueidentifier"},
	"{stamp}":    {"timestamp", "DATETIME", "datetime2(7)"},
	"{instant}":  {"timestamptz", "TEXT", "datetimeoffset(7)"},
	"{identity}": {"integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "INTEGER PRIMARY KEY", "int IDENTITY PRIMARY KEY"},
	"{twice n}":  {"integer GENERATED ALWAYS AS (n * 2) STORED", "INTEGER GENERATED ALWAYS AS (n * 2)", "AS (n * 2) PERSISTED"},
	"{empty}":    {"TRUNCATE", "DELETE FROM", "TRUNCATE TABLE"},
	"{deferred}": {"DEFERRABLE INITIALLY DEFERRED", "DEFERRABLE INITIALLY DEFERRED", ""},
	"{define caseless}": {
		"CREATE COLLATION IF NOT EXISTS caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
		"SELECT 1", "SELECT 1",
	},
}

// sql spells a statement for the database under test.
func (s *suite) sql(statement string) string {
	dialect := slices.Index(dialects, s.db.Dialect)
	for mark, spelt := range spellings {
		statement = strings.ReplaceAll(statement, mark, spelt[dialect])
	}
	return statement
}
