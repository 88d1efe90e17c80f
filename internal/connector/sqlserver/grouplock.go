package sqlserver

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

type side bool

const (
	reading side = false
	writing side = true
)

// groupLock lets in any number of readers or any number of writers, never both.
// They enter in the order they came, so neither side starves. A nil *groupLock
// lets everyone in.
type groupLock struct {
	// next is held by the one who is next, and held by the side that is inside.
	next, held *semaphore.Weighted

	mu      sync.Mutex
	side    side
	holders int
}

func newGroupLock() *groupLock {
	return &groupLock{next: semaphore.NewWeighted(1), held: semaphore.NewWeighted(1)}
}

func (t *groupLock) acquire(ctx context.Context, s side) error {
	if t == nil {
		return nil
	}
	if err := t.next.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.next.Release(1)
	if t.join(s) {
		return nil
	}
	if err := t.held.Acquire(ctx, 1); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.side, t.holders = s, 1
	return nil
}

func (t *groupLock) join(s side) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders == 0 || t.side != s {
		return false
	}
	t.holders++
	return true
}

func (t *groupLock) release() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders--; t.holders == 0 {
		t.held.Release(1)
	}
}
