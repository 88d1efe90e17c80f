package testdb

import (
	"errors"
	"os"
	"testing"
	"time"
)

// Standby is a database as a streaming, read-only copy of its server shows it.
type Standby struct {
	*DB
	// Primary is the same database on the server that takes the writes.
	Primary *DB
}

// PostgresStandby starts a primary and a standby of the test's own, both with
// settings such as "max_standby_streaming_delay=0", and returns a new database.
func PostgresStandby(t testing.TB, settings ...string) *Standby {
	t.Helper()
	primary, err := StartPostgres(append([]string{"fsync=off", "wal_keep_size=256MB"}, settings...)...)
	if errors.Is(err, ErrNoPostgres) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	replica := &Server{Bin: primary.Bin, password: primary.password, settings: primary.settings}
	t.Cleanup(func() {
		if err := errors.Join(replica.Stop(), primary.Stop()); err != nil {
			t.Errorf("stop PostgreSQL: %v", err)
		}
	})
	if err := replica.follow(primary); err != nil {
		t.Fatalf("start a standby: %v", err)
	}
	// The servers end with the test, so their first database will do.
	open := func(s *Server) *DB {
		url := s.URL("postgres")
		return &DB{Dialect: "postgres", URL: url, SQL: connect(t, "pgx", url+"&default_query_exec_mode=describe_exec")}
	}
	return &Standby{DB: open(replica), Primary: open(primary)}
}

// follow copies primary's files, and starts s as its standby.
func (s *Server) follow(primary *Server) (err error) {
	if s.dir, err = os.MkdirTemp("", "deltasync-standby-"); err != nil {
		return err
	}
	if err := handOver(s.dir); err != nil {
		return err
	}
	if err := s.run("pg_basebackup", "--dbname="+primary.URL("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"); err != nil {
		return err
	}
	if s.port, err = FreePort(); err != nil {
		return err
	}
	return s.start()
}

// Pause returns once the standby has stopped replaying. It still receives the primary's WAL.
func (s *Standby) Pause(t testing.TB) {
	t.Helper()
	s.Exec(t, "SELECT pg_wal_replay_pause()")
	s.await(t, "pg_get_wal_replay_pause_state() = 'paused'")
}

// CatchUp ends a pause, and returns once the standby shows all that the primary has committed.
func (s *Standby) CatchUp(t testing.TB) {
	t.Helper()
	s.Exec(t, "SELECT pg_wal_replay_resume()")
	s.await(t, "pg_last_wal_replay_lsn() >= '"+s.Primary.Strings(t, "SELECT pg_current_wal_flush_lsn()")[0]+"'")
}

func (s *Standby) await(t testing.TB, condition string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); s.Int(t, "SELECT ("+condition+")::int") == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the standby never reached %s", condition)
		}
	}
}
