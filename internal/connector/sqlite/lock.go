package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"deltasync/internal/connector"
)

// lock is a locked file beside the database. It is never the database itself:
// closing any descriptor of that would drop SQLite's own locks on it.
type lock struct {
	mu   sync.Mutex
	file *flock.Flock
}

func (d *destination) Lock(ctx context.Context) (connector.Lock, error) {
	return lockFile(ctx, fmt.Sprintf("%s-deltasync-%016x.lock", d.db.path, xxh3.HashString(foldName(d.name))))
}

func (d *destination) NamedLock(ctx context.Context, name string) (connector.Lock, error) {
	return lockFile(ctx, fmt.Sprintf("%s-deltasync-post-%016x.lock", d.db.path, xxh3.HashString(name)))
}

func lockFile(ctx context.Context, path string) (connector.Lock, error) {
	// Runners under other accounts must be able to open it.
	l := &lock{file: flock.New(path, flock.SetPermissions(0o644))}
	if err := l.Keep(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// held reports whether the locked file is still the one at its path.
func (l *lock) held() bool {
	if !l.file.Locked() {
		return false
	}
	ours, err := l.file.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(l.file.Path())
	return err == nil && os.SameFile(ours, current)
}

func (l *lock) Keep(ctx context.Context) error {
	const wait, pause = 250 * time.Millisecond, 10 * time.Millisecond
	l.mu.Lock()
	defer l.mu.Unlock()
	brief, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for !l.held() {
		err := l.file.Unlock()
		if err == nil {
			_, err = l.file.TryLockContext(brief, pause)
		}
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, context.DeadlineExceeded):
			return connector.ErrLocked
		default:
			return fmt.Errorf("cannot lock the table: %w; the database's folder must be writable", err)
		}
	}
	return nil
}

// Release removes the file while it still holds it, so a runner that opened it
// a moment ago finds it gone and makes a new one. A file left behind is harmless.
func (l *lock) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held() {
		_ = os.Remove(l.file.Path())
	}
	_ = l.file.Unlock()
}
