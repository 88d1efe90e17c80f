package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"deltasync/internal/connector/stall"
)

// quietWait is how long a stream waits for the server before it gives a Mark.
const quietWait = 50 * time.Millisecond

// link is a replication connection. Its owner only reads from it, and a
// goroutine of its own only writes, so it lives on while nobody reads.
type link struct {
	db     *database
	conn   *pgconn.PgConn
	socket deadlineReader
	// confirmed is how far the slot may advance.
	confirmed atomic.Uint64
	// wake has the goroutine report now.
	wake, stop chan struct{}
	reporting  sync.WaitGroup
}

// deadlineReader gives up after quietWait, once it has a connection. It lies
// under the buffer, so that a backlog does not pay for a timer with each change.
type deadlineReader struct {
	io.Reader
	conn net.Conn
	// silence is how long reads have waited in vain since the last byte.
	silence time.Duration
}

func (r *deadlineReader) Read(p []byte) (int, error) {
	if r.conn == nil {
		return r.Reader.Read(p)
	}
	if err := r.conn.SetReadDeadline(time.Now().Add(quietWait)); err != nil {
		return 0, err
	}
	n, err := r.Reader.Read(p)
	if r.silence += quietWait; n > 0 {
		r.silence = 0
	}
	return n, err
}

// batchingConn lets messages pile up for a moment once it has read all there
// were. The server sends each by itself, and waking for each would cost both
// sides more than decoding it. It lies under TLS, which reads a record at a time.
type batchingConn struct {
	net.Conn
	room, unread []byte
	caughtUp     bool
}

func (c *batchingConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.caughtUp {
			time.Sleep(time.Millisecond)
		}
		n, err := c.Conn.Read(c.room)
		if c.unread, c.caughtUp = c.room[:n], n < len(c.room)/8; n == 0 {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// connectLink has the settings of every other session, so text forms are alike.
func (db *database) connectLink(ctx context.Context) (*link, error) {
	l := &link{db: db, wake: make(chan struct{}, 1), stop: make(chan struct{})}
	config := db.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := db.config.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &batchingConn{Conn: conn, room: make([]byte, 128<<10)}, nil
	}
	db.prepare(config)
	build := config.BuildFrontend
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		l.socket.Reader = r
		return build(&l.socket, w)
	}
	var err error
	l.conn, err = pgconn.ConnectConfig(ctx, config)
	return l, err
}

// start asks for the transactions whose commit records start at from or later.
// Values come as text: in binary, arrays and the like would lose their text form.
func (l *link) start(ctx context.Context, name string, from pglogrepl.LSN) error {
	results, err := l.conn.Exec(ctx, "SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'").ReadAll()
	if err != nil {
		return err
	}
	period := time.Second
	if timeout, _ := strconv.Atoi(string(results[0].Rows[0][0])); timeout > 0 {
		period = min(period, time.Duration(timeout)*time.Millisecond/4)
	}
	err = pglogrepl.StartReplication(ctx, l.conn, quote(name), from, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + quote(name) + "'"},
	})
	if err == nil {
		l.socket.conn = l.conn.Conn()
		l.reporting.Go(func() { l.keepReporting(period) })
	}
	return err
}

func (l *link) keepReporting(period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		asked := false
		select {
		case <-l.stop:
			return
		case <-ticker.C:
		case <-l.wake:
			asked = true
		}
		if l.report(asked) != nil {
			return // the reader meets the same fault
		}
	}
}

// report tells the server what is confirmed; it ignores a position of 0.
func (l *link) report(wantReply bool) error {
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), l.conn, pglogrepl.StandbyStatusUpdate{
		WALWritePosition: pglogrepl.LSN(l.confirmed.Load()), ReplyRequested: wantReply,
	})
}

// ask sends a report, which the server answers with how far it has read.
func (l *link) ask() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *link) confirm(lsn pglogrepl.LSN) {
	for old := l.confirmed.Load(); old < uint64(lsn); old = l.confirmed.Load() {
		l.confirmed.CompareAndSwap(old, uint64(lsn))
	}
}

// receive returns the next message, valid until the next call, or none after quietWait.
func (l *link) receive() ([]byte, error) {
	for {
		message, err := l.conn.Frontend().Receive()
		if err != nil {
			return nil, l.unlessQuiet(err)
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			return m.Data, nil
		case *pgproto3.ErrorResponse:
			return nil, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, io.EOF // the server is shutting down
		}
	}
}

// unlessQuiet forgives a time-out, until the server has long left questions unanswered.
func (l *link) unlessQuiet(err error) error {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	l.ask()
	if l.socket.silence < l.db.backends.patience {
		return nil
	}
	l.socket.silence = 0
	if backend, _ := l.conn.CustomData()[backendKey].(string); l.db.stalled(&backend) {
		return &net.OpError{Op: "wait", Net: "tcp", Err: stall.ErrStalled}
	}
	return nil
}

// close waits a moment for the server to hang up, by when the slot is free again.
func (l *link) close() {
	if l.conn.IsClosed() {
		l.db.backends.abandon(l.conn) // start was cut short
		return
	}
	socket := l.conn.Conn()
	limit := time.AfterFunc(briefWait, func() { _ = socket.Close() })
	close(l.stop)
	l.reporting.Wait()
	if l.socket.conn != nil {
		_ = l.report(false) // the next run confirms it otherwise
	}
	l.conn.Frontend().Send(&pgproto3.Terminate{})
	err := errors.Join(l.conn.Frontend().Flush(), socket.SetReadDeadline(time.Time{}))
	if err == nil {
		_, err = io.Copy(io.Discard, l.socket.Reader)
	}
	if err != nil {
		l.db.backends.abandon(l.conn)
	}
	limit.Stop()
	_ = socket.Close() // nothing is left to lose
}
