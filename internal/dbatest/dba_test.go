package dbatest

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// performance is a script under way on the DBA's connection.
type performance struct {
	// started is closed when the script's start has run, and done after its end.
	started, done chan struct{}
	// release ends the wait between the two.
	release chan struct{}
	// metRun says that the DBA waited for the run's locks, or the run for the DBA's.
	metRun atomic.Bool
}

// longestHold bounds the DBA's waits where the server does not show who waits
// for whom. It decides only how an act and a run overlap.
const longestHold = 40 * time.Millisecond

// perform begins a script, and returns when its start has run or is waiting for
// the run. With hold, the script ends once the run waits for it or has moved on.
func (s *schedule) perform(sc script, hold bool) *performance {
	p := &performance{started: make(chan struct{}), done: make(chan struct{}), release: make(chan struct{})}
	go func() {
		defer close(p.done)
		started := false
		pause := func() {
			if !started {
				started = true
				close(p.started)
			}
			if hold && s.await(p.release, "SELECT count(*) FROM pg_locks WHERE NOT granted AND pid <> "+s.pid) {
				p.metRun.Store(true)
			}
		}
		if err := s.execute(sc, pause); err != nil {
			s.complain("the DBA failed: %v", err)
		}
	}()
	until := p.done
	if hold {
		until = p.started
	}
	if s.await(until, "SELECT count(*) FROM pg_locks WHERE NOT granted AND pid = "+s.pid) {
		p.metRun.Store(true)
	}
	return p
}

// await returns when event comes or, on PostgreSQL, when a query counts a wait for a lock.
func (s *schedule) await(event <-chan struct{}, countWaits string) (waits bool) {
	limit := longestHold
	if s.db.Dialect == "postgres" {
		limit *= 50
	}
	for pause, deadline := time.Millisecond, time.Now().Add(limit); time.Now().Before(deadline); pause += time.Millisecond {
		select {
		case <-event:
			return false
		case <-time.After(pause):
		}
		n := 0
		if s.db.Dialect == "postgres" && s.db.SQL.QueryRow(countWaits).Scan(&n) == nil && n > 0 {
			return true
		}
	}
	return false
}

func (p *performance) finished() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// moveOn says that the run has got further, or has ended.
func (p *performance) moveOn() {
	select {
	case <-p.release:
	default:
		close(p.release)
	}
}

// execute runs a script, again for as long as it loses to the run's locks.
func (s *schedule) execute(sc script, pause func()) error {
	ctx := s.t.Context()
	exec := func(statements ...string) error {
		for _, statement := range statements {
			if statement == begin && s.db.Dialect == "sqlite" {
				statement = "BEGIN IMMEDIATE"
			}
			if _, err := s.dba.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("%.100s: %w", statement, err)
			}
		}
		return nil
	}
	patiently := func(step func() error) error {
		for {
			err := step()
			if err == nil {
				return nil
			}
			_ = exec("ROLLBACK") // there may be no transaction
			if !slices.ContainsFunc([]string{"deadlock", "database is locked"}, func(s string) bool { return strings.Contains(err.Error(), s) }) {
				return err
			}
		}
	}
	err := patiently(func() error {
		if !sc.removesRows {
			return exec(sc.start...)
		}
		opening := []string{begin}
		if s.db.Dialect == "postgres" {
			opening = append(opening, "LOCK TABLE h")
		}
		if err := exec(opening...); err != nil {
			return err
		}
		if _, err := s.inspect(s.dba); err != nil {
			return err
		}
		return exec(sc.start[1:]...)
	})
	pause()
	if err != nil {
		return err
	}
	return patiently(func() error { return exec(sc.end...) })
}

// connectDBA gives the DBA a connection of their own.
func (s *schedule) connectDBA() (conn *sql.Conn, pid string) {
	conn, err := s.db.SQL.Conn(s.t.Context())
	s.must(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	if s.db.Dialect == "postgres" {
		s.must(conn.QueryRowContext(s.t.Context(), "SELECT pg_backend_pid()").Scan(&pid))
	}
	return conn, pid
}
