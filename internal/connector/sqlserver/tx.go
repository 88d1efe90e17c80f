package sqlserver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"deltasync/internal/connector"
	"deltasync/internal/connector/sqlserver/sqltype"
	"deltasync/internal/table"
)

// tx is a transaction under READ COMMITTED. It ends at its first error, as
// XACT_ABORT has the server do, so that no statement can run outside it.
type tx struct {
	d         *destination
	groupLock *groupLock
	session   *session
	failure   error
	write     bool
	// begun says that the server has a transaction open.
	begun bool
}

func (d *destination) Begin(ctx context.Context, write bool) (connector.Tx, error) {
	t := &tx{d: d, write: write}
	if write {
		t.groupLock = d.groupLock
	}
	if err := t.groupLock.acquire(ctx, writing); err != nil {
		return nil, err
	}
	var err error
	if t.session, err = d.db.pool.take(ctx, false); err != nil {
		t.groupLock.release()
		return nil, err
	}
	return t, nil
}

// step runs use in the transaction, which its first step begins.
func (t *tx) step(ctx context.Context, use func(*session) error) error {
	return t.unlessOver(func(s *session) error {
		if !t.begun {
			err := s.call(ctx, func(ctx context.Context) error {
				_, err := s.conn.BeginTx(ctx, driver.TxOptions{})
				return err
			})
			if err != nil {
				return err
			}
			t.begun = true
		}
		return use(s)
	})
}

// ask is step for queries. They share nothing under READ COMMITTED, so those of a reader
// need no transaction.
func (t *tx) ask(ctx context.Context, use func(*session) error) error {
	if t.write {
		return t.step(ctx, use)
	}
	return t.unlessOver(use)
}

func (t *tx) unlessOver(use func(*session) error) error {
	switch {
	case t.failure != nil:
		return fmt.Errorf("the transaction has failed: %w", t.failure)
	case t.session == nil:
		return errors.New("the transaction has ended")
	}
	t.failure = use(t.session)
	return t.failure
}

func (t *tx) end() {
	t.d.db.pool.give(t.session)
	t.session = nil
	t.groupLock.release()
}

func (t *tx) Insert(ctx context.Context, load connector.Load) error {
	return t.step(ctx, func(s *session) error { return t.d.asRefused(t.d.insert(ctx, s, load)) })
}

// Attempt sets no savepoint, since the server would not go back to it.
func (t *tx) Attempt(_ context.Context, work func() error) (alive bool, err error) {
	err = work()
	return err == nil, err
}

func (t *tx) takeFence(ctx context.Context, fence connector.Fence) error {
	mode := "Shared"
	if fence == connector.ExclusiveFence {
		mode = "Exclusive"
	}
	return t.step(ctx, func(s *session) error {
		name, err := t.d.tableLockName(ctx, s, "fence")
		if err != nil {
			return err
		}
		return t.d.db.acquire(ctx, s, appLock{name, mode, "Transaction", -1})
	})
}

func (t *tx) LockSchema(ctx context.Context) error {
	return t.step(ctx, func(s *session) error {
		return t.d.db.acquire(ctx, s, appLock{"deltasync.schema", "Exclusive", "Transaction", -1})
	})
}

func (t *tx) MissingState(ctx context.Context, names ...string) (missing []string, err error) {
	err = t.ask(ctx, func(s *session) (err error) {
		missing, err = t.d.missingState(ctx, s, names)
		return err
	})
	return missing, err
}

func (t *tx) Exec(ctx context.Context, sql string, args ...table.Value) (changed int64, err error) {
	err = t.step(ctx, func(s *session) (err error) {
		if len(args) == 0 {
			changed, err = t.d.alter(ctx, s, sql)
		} else {
			changed, err = s.exec(ctx, withArguments(sql, args))
		}
		return err
	})
	return changed, err
}

func (t *tx) Query(ctx context.Context, sql string, args ...table.Value) (rows table.List, err error) {
	err = t.ask(ctx, func(s *session) (err error) {
		rows, err = s.list(ctx, withArguments(sql, args))
		return err
	})
	return rows, err
}

func withArguments(sql string, args []table.Value) statement {
	st := statement{sql: sql, args: make([]driver.Value, len(args))}
	for i, v := range args {
		if !v.IsNull() {
			st.args[i] = sqltype.Argument(table.Column{}, v)
		}
	}
	return st
}

func (t *tx) Commit(ctx context.Context) error {
	defer t.Rollback()
	return t.step(ctx, func(s *session) error {
		err := s.call(ctx, func(context.Context) error { return s.conn.Commit() })
		if err != nil {
			s.close()
		}
		t.end()
		return err
	})
}

func (t *tx) Rollback() {
	s := t.session
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), quickAnswer)
	defer cancel()
	rolledBack := func() bool {
		return s.transport.open() && s.call(ctx, func(context.Context) error { return s.conn.Rollback() }) == nil
	}
	if t.begun && !rolledBack() || !t.begun && t.failure != nil {
		s.close()
	}
	t.end()
}
