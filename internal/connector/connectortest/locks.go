package connectortest

import (
	"context"
	"errors"
	"strings"
	"time"

	"deltasync/internal/connector"
)

func (s *suite) lock() {
	s.exec("CREATE TABLE locked (id integer)", "CREATE TABLE locked_other (id integer)")
	ours, rival := s.destination("locked"), s.connect()
	theirs := s.destinationIn(rival, "«{schema}».LOCKED")
	held, err := ours.Lock(s.Context())
	s.must(err)
	s.must(held.Keep(s.Context()))
	for _, second := range []connector.Destination{theirs, ours} {
		if lock, err := second.Lock(s.Context()); !errors.Is(err, connector.ErrLocked) {
			s.Errorf("a second lock gave %v, want ErrLocked", err)
			if err == nil {
				lock.Release()
			}
		}
	}
	other, err := s.destinationIn(rival, "locked_other").Lock(s.Context())
	s.must(err)
	other.Release()

	// The lock keeps out other runners, and neither reads, writes nor the fence.
	tx := s.begin(theirs, true)
	s.must(fence(s.Context(), tx, connector.ExclusiveFence))
	s.must(tx.Commit(s.Context()))
	s.insert(ours, ours.Shape().Columns, s.rows(ours.Shape().Columns, "1"))
	s.sameRows("rows under the lock", s.readAll(s.table("locked"), "id"), "1")

	held.Release()
	next, err := theirs.Lock(s.Context())
	s.must(err)
	next.Release()
}

func (s *suite) namedLock() {
	s.exec("CREATE TABLE posted (id integer)")
	ours, theirs := s.destination("posted"), s.destinationIn(s.connect(), "posted_later")
	long := strings.Repeat("it's long ", 40)
	// More named locks than workers leave every worker its connection.
	var held []connector.Lock
	for _, name := range append(numbered(2*workers, long+"%d"), "posted") {
		named, err := ours.NamedLock(s.Context(), name)
		s.must(err)
		s.Cleanup(named.Release)
		held = append(held, named)
	}
	s.must(held[0].Keep(s.Context()))
	if _, err := theirs.NamedLock(s.Context(), long+"0"); !errors.Is(err, connector.ErrLocked) {
		s.Fatalf("a second holder got %v, want ErrLocked", err)
	}

	lock, err := ours.Lock(s.Context())
	s.must(err)
	lock.Release()
	tx := s.begin(ours, true)
	s.must(fence(s.Context(), tx, connector.ExclusiveFence))
	s.must(tx.Commit(s.Context()))

	held[0].Release()
	next, err := theirs.NamedLock(s.Context(), long+"0")
	s.must(err)
	next.Release()
}

func (s *suite) fenceAndSchemaLock() {
	type take func(connector.Tx, context.Context) error
	shared := func(tx connector.Tx, ctx context.Context) error { return fence(ctx, tx, connector.SharedFence) }
	exclusive := func(tx connector.Tx, ctx context.Context) error { return fence(ctx, tx, connector.ExclusiveFence) }
	s.exec("CREATE TABLE fenced (id integer)")
	ours, theirs := s.destination("fenced"), s.destinationIn(s.connect(), "FENCED")
	for name, takes := range map[string][2]take{
		"exclusive waits for shared": {shared, exclusive},
		"shared waits for exclusive": {exclusive, shared},
		"schema":                     {connector.Tx.LockSchema, connector.Tx.LockSchema},
	} {
		s.run(name, func(s *suite) {
			holder := s.begin(ours, true)
			s.must(takes[0](holder, s.Context()))
			follow := func(ctx context.Context) error {
				tx, err := theirs.Begin(ctx, true)
				if err != nil {
					return err
				}
				defer tx.Rollback()
				return takes[1](tx, ctx)
			}
			waited := make(chan error, 1)
			go func() { waited <- follow(s.Context()) }()

			brief, cancel := context.WithTimeout(s.Context(), 150*time.Millisecond)
			defer cancel()
			if err := follow(brief); err == nil || brief.Err() == nil {
				s.Errorf("the second transaction did not wait to the end of its context: %v", err)
			}
			if len(waited) > 0 {
				s.Errorf("the third transaction did not wait")
			}
			s.must(holder.Commit(s.Context()))
			s.must(<-waited)
		})
	}
	if !s.dialect.OneWriter {
		s.run("shared fences overlap", func(s *suite) {
			s.must(fence(s.Context(), s.begin(ours, true), connector.SharedFence))
			s.must(fence(s.Context(), s.begin(theirs, true), connector.SharedFence))
		})
	}
}

func fence(ctx context.Context, tx connector.Tx, how connector.Fence) error {
	_, err := tx.ExecAll(ctx, connector.Statements{Fence: how})
	return err
}
