package sqlserver

import (
	"context"
	"errors"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// changedName names the result that follows each statement, whether or not that has one of its own.
const changedName = "deltasync_changed"

var errUnanswered = errors.New("SQL Server did not answer every statement")

// ExecAll takes one round trip for the statements. The fence, and the start and the end of a
// transaction, take their own, unless the statements are all of it: a call with arguments
// must leave as many transactions open as it found.
func (t *tx) ExecAll(ctx context.Context, statements connector.Statements) (results []connector.Result, err error) {
	if statements.Commit {
		defer t.Rollback()
	}
	if statements.Fence != connector.NoFence {
		if err := t.takeFence(ctx, statements.Fence); err != nil {
			return nil, err
		}
	}
	var sql strings.Builder
	for _, statement := range statements.SQL {
		sql.WriteString(statement + ";\n" + "SELECT @@ROWCOUNT AS " + changedName + ";\n")
	}
	run := func(sql string) func(*session) error {
		return func(s *session) (err error) {
			results, err = s.results(ctx, withArguments(sql, statements.Args))
			if err == nil && len(results) != len(statements.SQL) {
				return errUnanswered
			}
			return err
		}
	}
	if statements.Commit && !t.begun {
		err = t.unlessOver(run("BEGIN TRANSACTION;\n" + sql.String() + "COMMIT TRANSACTION"))
		return results, err
	}
	if len(statements.SQL) > 0 {
		err = t.ask(ctx, run(sql.String()))
	}
	if statements.Commit && err == nil {
		err = t.Commit(ctx)
	}
	return results, err
}

// results reads the answers to statements that ExecAll has joined.
func (s *session) results(ctx context.Context, st statement) (results []connector.Result, err error) {
	var rows table.List
	err = s.lists(ctx, st, func(names []string, list table.List) {
		if slices.Equal(names, []string{changedName}) && len(list) == 1 {
			results, list = append(results, connector.Result{Rows: rows, Changed: list[0][0].Int}), nil
		}
		rows = list
	})
	return results, err
}
