package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"deltasync/internal/connector"
)

// monitor hangs up a stream that has come to hold up its server. The stream's reader
// cannot be relied on for that, since it may be waiting for the destination.
type monitor struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
	hungUp  atomic.Pointer[error]
}

func (f *feed) startMonitor(ctx context.Context, l *link) *monitor {
	const period = 2 * time.Second
	m := &monitor{}
	ctx, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	m.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(period):
			}
			if err := f.blocksServer(ctx); err != nil {
				m.hungUp.Store(&err)
				_ = l.socket.conn.Close() // the reader learns why from reason
				return
			}
		}
	})
	return m
}

// blocksServer says how an open stream holds up the server, if it does. Any other fault
// is left for the stream to meet.
func (f *feed) blocksServer(ctx context.Context) error {
	const cannotConnectNow = "57P03"
	db := f.source.db
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		// A shutdown waits until a stream has confirmed all that it was sent.
		if hasCode(serverError(err), cannotConnectNow) {
			return err
		}
		return nil
	}
	defer db.release(conn)
	if blocked, _ := f.unblock(ctx, conn.Conn()); blocked {
		return f.reshaped()
	}
	if err := f.refuseSynchronous(ctx, conn.Conn()); connector.ClassOf(err) == connector.Invalid {
		return err
	}
	return nil
}

// reason returns why the monitor hung up, if it did.
func (m *monitor) reason() error {
	if err := m.hungUp.Load(); err != nil {
		return *err
	}
	return nil
}

func (m *monitor) stop() {
	m.cancel()
	m.running.Wait()
}
