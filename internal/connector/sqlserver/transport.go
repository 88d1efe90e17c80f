package sqlserver

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"deltasync/internal/connector/stall"
)

// silenceTimeout is how long a server may stay silent. It doubles whenever it runs
// out, so a query that is merely slow finishes on a later try.
type silenceTimeout struct {
	first   time.Duration
	doubled atomic.Int32
}

func (p *silenceTimeout) expired(silence time.Duration) bool {
	n := p.doubled.Load()
	if silence < p.first<<n {
		return false
	}
	p.doubled.CompareAndSwap(n, n+1)
	return true
}

// transport dials and owns the sockets of one session. Aborting it is the only way
// to stop a bulk copy, and it knows of failures whose type the driver drops.
type transport struct {
	timeout *silenceTimeout
	// building is set during DDL, where an index can take hours in silence.
	building atomic.Bool
	// unhurried is set for SQL that has no later try. Only keep-alives notice a dead host then.
	unhurried atomic.Bool

	mu      sync.Mutex
	sockets []net.Conn
	aborted bool
	failure error
}

// DialContext may be called several times for one session: for SQL Server
// Browser, for each address of a listener, and after a redirect.
func (l *transport) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if network == "tcp" {
		conn = &socket{Conn: stall.Watch(conn, l.timeout.first/8, l.stalled), transport: l}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.aborted {
		_ = conn.Close() // nothing was sent on it
		return nil, net.ErrClosed
	}
	// An earlier socket's failure says nothing about a failover partner's.
	l.sockets, l.failure = append(l.sockets, conn), nil
	return conn, nil
}

func (l *transport) stalled(silence time.Duration) bool {
	const slowerDDL = 30
	if l.building.Load() {
		silence /= slowerDDL
	}
	return !l.unhurried.Load() && l.timeout.expired(silence)
}

// abort closes the sockets, upon which the server rolls back and frees the locks.
func (l *transport) abort() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.aborted = true
	for _, conn := range l.sockets {
		_ = conn.Close() // the driver may have closed it already
	}
}

// lost returns the first read or write error, unless abort caused it.
func (l *transport) lost() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *transport) open() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.aborted && l.failure == nil
}

func (l *transport) note(n int, err error) (int, error) {
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.aborted && l.failure == nil {
			l.failure = err
		}
	}
	return n, err
}

type socket struct {
	net.Conn
	transport *transport
}

func (s *socket) Read(p []byte) (int, error)  { return s.transport.note(s.Conn.Read(p)) }
func (s *socket) Write(p []byte) (int, error) { return s.transport.note(s.Conn.Write(p)) }
