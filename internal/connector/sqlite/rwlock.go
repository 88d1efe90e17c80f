package sqlite

import (
	"context"
	"sync"
	"sync/atomic"
)

// rwLock orders this process's use of one file: many readers, or one writer.
//
// A reader never waits for a writer that is itself waiting. SQLite's own locks
// would have it wait, and a read begun from inside another would never end.
type rwLock struct {
	// users counts the open Databases, and is guarded by files.
	users int
	// wal says that readers see a snapshot, and so need no lock.
	wal atomic.Bool
	// queue admits writers one at a time, in the order they came.
	queue chan struct{}

	mu      sync.Mutex
	readers int
	writing bool
	// changed is closed and replaced whenever a read or write ends.
	changed chan struct{}
}

// files holds the lock of each open file, by its real path.
var files = struct {
	sync.Mutex
	locks map[string]*rwLock
}{locks: map[string]*rwLock{}}

func openRWLock(path string) *rwLock {
	files.Lock()
	defer files.Unlock()
	l := files.locks[path]
	if l == nil {
		l = &rwLock{queue: make(chan struct{}, 1), changed: make(chan struct{})}
		files.locks[path] = l
	}
	l.users++
	return l
}

func closeRWLock(path string) {
	files.Lock()
	defer files.Unlock()
	l := files.locks[path]
	if l.users--; l.users == 0 {
		delete(files.locks, path)
	}
}

func (l *rwLock) beginRead(ctx context.Context) error {
	return l.await(ctx, func() bool {
		if !l.writing {
			l.readers++
		}
		return !l.writing
	})
}

func (l *rwLock) endRead() { l.update(func() { l.readers-- }) }

func (l *rwLock) beginWrite(ctx context.Context) error {
	select {
	case l.queue <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := l.await(ctx, func() bool {
		l.writing = l.readers == 0
		return l.writing
	})
	if err != nil {
		<-l.queue
	}
	return err
}

func (l *rwLock) endWrite() {
	l.update(func() { l.writing = false })
	<-l.queue
}

// await calls take, under the lock, until it reports that it got the file.
func (l *rwLock) await(ctx context.Context, take func() bool) error {
	for {
		l.mu.Lock()
		taken, changed := take(), l.changed
		l.mu.Unlock()
		if taken {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *rwLock) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}
