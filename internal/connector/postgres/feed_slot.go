package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"deltasync/internal/connector"
)

// slot is what the server says about a feed's replication slot.
type slot struct {
	exists bool
	// lost says that the server has removed log that the slot needs.
	lost bool
	// confirmed is 0 while the slot is being made.
	confirmed pglogrepl.LSN
	held      int64
	// logEnd and serverStart are about the server that has the slot.
	logEnd      pglogrepl.LSN
	serverStart string
}

// chooseName keeps the name that was asked for, unless the slot of that name is
// another database's: a server's databases share the names of its slots.
func (f *feed) chooseName(ctx context.Context, c *pgx.Conn) error {
	const longest = 55
	return c.QueryRow(ctx, `SELECT CASE WHEN EXISTS (SELECT FROM pg_publication WHERE pubname = own) OR EXISTS (SELECT FROM pg_replication_slots
			WHERE slot_name = own OR slot_name = $1::text AND (database, plugin) IS DISTINCT FROM (datname, 'pgoutput')) THEN own ELSE $1::text END
		FROM pg_database, concat(left($1::text, $2), '_', right(to_hex(oid::bigint), 7)) AS own WHERE datname = current_database()`, f.name, longest).Scan(&f.name)
}

func (f *feed) describeSlot(ctx context.Context, c *pgx.Conn) (slot, error) {
	var s slot
	err := c.QueryRow(ctx, `SELECT true, wal_status IS NOT DISTINCT FROM 'lost', coalesce(confirmed_flush_lsn, '0/0')::text,
			greatest(pg_current_wal_lsn() - restart_lsn, 0)::bigint, pg_current_wal_insert_lsn()::text, `+serverStart+`
		FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database() AND plugin = 'pgoutput'`,
		f.name).Scan(&s.exists, &s.lost, &s.confirmed, &s.held, &s.logEnd, &s.serverStart)
	if errors.Is(err, pgx.ErrNoRows) {
		return s, nil
	}
	return s, err
}

func (f *feed) dropSlot() string { return "SELECT pg_drop_replication_slot('" + f.name + "')" }

// Start leaves a sound slot where it is, so that older positions stay good.
func (f *feed) Start(ctx context.Context) (start connector.Position, err error) {
	err = f.source.db.use(ctx, func(c *pgx.Conn) error {
		if err := f.create(ctx, c); err != nil {
			return f.asBusy(err)
		}
		p, err := f.describePublication(ctx, c)
		if err != nil {
			return err
		}
		// What a transaction wrote before the table was published never comes from the slot.
		if err := f.awaitWriters(ctx, c); err != nil {
			return err
		}
		lsn, err := flushedEnd(ctx, c)
		if err != nil {
			return err
		}
		start = p.membership.position(lsn, 0)
		// A commit is in the log before readers see it.
		return f.awaitWriters(ctx, c)
	})
	return start, err
}

// create makes the publication first, since a slot fails on log that is older than it.
func (f *feed) create(ctx context.Context, c *pgx.Conn) error {
	s, err := f.checkSetup(ctx, c)
	if err != nil {
		return err
	}
	sound := s.slot.confirmed != 0 && !s.slot.lost && s.publication.exists
	if s.slot.exists && !sound {
		if err := c.PgConn().Exec(ctx, f.dropSlot()).Close(); err != nil {
			return err
		}
	}
	if err := f.repair(ctx, c, s); sound || err != nil {
		return err
	}
	return f.wait(ctx, c, func(ctx context.Context) error {
		return c.PgConn().Exec(ctx, "SELECT pg_create_logical_replication_slot('"+f.name+"', 'pgoutput')").Close()
	})
}

// repair changes the publication in one transaction, so that no change falls between two statements.
func (f *feed) repair(ctx context.Context, c *pgx.Conn, s setup) error {
	if len(s.repairs) == 0 {
		return nil
	}
	return alter(ctx, c.PgConn(), f.source.from, strings.Join(s.repairs, "; "))
}

// asBusy marks as Transient a slot that a killed runner's server process still holds.
func (f *feed) asBusy(err error) error {
	const objectInUse = "55006"
	if e := serverError(err); hasCode(e, objectInUse) {
		return &connector.Error{Class: connector.Transient, Err: fmt.Errorf("%s: %s", f.source.db.Address(), explain(e))}
	}
	return err
}

// checkReach fails unless the slot has every change after a position, and is safe to read.
func (f *feed) checkReach(ctx context.Context, after connector.Position) (s slot, err error) {
	err = f.source.db.use(ctx, func(c *pgx.Conn) error {
		p, err := f.describePublication(ctx, c)
		if err != nil {
			return err
		}
		switch s, err = f.describeSlot(ctx, c); {
		case err != nil:
			return err
		case !s.exists:
			return gap("the replication slot %s does not exist", f.name)
		case s.lost:
			return gap("the server has removed WAL that the slot %s needs; see max_slot_wal_keep_size", f.name)
		case s.confirmed > lsnOf(after):
			return gap("the slot %s is at %s, past %s", f.name, s.confirmed, f.Show(after))
		case s.logEnd < lsnOf(after):
			return gap("the server's log ends at %s, before %s, so the server was restored from an older copy", s.logEnd, f.Show(after))
		case p.narrowed || !p.reaches(membershipOf(after)):
			return gap("the publication %s has not covered %s ever since %s", f.name, f.source.from, f.Show(after))
		case !p.allOperations:
			return bypassed("the publication " + f.name + " leaves out some operations")
		case p.byPartition() && !p.names && len(p.unnamed) > 0:
			return f.reshaped()
		}
		if why := f.basis.restored(s, after); why != "" {
			return bypassed(why)
		}
		return f.refuseSynchronous(ctx, c)
	})
	return s, err
}
