package feed

import (
	"context"
	"errors"
	"sync"

	"deltasync/internal/connector"
)

// connection is an open feed that a lasting fault elsewhere closes. A PostgreSQL
// server does not finish shutting down while its changes wait to be confirmed,
// and it may be the very destination that they wait for.
type connection struct {
	connector.Stream
	open   context.Context
	cancel context.CancelFunc
	// busy is held while the stream, or a change that it gave, is in use.
	busy   sync.Mutex
	closed bool
}

var errDisconnected = &connector.Error{Class: connector.Transient, Err: errors.New("the feed was closed during another fault")}

func newConnection(stream connector.Stream) *connection {
	c := &connection{Stream: stream}
	c.open, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *connection) use(ctx context.Context, work func(context.Context) error) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	if c.closed {
		return errDisconnected
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	err := work(ctx)
	if err != nil && c.open.Err() != nil {
		return errDisconnected
	}
	return err
}

// disconnect may be called at any time, also on a nil connection.
func (c *connection) disconnect() {
	if c == nil {
		return
	}
	c.cancel()
	c.busy.Lock()
	defer c.busy.Unlock()
	if !c.closed {
		c.closed = true
		c.Close()
	}
}
