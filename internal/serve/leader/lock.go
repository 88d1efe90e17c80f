package leader

import (
	"context"
	"fmt"
	gosync "sync"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/sync"
)

// Locks lets the locks of one database share its pool, so that each costs only
// the connection that holds it.
type Locks struct {
	mutex gosync.Mutex
	pools map[string]*pool
}

// pool is a database that is open for as long as it has users.
type pool struct {
	// id is the URL, and whether a missing database may be made.
	id    string
	users int
	// connecting lets one user at a time connect, and guards db.
	connecting chan struct{}
	db         connector.Database
}

// For returns the lock of a group. It connects, and is taken, in Keep.
func (l *Locks) For(g Group) connector.Lock {
	return &lock{locks: l, to: g.First.Split()[0].Destination, name: g.Lock.Name}
}

type lock struct {
	locks       *Locks
	to          sync.Destination
	name        string
	pool        *pool
	destination connector.Destination
	held        connector.Lock
}

func (l *lock) Keep(ctx context.Context) error {
	if l.held != nil {
		return l.held.Keep(ctx)
	}
	if l.pool == nil {
		p := l.locks.acquire(fmt.Sprint(l.to.Create, l.to.URL))
		destination, err := p.connect(ctx, l.to)
		if err != nil {
			l.locks.release(p)
			return err
		}
		l.pool, l.destination = p, destination
	}
	held, err := l.destination.NamedLock(ctx, l.name)
	if err == nil {
		l.held = held
	}
	return err
}

func (l *lock) Release() {
	if l.held != nil {
		l.held.Release()
	}
	if l.pool != nil {
		l.locks.release(l.pool)
	}
}

func (p *pool) connect(ctx context.Context, to sync.Destination) (connector.Destination, error) {
	select {
	case p.connecting <- struct{}{}:
		defer func() { <-p.connecting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p.db == nil {
		db, err := open.Database(ctx, to.URL, connector.Options{Application: "deltasync/serve", Workers: 1, Create: to.Create})
		if err != nil {
			return nil, err
		}
		p.db = db
	}
	return p.db.Destination(ctx, connector.Into{Table: to.Table, StateSchema: to.StateSchema})
}

func (l *Locks) acquire(id string) *pool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.pools == nil {
		l.pools = map[string]*pool{}
	}
	if l.pools[id] == nil {
		l.pools[id] = &pool{id: id, connecting: make(chan struct{}, 1)}
	}
	l.pools[id].users++
	return l.pools[id]
}

func (l *Locks) release(p *pool) {
	l.mutex.Lock()
	p.users--
	last := p.users == 0
	if last {
		delete(l.pools, p.id)
	}
	l.mutex.Unlock()
	if last && p.db != nil {
		_ = p.db.Close() // nothing was written
	}
}
