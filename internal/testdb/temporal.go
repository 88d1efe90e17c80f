package testdb

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"time"
)

// ErrNoTemporal says that Temporal's command line, which holds a server, is not installed.
var ErrNoTemporal = errors.New("found no temporal in PATH; install the Temporal CLI")

// Temporal is a throw-away Temporal server on a loopback port, with its state in memory.
type Temporal struct {
	Address string

	cmd    *exec.Cmd
	exited chan struct{}
}

// StartTemporal returns once the server answers. On Linux it dies with this process.
func StartTemporal() (*Temporal, error) {
	program, err := exec.LookPath("temporal")
	if err != nil {
		return nil, ErrNoTemporal
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	var log bytes.Buffer
	t := &Temporal{Address: net.JoinHostPort("127.0.0.1", port), exited: make(chan struct{})}
	t.cmd = exec.Command(program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port)
	t.cmd.Stdout, t.cmd.Stderr, t.cmd.SysProcAttr = &log, &log, ownAttributes()
	started := make(chan error)
	go func() {
		// Linux signals the server when the thread that started it ends.
		runtime.LockOSThread()
		defer close(t.exited)
		started <- t.cmd.Start()
		_ = t.cmd.Wait() // the log says why it ended
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		if exec.Command(program, "operator", "namespace", "describe", "--address", t.Address, "--namespace", "default").Run() == nil {
			return t, nil
		}
		select {
		case <-t.exited:
			deadline = time.Time{}
		case <-time.After(200 * time.Millisecond):
		}
	}
	t.Stop()
	return nil, fmt.Errorf("the Temporal server did not start: %s", &log)
}

// Stop ends the server.
func (t *Temporal) Stop() {
	_ = t.cmd.Process.Kill() // it may have ended
	<-t.exited
}
