package sqlserver

import (
	"database/sql/driver"
	"slices"
	"strconv"
	"strings"

	"deltasync/internal/connector/sqlserver/sqltype"
	"deltasync/internal/table"
)

// relation is the frame of a SELECT: everything but the columns.
type relation struct {
	// with and option are the clauses of a user's query that T-SQL allows only
	// in the outermost statement.
	with, option string
	from         string
	conditions   []string
	args         []driver.Value
	// rawText has Unicode text sent as its bytes. It is false on Babelfish.
	rawText bool
}

// where returns r with one more condition.
func (r relation) where(condition string) relation {
	r.conditions = append(slices.Clip(r.conditions), condition)
	return r
}

// comparing returns r narrowed to the rows where c has this relation to v.
func (r relation) comparing(c table.Column, operator string, v table.Value) relation {
	condition := r.comparison(c, operator, v)
	return r.where(condition)
}

// comparison is a connector.Comparison that adds v to the arguments.
func (r *relation) comparison(c table.Column, operator string, v table.Value) string {
	switch {
	case v.IsNull() && operator == "<>":
		return reference(c) + " IS NOT NULL"
	case v.IsNull():
		return reference(c) + " IS NULL"
	}
	r.args = append(slices.Clip(r.args), sqltype.Argument(c, v))
	return reference(c) + " " + operator + " " + typedParameter(c, placeholder(len(r.args)))
}

// body is the FROM and WHERE clauses.
func (r relation) body() string {
	if len(r.conditions) == 0 {
		return " FROM " + r.from
	}
	return " FROM " + r.from + " WHERE " + strings.Join(r.conditions, " AND ")
}

// outermost completes a SELECT that has r's body somewhere inside it.
func (r relation) outermost(sql string) statement { return statement{r.with + sql + r.option, r.args} }

func (r relation) selecting(columns []table.Column) statement {
	return r.outermost("SELECT " + r.list(columns) + r.body())
}

// list is the select list that reads these columns.
func (r relation) list(columns []table.Column) string {
	if len(columns) == 0 {
		return "1"
	}
	return joined(columns, func(_ int, c table.Column) string { return r.readable(c, reference(c)) })
}

// placeholder avoids the usual @p1, which Babelfish confuses with a column of that name.
func placeholder(n int) string { return "@ds" + strconv.Itoa(n) }

// enclosed puts a user's SQL in parentheses, which a trailing comment cannot swallow.
func enclosed(sql string) string { return "(" + sql + "\n)" }

func reference(c table.Column) string {
	if c.SQL != "" {
		return enclosed(c.SQL)
	}
	return quote(c.Name)
}

// readable keeps the driver from changing text. It misreads UTF-8 collations,
// and turns into U+FFFD both the bytes that its code pages lack and half a
// surrogate pair. A cast cuts silently, so these leave room for a column that
// is widened during the run, and follow a NULL that shows the type before the cast.
func (r relation) readable(c table.Column, sql string) string {
	room := sqltype.LongestBytes
	if c.Type.Length == 0 || 2*c.Type.Length > sqltype.LongestBytes {
		room = 0
	}
	uncast := "CASE WHEN 1 = 0 THEN " + sql + " END AS " + uncastName + ", "
	if !r.rawText {
		// Babelfish's CASE loses the length.
		uncast = "(SELECT " + sql + " WHERE 1 = 0) AS " + uncastName + ", "
	}
	switch name := sqltype.Base(c); {
	case sqltype.Narrow(c):
		return uncast + "CAST(" + sql + " AS " + sqltype.Sized("nvarchar", room/2) + ")"
	case r.rawText && name == "ntext":
		return uncast + "CAST(CAST(" + sql + " AS nvarchar(max)) AS varbinary(max))"
	case r.rawText && (name == "nvarchar" || name == "nchar"):
		return uncast + "CAST(" + sql + " AS " + sqltype.Sized("varbinary", room) + ")"
	}
	return sql
}

// typedParameter gives a parameter the type of the column it is compared with.
// Otherwise the server converts the column, which loses the seek, and orders
// varchar by Unicode's rules and datetime by inexact fractions.
func typedParameter(c table.Column, parameter string) string {
	switch {
	case sqltype.Narrow(c) && c.Type.Length > 0:
		return "CAST(" + parameter + collate(c) + " AS varchar(8000))"
	case sqltype.Narrow(c):
		return "CAST(" + parameter + collate(c) + " AS varchar(max))"
	case c.Type.Kind == table.Text || c.Type.Kind == table.Int:
		return parameter
	}
	return "CAST(" + parameter + " AS " + sqltype.Storable(c) + ")"
}

func collate(c table.Column) string {
	if c.Collation == "" {
		return ""
	}
	return " COLLATE " + c.Collation
}
