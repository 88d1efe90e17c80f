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
	task  *task
	index int
	sql   tsql.Tokens
	// used is the database of the last USE before it, if there is one.
	used string
}

func (t *task) statements() []statement {
	if t.SQL != nil && t.parsed == nil {
		used := ""
		for i, sql := range t.script().Statements() {
			if sql[0].Is("USE") {
				used = sql[1:].Name().Part(0)
			}
			t.parsed = append(t.parsed, statement{t, i, sql, used})
		}
	}
	return t.parsed
}

func (s statement) is(other statement) bool { return s.task == other.task && s.index == other.index }

func (s statement) database() database {
	db := s.task.pack.database(s.task.pack.connection(s.task.SQL.Connection), s.task.SQL.Connection)
	if s.used != "" && !strings.EqualFold(s.used, db.catalog) {
		// The server may have a name of its own on each connection, so the database is not known.
		db.catalog = ""
	}
	return db
}

// always reports whether the statement runs once in every run, as it is saved.
func (s statement) always() bool { return s.task.runsAsSaved() && !s.task.script().Branches() }

func (t *task) runsAsSaved() bool {
	s := newScope(t)
	s.checkControlFlow()
	s.property(t.path, dtsx.Find(t.Expressions, "SqlStatementSource"), "")
	if t.SQL.Origin == "Variable" {
		s.variableText(t.path, t.SQL.Statement)
	}
	return len(s.held) == 0 && t.SQL.Origin != "FileConnection"
}

// absorb records that a job does the statement's work.
func (s statement) absorb() {
	t := s.task
	t.done = append(t.done, s)
	t.absorbed = !slices.ContainsFunc(t.statements(), func(other statement) bool {
		return !slices.ContainsFunc(t.done, other.is) && !other.sql[0].Is("USE") && (!other.sql[0].Is("SET") || !other.sql.Has("NOCOUNT"))
	})
}
