package testdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrNoPostgres says that PostgreSQL's server programs are not installed.
var ErrNoPostgres = errors.New("found no initdb in /usr/lib/postgresql/*/bin or PATH; install the PostgreSQL server")

// Server is a throw-away PostgreSQL on a loopback port. Its superuser is postgres.
type Server struct {
	// Bin is the folder of its programs, such as psql.
	Bin string

	dir, password string
	port          string
	settings      []string
	exited        chan struct{}
}

// StartPostgres creates a UTF-8 cluster in a temporary folder and starts it with
// settings such as "fsync=off". On Linux it dies with this process.
func StartPostgres(settings ...string) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	s := &Server{Bin: bin, password: rand.Text(), settings: settings}
	if s.dir, err = os.MkdirTemp("", "deltasync-postgres-"); err != nil {
		return nil, err
	}
	if err = s.create(); err == nil {
		err = s.start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func findPrograms() (string, error) {
	if bin := os.Getenv("DELTASYNC_TEST_POSTGRES_BIN"); bin != "" {
		return bin, nil
	}
	// Versions from 10 on sort by name, so the last is the newest.
	if found, _ := filepath.Glob("/usr/lib/postgresql/[1-8]?/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", ErrNoPostgres
	}
	return filepath.Dir(initdb), nil
}

// Program returns the path of one of PostgreSQL's programs, such as pgbench.
func Program(name string) (string, error) {
	bin, err := findPrograms()
	if err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(bin, name))
}

// URL returns the superuser's URL for a database, such as postgres.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%s/%s?sslmode=disable", s.password, s.port, database)
}

// Restart stops the server as a crash would, and starts it on the same port.
func (s *Server) Restart() error {
	if err := s.halt(); err != nil {
		return err
	}
	return s.start()
}

// Stop ends the server and removes its files.
func (s *Server) Stop() error { return errors.Join(s.halt(), os.RemoveAll(s.dir)) }

func (s *Server) create() error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	if err := handOver(s.dir, passwordFile); err != nil {
		return err
	}
	if err := s.run("initdb", "--username=postgres", "--pwfile="+passwordFile, "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--no-sync"); err != nil {
		return err
	}
	var err error
	s.port, err = FreePort()
	return err
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.Bin, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, processAttributes()
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	if output, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}

func (s *Server) start() error {
	args := []string{"-p", s.port, "-h", "127.0.0.1", "-c", "unix_socket_directories="}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	cmd, exited := s.command("postgres", args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr, s.exited = log, log, exited
	go func() {
		// Linux signals the server when the thread that started it ends.
		runtime.LockOSThread()
		defer close(exited)
		_ = cmd.Run() // the log says why it ended
		_ = log.Close()
	}()
	for deadline := time.Now().Add(2 * time.Minute); s.running() && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if s.exec("SELECT 1") == nil {
			return nil
		}
	}
	output, _ := os.ReadFile(log.Name())
	return fmt.Errorf("PostgreSQL did not start: %s", output)
}

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.exited != nil
	}
}

func (s *Server) halt() error {
	if !s.running() {
		return nil
	}
	if err := s.run("pg_ctl", "stop", "--mode=immediate", "--no-wait"); err != nil {
		return err
	}
	<-s.exited
	return nil
}

func (s *Server) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, statement).Close(), conn.Close(ctx))
}
