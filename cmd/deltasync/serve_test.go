//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"deltasync/internal/testdb"
	"deltasync/sync"
)

// site is a database with a source of 100 rows, and a job file for it.
type site struct {
	*testing.T
	db   *testdb.DB
	file string
}

func newSite(t *testing.T, db *testdb.DB, jobs string) site {
	s := site{t, db, filepath.Join(t.TempDir(), "jobs.yaml")}
	db.Exec(t, "CREATE TABLE stock (id int PRIMARY KEY, qty int)", "CREATE TABLE hist (id int, qty int)", "CREATE TABLE other (id int, qty int)")
	s.add(1, 100)
	s.write(jobs)
	return s
}

func (s site) add(first, last int) {
	var rows []string
	for id := first; id <= last; id++ {
		rows = append(rows, fmt.Sprintf("(%d, %[1]d)", id))
	}
	s.db.Exec(s, "INSERT INTO stock VALUES "+strings.Join(rows, ", "))
}

func (s site) write(jobs string) {
	must(s.T, os.WriteFile(s.file, fmt.Appendf(nil, `defaults:
  source: {url: %[1]q, table: stock}
  destination: {url: %[1]q, table: hist, key: id}
  every: 50ms
jobs: %s`, s.db.URL, jobs), 0o600))
}

func (s site) rows(table string) int64 { return s.db.Int(s, "SELECT count(*) FROM "+table) }

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for ", what)
		}
	}
}

func (s site) awaitRows(table string, least int64) {
	s.Helper()
	await(s.T, fmt.Sprint(least, " rows in ", table), func() bool { return s.rows(table) >= least })
}

// service is a running deltasync serve.
type service struct {
	t       *testing.T
	command *exec.Cmd
	// output is a file with both its streams.
	output string
}

func (s site) serve(flags ...string) service {
	output, err := os.Create(filepath.Join(s.TempDir(), "output"))
	must(s.T, err)
	defer output.Close()
	command := exec.CommandContext(s.Context(), "deltasync", append([]string{"serve", s.file, "--listen", "off"}, flags...)...)
	command.Env, command.Stdout, command.Stderr = []string{}, output, output
	must(s.T, command.Start())
	v := service{s.T, command, output.Name()}
	s.Cleanup(func() {
		if _ = command.Wait(); s.Failed() {
			s.Log(v.said())
		}
	})
	return v
}

func (v service) said() string {
	text, err := os.ReadFile(v.output)
	must(v.t, err)
	return string(text)
}

func (v service) awaitSaying(text string, times int) {
	v.t.Helper()
	await(v.t, text, func() bool { return strings.Count(v.said(), text) >= times })
}

func (v service) signal(signal os.Signal) { must(v.t, v.command.Process.Signal(signal)) }

func (v service) stop(want exitCode) {
	v.t.Helper()
	v.signal(syscall.SIGTERM)
	expectExit(v.t, v.command, want)
}

func TestServeCopiesNewRowsAndIsSilentOtherwise(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t), "{a: {}, b: {every: null, needs: a, source: {table: hist}, destination: {table: other}}}")
	v := s.serve()
	s.awaitRows("other", 100)
	await(t, "idle runs", func() bool { return s.rows("deltasync_runs") > 10 })
	s.add(101, 103)
	s.awaitRows("other", 103)
	v.stop(exitDone)
	said := v.said()
	if strings.Count(said, " inserted") != 4+strings.Count(said, " 0 inserted") || strings.Count(said, " 0 inserted") > strings.Count(said, "paused") ||
		!strings.Contains(said, "b → other: 3 inserted, 100 already there; done in") {
		t.Error("want a line for each of the four runs that found rows")
	}
}

const slowJob = "{a: {source: {max_rows_per_second: 20}, chunk: {rows: 4}, workers: 1}}"

func TestServeDrainsAtASignalAndTheNextStartResumes(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t), slowJob)
	v := s.serve("--json")
	s.awaitRows("hist", 1)
	v.stop(exitDone)
	v.awaitSaying(`"status":"paused"`, 1)
	v.awaitSaying(fmt.Sprintf(`"inserted":%d,`, s.rows("hist")), 1)

	s.write("{a: {chunk: {rows: 4}}}")
	v = s.serve("--json")
	v.awaitSaying("resuming", 1)
	v.awaitSaying(`"inserted":0,`, 2)
	v.stop(exitDone)
	if n := s.rows("hist"); n != 100 {
		t.Errorf("%d rows", n)
	}
}

// crawlingJob stays in its first range. SQLite lets the source's key be NULL, so by
// default it would first read all the keys, as slowly, to search for duplicates.
const crawlingJob = "{a: {source: {max_rows_per_second: 1}, chunk: {rows: 50}, workers: 1, duplicates: first}}"

