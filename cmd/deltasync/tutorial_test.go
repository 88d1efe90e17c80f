//go:build unix

package main

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/telemetry/telemetrytest"
)

// The tutorial's sh blocks are run, its yaml block is the job file, and each text
// block is part of what the last deltasync or SELECT printed.
func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	must(t, err)
	collector, err := telemetrytest.Collect("http/protobuf")
	must(t, err)
	defer collector.Close()
	_, endpoint, _ := strings.Cut(collector.Env[1], "=")
	ownPorts := strings.NewReplacer("http://localhost:4318", endpoint, "127.0.0.1:9464", "127.0.0.1:0")

	folder := t.TempDir()
	shell := func(script string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "sh", "-ec", ownPorts.Replace(script))
		command.Dir, command.Env = folder, []string{"PATH=" + os.Getenv("PATH")}
		return command
	}
	sqlite3 := regexp.MustCompile(`^sqlite3 .*?(\S+\.db) "([^"]*)"\n$`)
	var said string
	var served *service
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; {
		case language == "yaml":
			must(t, os.WriteFile(filepath.Join(folder, "jobs.yaml"), []byte(text), 0o600))
		case language == "text" && served != nil:
			served.awaitSaying(strings.TrimSpace(text), 1)
		case language == "text":
			if !strings.Contains(said, strings.TrimSpace(text)) {
				t.Fatalf("want %q in:\n%s", text, said)
			}
		case sqlite3.MatchString(text):
			arguments := sqlite3.FindStringSubmatch(text)
			said = asSQLiteShell(t, filepath.Join(folder, arguments[1]), arguments[2])
		case strings.Contains(text, "deltasync serve"):
			output, err := os.Create(filepath.Join(folder, "output"))
			must(t, err)
			served = &service{t, shell("exec env " + text), output.Name()}
			served.command.Stdout, served.command.Stderr = output, output
			must(t, served.command.Start())
			must(t, output.Close())
		default:
			output, err := shell(text).CombinedOutput()
			if said = string(output); err != nil {
				t.Fatalf("%s%v: %s", text, err, said)
			}
		}
	}
	if served == nil {
		t.Fatal("the tutorial serves nothing")
	}
	served.stop(exitDone)
	for _, name := range []string{"run", "lookup", "bulk copy", "commit"} {
		if !slices.ContainsFunc(collector.Spans(), func(s telemetrytest.Span) bool { return s.Name == name && s.Service == "deltasync" }) {
			t.Errorf("the trace has no span %q", name)
		}
	}
}

// asSQLiteShell runs SQL and prints rows as sqlite3 does, which need not be installed.
func asSQLiteShell(t *testing.T, file, statements string) string {
	t.Helper()
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(60000)")
	must(t, err)
	defer db.Close()
	if !strings.HasPrefix(statements, "SELECT") {
		_, err := db.Exec(statements)
		must(t, err)
		return ""
	}
	rows, err := db.Query(statements)
	must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(t, err)
	cells, targets := make([]string, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var lines []string
	for rows.Next() {
		must(t, rows.Scan(targets...))
		lines = append(lines, strings.Join(cells, "|"))
	}
	must(t, rows.Err())
	return strings.Join(lines, "\n")
}
