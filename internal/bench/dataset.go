package main

import (
	"fmt"
	"strings"
)

// column is made by a PostgreSQL expression over the row's number n and its
// hash h, so every build gives the same rows.
type column struct{ name, postgresType, tdsType, expression string }

var (
	integerKey = column{"id", "bigint", "bigint", "n"}
	textKey    = column{"id", "varchar(16)", "varchar(16)", "left(h, 16)"}
	uuidKey    = column{"id", "uuid", "uniqueidentifier", "h"}

	// lot scatters the rows over a hundred lots.
	lot = column{"lot", "integer", "int", "(hashint8(n) & 2147483647) % 100"}

	mixedColumns = []column{
		{"code", "varchar(12)", "varchar(12)", "right(h, 12)"},
		{"title", "varchar(40)", "varchar(40)", "'Item ' || left(h, 20 + (n % 12)::int)"},
		{"note", "varchar(200)", "varchar(200)", "CASE WHEN n % 50 <> 7 THEN left(repeat(h, 5), 100 + (n % 41)::int) END"},
		// Babelfish's bulk copy misreads a shorter decimal, which would fail the baselines.
		{"price", "numeric(12,2)", "decimal(38,2)", "n * 7919 % 1000000 * 0.01"},
		{"active", "boolean", "bit", "n % 3 = 0"},
		{"changed", "timestamp", "datetime2(6)", "timestamp '2020-01-01' + n * interval '1.001 seconds'"},
	}
)

// dataset is a source table. Its first column is its primary key.
type dataset struct {
	name    string
	rows    int64
	columns []column
}

func mixed(name string, key column, rows int64) dataset {
	return dataset{name, rows, append([]column{key, lot}, mixedColumns...)}
}

func narrow(name string, key column, rows int64) dataset {
	return dataset{name, rows, []column{key, lot}}
}

func (d dataset) list(part func(column) string) string {
	parts := make([]string, len(d.columns))
	for i, c := range d.columns {
		parts[i] = part(c)
	}
	return strings.Join(parts, ", ")
}

func (d dataset) names() string { return d.list(func(c column) string { return c.name }) }

func (d dataset) tdsDefinition() string {
	return d.list(func(c column) string {
		if c.name == "id" {
			return "id " + c.tdsType + " NOT NULL"
		}
		return c.name + " " + c.tdsType + " NULL"
	})
}

// generate returns a PostgreSQL query for the rows that meet a condition.
func (d dataset) generate(where string) string {
	values := d.list(func(c column) string { return fmt.Sprintf("(%s)::%s AS %s", c.expression, c.postgresType, c.name) })
	// OFFSET 0 has the hash computed once a row, not once for each use.
	return fmt.Sprintf(`SELECT * FROM (SELECT %s FROM
		(SELECT n, md5(n::text) AS h FROM (SELECT generate_series(1, %d::bigint) AS n) numbers OFFSET 0) hashed) made WHERE %s`,
		values, d.rows, where)
}
