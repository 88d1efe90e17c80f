package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

type tx struct {
	into *destination
	// conn is nil once the transaction has ended.
	conn  *pgxpool.Conn
	write bool
	// begun says that the server has had its BEGIN.
	begun bool
	// given are the identity values that it has inserted.
	given []*givenIdentity
	// saved says that an Attempt has left its savepoint.
	saved bool
}

func (d *destination) Begin(ctx context.Context, write bool) (connector.Tx, error) {
	if write && d.db.server.readOnly {
		return nil, invalid("default_transaction_read_only is on in %s; a DBA can run: ALTER ROLE %s IN DATABASE %s SET default_transaction_read_only = off",
			d.db.Address(), quote(d.db.server.login), quote(d.db.server.name))
	}
	conn, err := d.db.acquire(ctx)
	if err != nil {
		return nil, err
	}
	return &tx{into: d, conn: conn, write: write}, nil
}

// opening returns the statements that must come before the next, if any.
func (t *tx) opening(c *pgconn.PgConn) []string {
	switch {
	case t.begun:
		return nil
	case t.write:
		return opening(c, "BEGIN ISOLATION LEVEL READ COMMITTED")
	}
	return opening(c, readCommitted)
}

// send is use for work that sends the opening by itself.
func (t *tx) send(ctx context.Context, work func(*pgconn.PgConn) error) error {
	if t.conn == nil {
		return errors.New("the transaction has ended")
	}
	c := t.conn.Conn().PgConn()
	err := work(c)
	t.begun = t.begun || c.TxStatus() != 'I'
	return t.into.db.classify(ctx, err)
}

// use runs work in the transaction, and classifies its error.
func (t *tx) use(ctx context.Context, work func(*pgconn.PgConn) error) error {
	return t.send(ctx, func(c *pgconn.PgConn) error {
		if !t.begun {
			if err := c.Exec(ctx, strings.Join(t.opening(c), "; ")).Close(); err != nil {
				return err
			}
		}
		return work(c)
	})
}

func (t *tx) Insert(ctx context.Context, load connector.Load) error {
	return t.send(ctx, func(c *pgconn.PgConn) error {
		g := t.into.guard(load.Columns)
		if err := g.check(c.Exec(ctx, strings.Join(append(t.opening(c), g.query()), "; ")).ReadAll()); err != nil {
			return err
		}
		if err := t.into.checkParsed(ctx, t.conn.Conn(), load); err != nil {
			return err
		}
		err := t.into.copyAll(ctx, c, t.watchIdentities(load))
		if err == nil {
			err = c.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE").Close()
		}
		return asRefusedRow(err, t.into.constraintColumns)
	})
}

func (t *tx) LockSchema(ctx context.Context) error {
	return t.use(ctx, func(c *pgconn.PgConn) error {
		return c.Exec(ctx, fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, 0)", schemaLock)).Close()
	})
}

// MissingState reads the catalog, as the cache behind to_regclass may not have
// heard of a table that was created during the wait for LockSchema.
func (t *tx) MissingState(ctx context.Context, names ...string) (missing []string, err error) {
	rows, err := t.Query(ctx, `SELECT name FROM unnest(string_to_array($2, ' ')) WITH ORDINALITY AS wanted (name, place) WHERE NOT EXISTS (
		SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = name::name) ORDER BY place`,
		table.TextValue(t.into.stateSchema), table.TextValue(strings.Join(names, " ")))
	for _, row := range rows {
		missing = append(missing, string(row[0].Bytes))
	}
	return missing, err
}

// Exec takes SQL with no arguments for DDL, which waits for a lock as alter does.
func (t *tx) Exec(ctx context.Context, sql string, args ...table.Value) (changed int64, err error) {
	if len(args) > 0 {
		result, err := t.execOne(ctx, sql, args)
		return result.Changed, err
	}
	err = t.use(ctx, func(c *pgconn.PgConn) error {
		results, err := c.Exec(ctx, withLockTimeout(sql)).ReadAll()
		if err == nil {
			changed = results[len(results)-2].CommandTag.RowsAffected()
		}
		return asBlocked(ctx, c, t.into.from, err)
	})
	if errors.Is(err, connector.ErrBlocked) {
		t.Rollback()
	}
	return changed, err
}

func (t *tx) Query(ctx context.Context, sql string, args ...table.Value) (table.List, error) {
	result, err := t.execOne(ctx, sql, args)
	return result.Rows, err
}

func (t *tx) Commit(ctx context.Context) error {
	defer t.Rollback()
	return t.use(ctx, func(c *pgconn.PgConn) error { return committed(lastResult(ctx, c, t.advanceIdentities()+"COMMIT")) })
}

// committed judges the outcome of a COMMIT.
func committed(result *pgconn.Result) error {
	if result.Err == nil && result.CommandTag.String() != "COMMIT" {
		return errors.New("the transaction was rolled back, because one of its statements had failed")
	}
	return result.Err
}

func (t *tx) Rollback() {
	if t.conn != nil {
		t.into.db.release(t.conn)
		t.conn = nil
	}
}
