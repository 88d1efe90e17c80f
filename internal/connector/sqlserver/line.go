package sqlserver

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"deltasync/internal/connector/stall"
)

// patience is how long a server may stay silent. It doubles whenever it runs
// out, so a query that is merely slow finishes on a later try.
type patience struct {
	first   time.Duration
	doubled atomic.Int32
}

func (p *patience) exhausted(silence time.Duration) bool {
	n := p.doubled.Load()
	if silence < p.first<<n {
		return false
	}
	p.doubled.CompareAndSwap(n, n+1)
	return true
}

// line dials and owns the sockets of one session. Cutting it is the only way
// to stop a bulk copy, and it knows of failures whose type the driver drops.
type line struct {
	patience *patience
	// building is set during DDL, where an index can take hours in silence.
	building atomic.Bool
	// unhurried is set for SQL that has no later try. Only keep-alives notice a dead host then.
	unhurried atomic.Bool

	mu      sync.Mutex
	sockets []net.Conn
	isCut   bool
	failure error
}

// DialContext may be called several times for one session: for SQL Server
// Browser, for each address of a listener, and after a redirect.
func (l *line) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if network == "tcp" {
		conn = &socket{Conn: stall.Watch(conn, l.patience.first/8, l.stalled), line: l}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isCut {
		_ = conn.Close() // nothing was sent on it
		return nil, net.ErrClosed
	}
	// An earlier socket's failure says nothing about a failover partner's.
	l.sockets, l.failure = append(l.sockets, conn), nil
	return conn, nil
}

func (l *line) stalled(silence time.Duration) bool {
	const slowerDDL = 30
	if l.building.Load() {
		silence /= slowerDDL
	}
	return !l.unhurried.Load() && l.patience.exhausted(silence)
}

// cut closes the sockets, upon which the server rolls back and frees the locks.
func (l *line) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isCut = true
	for _, conn := range l.sockets {
		_ = conn.Close() // the driver may have closed it already
	}
}

// lost returns the first read or write error, unless a cut caused it.
func (l *line) lost() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *line) open() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.isCut && l.failure == nil
}

func (l *line) note(n int, err error) (int, error) {
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.isCut && l.failure == nil {
			l.failure = err
		}
	}
	return n, err
}

type socket struct {
	net.Conn
	line *line
}

func (s *socket) Read(p []byte) (int, error)  { return s.line.note(s.Conn.Read(p)) }
func (s *socket) Write(p []byte) (int, error) { return s.line.note(s.Conn.Write(p)) }
