//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"deltasync/internal/testdb"
)

func TestACrashDoesNotExitAsAMistakeDoes(t *testing.T) {
	db := testdb.SQLite(t)
	db.Exec(t, stock)
	file := filepath.Join(t.TempDir(), "jobs.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, `jobs: {slow: {source: {url: %[1]q, table: Stock, max_rows_per_second: 2},
  destination: {url: %[1]q, table: Hist}, chunk: {rows: 1}, workers: 1}}`, db.URL), 0o600))
	command := exec.CommandContext(t.Context(), "deltasync", "run", file)
	must(t, command.Start())
	await(t, "a row", func() bool { return db.Int(t, "SELECT count(*) FROM Hist") > 0 })

	// Go's runtime ends the process for this signal as it does for a panic.
	must(t, command.Process.Signal(syscall.SIGABRT))
	err := command.Wait()
	if status := command.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGABRT || status.CoreDump() {
		t.Errorf("got %v, want an end by SIGABRT with no core file", err)
	}
}