func TestServeCancelsARunThatOutlastsTheDrain(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t), crawlingJob)
	v := s.serve("--drain", "10ms")
	s.awaitRows("sqlite_schema WHERE name = 'deltasync_ranges'", 1)
	s.awaitRows("deltasync_ranges", 1)
	// The ranges open a moment after they are stored.
	time.Sleep(time.Second)
	v.stop(exitInterrupted)
	v.awaitSaying("did not stop in time", 1)
}

func TestServeReloadsAGoodFileAndKeepsTheOldForABadOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t), "{a: {}}")
	v := s.serve()
	s.awaitRows("hist", 100)
	for i, bad := range [][2]string{
		{"{a: {evry: 1s}}", "jobs.yaml:5: unknown setting evry"},
		{"{a: {every: null}}", "does not say when"},
		{"{a: {source: {table: stok}}}", "job a: source.table"},
	} {
		s.write(bad[0])
		v.signal(syscall.SIGHUP)
		v.awaitSaying(bad[1], 1)
		v.awaitSaying("not reloaded", i+1)
		s.add(101+i, 101+i)
		s.awaitRows("hist", int64(101+i))
	}

	s.write("{b: {destination: {table: other}}}")
	v.signal(syscall.SIGHUP)
	s.awaitRows("other", 103)
	s.add(104, 104)
	s.awaitRows("other", 104)
	v.stop(exitDone)
	if n := s.rows("hist"); n != 103 {
		t.Errorf("the removed job has %d rows", n)
	}
}

func TestServeRetriesAFailingJobAndHoldsUpOnlyThoseThatNeedIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.SQLite(t), "{bad: {destination: {table: picky}}, after: {needs: bad, destination: {table: other}}, free: {}}")
	s.db.Exec(t, "CREATE TABLE picky (id int, qty int CHECK (qty <> 7))")
	v := s.serve()
	v.awaitSaying("retry_in=", 2)
	s.add(101, 101)
	s.awaitRows("hist", 101)
	if n := s.rows("other"); n != 0 {
		t.Errorf("%d rows before the need succeeded", n)
	}
	s.db.Exec(t, "UPDATE stock SET qty = 0")
	s.awaitRows("other", 101)
	v.awaitSaying("working again", 1)
	v.stop(exitDone)
}

func TestAStandbyFinishesTheRunOfAKilledInstance(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newSite(t, db, slowJob)
		first := s.serve()
		s.awaitRows("hist", 1)
		// The same job, without the brake.
		s.write("{a: {chunk: {rows: 4}}}")
		second := s.serve("--json")
		second.awaitSaying("standing by", 1)
		if said := second.said(); strings.Count(said, "\n") != 1 {
			t.Errorf("a standby said %s", said)
		}
		first.signal(syscall.SIGKILL)
		second.awaitSaying("taking over", 1)
		s.add(101, 110)
		s.awaitRows("hist", 110)
		second.stop(exitDone)
		if rows, keys := s.rows("hist"), db.Int(t, "SELECT count(DISTINCT id) FROM hist"); rows != 110 || keys != 110 {
			t.Errorf("%d rows of %d keys", rows, keys)
		}
	})
}

func TestAFeedIsFollowedSweptTakenOverAndLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t, testdb.Postgres(t), "{a: {every: null, mode: versions, changes: {feed: logical}, sweep: 2s, destination: {table: log, create: true}}}")
	s.db.Exec(t, "ALTER TABLE stock REPLICA IDENTITY FULL")
	update := func() {
		s.db.Exec(t, "UPDATE stock SET qty = qty + 1 WHERE id = 1", "UPDATE stock SET qty = qty - 1 WHERE id = 1")
	}
	first := s.serve("--json")
	first.awaitSaying(`"pass":"sweep"`, 1)
	second := s.serve()
	second.awaitSaying("standing by", 1)
	update()
	first.awaitSaying(`"pass":"feed"`, 1)
	first.awaitSaying(`"pass":"sweep"`, 2)
	update()
	first.signal(syscall.SIGKILL)
	update()
	s.awaitRows("log", 106)

	s.write("{b: {}}")
	second.signal(syscall.SIGHUP)
	second.awaitSaying("pg_drop_replication_slot('deltasync_a_", 1)
	second.stop(exitDone)
	if got := strings.Join(s.db.Strings(t, "SELECT qty FROM log WHERE id = 1 ORDER BY ds_version"), ""); got != "1212121" {
		t.Errorf("the versions are %s", got)
	}
}

func TestAFeedsLineDoesNotPassItsWaitOffAsWork(t *testing.T) {
	var p page
	summaryLine(&p, sync.Summary{Job: "a", Status: sync.OK, Pass: "feed", Position: "0/16B", Inserted: 3, Tombstones: 1, Seconds: 60})
	if want := " a: 3 inserted (1 tombstone), 0 already there; feed, now at 0/16B; over the last 60.0 s\n"; !strings.HasSuffix(p.String(), want) {
		t.Errorf("got %q", p.String())
	}
}
