package sqlite

import (
	"context"
	"os"
	"time"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // Its init prepares the library for this platform.
	lib "modernc.org/sqlite/lib"

	"deltasync/internal/table"
)

const (
	inMemory = ":memory:"
	// patience is how long one statement waits for another process's lock.
	patience = time.Minute
	// usualRoom is the size of a connection's buffer, unless a value needs more.
	usualRoom = 64 << 10
)

// conn is one connection, used by one goroutine at a time. It calls SQLite's
// own interface, because the database/sql driver allocates for every value,
// rewrites text that looks like a time and cannot be stopped between two rows.
type conn struct {
	tls  *libc.TLS
	db   uintptr
	path string
	// file is the one that was at the path when the connection opened it.
	file os.FileInfo
	// room carries bytes into the library, which must not see Go's memory.
	room     uintptr
	roomSize int
}

// connect opens a file for writing, or for reading if that is all it allows.
func connect(path string) (*conn, error) {
	c := &conn{tls: libc.NewTLS(), path: path}
	flags := int32(lib.SQLITE_OPEN_READWRITE | lib.SQLITE_OPEN_NOMUTEX | lib.SQLITE_OPEN_EXRESCODE)
	name, err := c.hand([]byte(path))
	if err == nil {
		out := c.tls.Alloc(slot)
		code := lib.Xsqlite3_open_v2(c.tls, name, out, flags, 0)
		c.db = pointerAt(out)
		c.tls.Free(slot)
		err = c.check(code)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	c.configure(lib.SQLITE_DBCONFIG_ENABLE_FKEY, true)
	c.configure(lib.SQLITE_DBCONFIG_DQS_DML, false)
	return c, nil
}

// close also rolls back an open transaction.
func (c *conn) close() {
	lib.Xsqlite3_close_v2(c.tls, c.db)
	libc.Xfree(c.tls, c.room)
	c.tls.Close()
}

// slot is the size of one argument that the library reads or writes in place.
const slot = 8

func pointerAt(address uintptr) uintptr { return libc.AtomicLoadPUintptr(address) }

// hand copies b, and a closing NUL, to where the library can read it until the
// next call of hand.
func (c *conn) hand(b []byte) (uintptr, error) {
	if size := max(len(b)+1, usualRoom); size > c.roomSize || 2*size < c.roomSize {
		libc.Xfree(c.tls, c.room)
		c.room, c.roomSize = libc.Xmalloc(c.tls, lib.Tsize_t(size)), size
		if c.room == 0 {
			c.roomSize = 0
			return 0, c.failure(lib.SQLITE_NOMEM, "out of memory")
		}
	}
	room := libc.GoBytes(c.room, len(b)+1)
	room[copy(room, b)] = 0
	return c.room, nil
}

func (c *conn) configure(option int32, on bool) {
	arguments := c.tls.Alloc(2 * slot)
	defer c.tls.Free(2 * slot)
	lib.Xsqlite3_db_config(c.tls, c.db, option, libc.VaList(arguments, libc.Bool32(on), uintptr(0)))
}

func (c *conn) check(code int32) error {
	if code == lib.SQLITE_OK || code == lib.SQLITE_ROW || code == lib.SQLITE_DONE {
		return nil
	}
	return c.failure(code, libc.GoString(lib.Xsqlite3_errmsg(c.tls, c.db)))
}

func (c *conn) inTransaction() bool { return lib.Xsqlite3_get_autocommit(c.tls, c.db) == 0 }

func (c *conn) readOnly() bool { return lib.Xsqlite3_db_readonly(c.tls, c.db, 0) == 1 }

// changes is the rows that the last statement wrote itself, without triggers.
func (c *conn) changes() int64 { return lib.Xsqlite3_changes64(c.tls, c.db) }

func (c *conn) totalChanges() int64 { return lib.Xsqlite3_total_changes64(c.tls, c.db) }

// breaksForeignKey reports whether a deferred foreign key would fail a commit.
func (c *conn) breaksForeignKey() bool {
	out := c.tls.Alloc(2 * slot)
	defer c.tls.Free(2 * slot)
	lib.Xsqlite3_db_status(c.tls, c.db, lib.SQLITE_DBSTATUS_DEFERRED_FKS, out, out+slot, 0)
	return libc.AtomicLoadPInt32(out) != 0
}

// watch interrupts the connection's work once ctx ends, until stop is called.
func (c *conn) watch(ctx context.Context) (stop func()) {
	finished, quiet := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(quiet)
		tls := libc.NewTLS()
		defer tls.Close()
		// SQLite forgets an interrupt that comes just before a statement starts.
		for {
			lib.Xsqlite3_interrupt(tls, c.db)
			select {
			case <-finished:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		if !cancel() {
			close(finished)
			<-quiet
		}
	}
}

// retryWhileBusy repeats a call for as long as another process has the file locked.
// SQLite's own busy timeout would sleep through the end of ctx.
func (c *conn) retryWhileBusy(ctx context.Context, call func() int32) (int32, error) {
	const longestPause = 20 * time.Millisecond
	var waited time.Duration
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		code := call()
		if code == lib.SQLITE_INTERRUPT {
			break
		}
		if primary(code) != lib.SQLITE_BUSY || waited > patience {
			return code, c.check(code)
		}
		time.Sleep(pause)
		waited += pause
	}
	return lib.SQLITE_INTERRUPT, ctx.Err()
}

// exec runs every statement in sql, each with the same arguments.
func (c *conn) exec(ctx context.Context, sql string, args ...table.Value) error {
	for sql != "" {
		s, rest, err := c.prepareFirst(ctx, sql)
		if s == nil {
			return err
		}
		err = s.each(ctx, args, func(table.Row) error { return nil })
		s.close()
		if err != nil {
			return err
		}
		sql = rest
	}
	return nil
}

// each runs one statement and hands over its rows without copying them.
func (c *conn) each(ctx context.Context, sql string, args []table.Value, visit func(table.Row) error) error {
	s, err := c.prepare(ctx, sql)
	if err != nil {
		return err
	}
	defer s.close()
	return s.each(ctx, args, visit)
}

// list returns all the rows of one statement.
func (c *conn) list(ctx context.Context, sql string, args ...table.Value) (table.List, error) {
	var rows table.List
	err := c.each(ctx, sql, args, func(row table.Row) error {
		rows = append(rows, row.Clone())
		return nil
	})
	return rows, err
}

// value returns the result of a statement that gives one row of one column.
func (c *conn) value(ctx context.Context, sql string, args ...table.Value) (table.Value, error) {
	rows, err := c.list(ctx, sql, args...)
	if len(rows) == 0 {
		return table.Value{}, err
	}
	return rows[0][0], err
}

// scratch runs work in a transaction that is rolled back, so that the temporary
// tables it makes are gone afterwards. They need no right on the file.
func (c *conn) scratch(ctx context.Context, work func() error) error {
	if err := c.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return c.exec(ctx, "ROLLBACK")
}
