//go:build !windows

package main

import (
	"context"
	"runtime/debug"
	"syscall"
)

// host runs the command. Only Windows asks more of a service than to heed signals.
func host(args []string) exitCode {
	// Go would end a crash with exit 2, which tells a supervisor not to try again.
	// This makes it SIGABRT, whose core file would hold passwords and rows.
	debug.SetTraceback("crash")
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // a limit may always be lowered
	return execute(context.Background(), args)
}
