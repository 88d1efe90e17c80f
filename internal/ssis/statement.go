package ssis

import (
	"cmp"
	"slices"
	"strings"

	"deltasync/internal/ssis/dtsx"
	"deltasync/internal/tsql"
)

// script returns an Execute SQL task's SQL, as far as the package has it. It may
// hold a secret.
func (t *task) script() tsql.Tokens {
	text, expression := t.SQL.Statement, dtsx.Find(t.Expressions, "SqlStatementSource")
	if v := t.find(text); v != nil && t.SQL.Origin == "Variable" {
		text, expression = v.Value.Text, cmp.Or(expression, "@["+v.FullName()+"]")
	}
	if v, err := newScope(t).translator(t.path).Translate(expression); err == nil && v.Constant != nil {
		text = *v.Constant
	}
	return tsql.Scan(text)
}

// statement is one of an Execute SQL task's.
type statement struct {
	task *task
	sql  tsql.Tokens
	// used is the database of the last USE before it, if there is one.
	used string
}

func (t *task) statements() []statement {
	if t.SQL != nil && t.parsed == nil {
		used := ""
		for _, sql := range t.script().Statements() {
			if sql[0].Is("USE") {
				used = sql[1:].Name().Part(0)
			}
			t.parsed = append(t.parsed, statement{t, sql, used})
		}
	}
	return t.parsed
}

func (s statement) database() database {
	db := s.task.pack.database(s.task.pack.connection(s.task.SQL.Connection), s.task.SQL.Connection)
	if s.used != "" && !strings.EqualFold(s.used, db.catalog) {
		// The server may have a name of its own on each connection, so the database is not known.
		db.catalog = ""
	}
	return db
}

// checkStaging says so where a flow fills only the table that a MERGE reads, and no job runs that.
func (t *task) checkStaging() {
	for _, other := range t.beside() {
		if t.status != Converted || other.absorbed || !slices.Contains(other.earlier(), t) {
			continue
		}
		for _, s := range other.statements() {
			if s.sql.Has("MERGE") && !slices.ContainsFunc(t.targets(), func(to *target) bool { return !s.sql.Mentions(to.name) }) {
				t.status = Partly
				t.pack.leftOut.add(t.path, "It fills only the staging table of the MERGE in %s, which no job runs. Put the MERGE in the job's after, "+
					"or fill its table directly with mode: upsert.", other.nameIn(t.pack))
			}
		}
	}
}
