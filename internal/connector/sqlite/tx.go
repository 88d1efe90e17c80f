package sqlite

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// A writer gets a larger page cache, in KiB, for the indexes that it updates.
const (
	writerCache = "PRAGMA cache_size = -32768"
	readerCache = "PRAGMA cache_size = -2000"
)

var errEnded = errors.New("the transaction has ended")

// tx holds the file's one write lock, or else nothing between its statements,
// so that each of them sees the latest commit.
type tx struct {
	dest  *destination
	write bool
	// held is the connection that has the write lock, if this has taken it.
	held *conn

	ended bool
	// reusable says that held is back in its first state.
	reusable bool
}

func (d *destination) Begin(ctx context.Context, write bool) (connector.Tx, error) {
	t := &tx{dest: d, write: write}
	err := ctx.Err()
	if write && err == nil {
		err = t.hold(ctx)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// hold takes the write lock, first within this process and then on the file.
func (t *tx) hold(ctx context.Context) error {
	if t.ended {
		return errEnded
	}
	if t.held != nil {
		return ctx.Err()
	}
	db := t.dest.db
	if err := db.rwLock.beginWrite(ctx); err != nil {
		return err
	}
	c, err := db.take(t.write)
	if err != nil {
		db.rwLock.endWrite()
		return err
	}
	t.held = c
	if err = t.dest.guard.checkFile(c); err == nil {
		err = c.exec(ctx, writerCache+"; BEGIN IMMEDIATE")
	}
	if err != nil {
		t.Rollback()
	}
	return err
}

func (t *tx) LockSchema(ctx context.Context) error { return t.hold(ctx) }

// run does one piece of the transaction's work.
func (t *tx) run(ctx context.Context, work func(*conn) error) error {
	allowed := work
	if !t.write {
		allowed = func(c *conn) error {
			if err := c.exec(ctx, "PRAGMA query_only = 1"); err != nil {
				return err
			}
			if err := work(c); err != nil {
				return err
			}
			return c.exec(ctx, "PRAGMA query_only = 0")
		}
	}
	switch {
	case t.ended:
		return errEnded
	case t.held == nil:
		return t.dest.db.read(ctx, allowed)
	case !t.held.inTransaction():
		// Some errors roll back by themselves; what followed would commit alone.
		return errEnded
	}
	defer t.held.watch(ctx)()
	return allowed(t.held)
}

var conflictClause = regexp.MustCompile(`(?i)\bCONFLICT\b`)

func (t *tx) Insert(ctx context.Context, load connector.Load) error {
	return t.run(ctx, func(c *conn) error {
		if err := t.dest.guard.check(ctx, c, load.Columns); err != nil {
			return err
		}
		override, err := t.conflictOverride(ctx, c)
		if err != nil {
			return err
		}
		// A row may then refer to one that comes later in the same load.
		if err := c.exec(ctx, "PRAGMA defer_foreign_keys = 1"); err != nil {
			return err
		}
		// Old triggers write strings in double quotes. Ours has no place for one.
		c.configure(lib.SQLITE_DBCONFIG_DQS_DML, true)
		defer c.configure(lib.SQLITE_DBCONFIG_DQS_DML, false)

		rowid := slices.IndexFunc(load.Columns, func(column table.Column) bool { return column.Identity })
		insert := "INSERT" + override + " INTO " + t.dest.shape.Name + " (" + terms(load.Columns) + ")"
		written, err := c.load(ctx, insert, len(load.Columns), load.Rows, func(row table.Row) error {
			if rowid >= 0 && row[rowid].IsNull() {
				return refused(load.Columns[rowid].Name, "an INTEGER PRIMARY KEY cannot be NULL")
			}
			return nil
		})
		switch {
		case err != nil:
			return t.nameColumn(err, load.Columns)
		case written < int64(load.Rows.Len()):
			return refused("", "a trigger dropped the row with RAISE(IGNORE)")
		case c.breaksForeignKey():
			return refused("", "FOREIGN KEY constraint failed")
		}
		return nil
	})
}

// conflictOverride overrides a table's own ON CONFLICT clause, which would replace or
// drop rows. It does so only for a table that has one, because the override
// also reaches the statements in its triggers.
func (t *tx) conflictOverride(ctx context.Context, c *conn) (string, error) {
	definition, err := c.value(ctx, "SELECT sql FROM main.sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE", table.TextValue(t.dest.name))
	if conflictClause.Match(definition.Bytes) {
		return " OR ABORT", err
	}
	return "", err
}

// nameColumn finds the column in a message such as "NOT NULL constraint failed: t.c".
func (t *tx) nameColumn(err error, columns []table.Column) error {
	if e, ok := errors.AsType[*connector.Error](err); ok {
		for _, column := range slices.Concat(columns, t.dest.shape.Columns) {
			if strings.HasSuffix(e.Error(), ": "+t.dest.name+"."+column.Name) {
				e.Column = column.Name
			}
		}
	}
	return err
}

func (t *tx) MissingState(ctx context.Context, names ...string) ([]string, error) {
	rows, err := t.Query(ctx, "SELECT name FROM main.sqlite_schema WHERE type = 'table'")
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(rows, func(row table.Row) bool { return strings.EqualFold(string(row[0].Bytes), name) })
	}), err
}

func (t *tx) Exec(ctx context.Context, sql string, args ...table.Value) (changed int64, err error) {
	err = t.run(ctx, func(c *conn) error {
		// After DDL, changes still tells of an earlier statement.
		before := c.totalChanges()
		err := c.exec(ctx, sql, args...)
		if c.totalChanges() != before {
			changed = c.changes()
		}
		return err
	})
	return changed, err
}

func (t *tx) Query(ctx context.Context, sql string, args ...table.Value) (rows table.List, err error) {
	err = t.run(ctx, func(c *conn) (err error) {
		rows, err = c.list(ctx, sql, args...)
		return err
	})
	return rows, err
}

func (t *tx) Commit(ctx context.Context) error {
	defer t.Rollback()
	if !t.write && !t.ended {
		return nil
	}
	return t.run(ctx, func(c *conn) error {
		if now, _ := os.Stat(c.path); !os.SameFile(now, c.file) {
			return connector.Changed(c.path)
		}
		err := c.exec(ctx, "COMMIT")
		// Failing to tidy up after a commit costs only the connection.
		t.reusable = err == nil && c.exec(ctx, readerCache) == nil
		return err
	})
}

func (t *tx) Rollback() {
	t.ended = true
	c := t.held
	if c == nil {
		return
	}
	t.held = nil
	// Closing the connection rolls back, and forgets whatever else a failure left.
	t.dest.db.give(c, t.reusable)
	t.dest.db.rwLock.endWrite()
}
