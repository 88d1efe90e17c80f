package testdb

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// PoolMode is how long PgBouncer lends a server connection to one client.
type PoolMode string

// The modes in which PgBouncer allows transactions.
const (
	SessionPooling     PoolMode = "session"
	TransactionPooling PoolMode = "transaction"
)

const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = %s
`

// PgBouncer starts a pooler in front of a PostgreSQL database, and returns the
// database's URL through it. Without the program it skips the test, or fails it
// when CI is set.
func PgBouncer(t testing.TB, db *DB, mode PoolMode) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start PgBouncer: %v", err)
		}
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian puts it where only root's PATH looks.
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("found no pgbouncer in PATH or /usr/sbin; install PgBouncer")
	}
	must(err)
	address, err := url.Parse(db.URL)
	must(err)
	port, err := FreePort()
	must(err)
	dir, err := os.MkdirTemp("", "deltasync-pgbouncer-") //nolint:usetesting // the server's user cannot enter the test's own folder
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	config, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users.txt")
	password, _ := address.User.Password()
	must(os.WriteFile(config, fmt.Appendf(nil, pgBouncerConfig, address.Hostname(), address.Port(), port, mode), 0o600))
	must(os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", address.User.Username(), password), 0o600))
	must(handOver(dir, config, users))

	cmd := exec.CommandContext(t.Context(), program, config)
	cmd.Dir, cmd.SysProcAttr = dir, processAttributes()
	var output []byte
	exited := make(chan struct{})
	go func() {
		// Linux signals the pooler when the thread that started it ends.
		runtime.LockOSThread()
		defer close(exited)
		output, _ = cmd.CombinedOutput() // the output says why it ended
	}()
	t.Cleanup(func() { <-exited })
	address.Host = net.JoinHostPort("127.0.0.1", port)
	for {
		if conn, err := net.Dial("tcp", address.Host); err == nil {
			must(conn.Close())
			return address.String()
		}
		select {
		case <-exited:
			t.Fatalf("PgBouncer did not start: %s", output)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
