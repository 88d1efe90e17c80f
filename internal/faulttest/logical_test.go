package faulttest

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"deltasync/internal/testdb"
)

// follow has the job keep the versions of stock by its logical feed. The last two
// arguments are YAML: more entries for destination, and for the job itself.
func (s *scene) follow(sourceURL, destination, settings string) {
	s.t.Helper()
	must(s.t, os.WriteFile(s.jobFile, fmt.Appendf(nil, `jobs: {copy: {source: {url: %q, table: stock},
  destination: {url: %q, table: history, create: true, %s},
  mode: versions, changes: {feed: logical}, workers: %d, %s}}`, sourceURL, s.db.URL, destination, workers, settings), 0o600))
}

func (s *scene) serve() *runner {
	return launch(s.t, command(s.t, "serve", s.jobFile, "--listen", "127.0.0.1:0"))
}

// peek is count, but gives 0 until the first run has created the tables.
func (s *scene) peek(from string) (n int64) {
	_ = s.db.SQL.QueryRow("SELECT COUNT(*) FROM " + from).Scan(&n)
	return n
}

// soon is await at a pace that leaves the machine to the runner.
func (r *runner) soon(what string, happened func() bool) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() && !r.ended() {
			r.t.Log(r.log())
		}
	}()
	r.await(what, func() bool {
		time.Sleep(10 * time.Millisecond)
		return happened()
	})
}

// stop expects serve to drain.
func (r *runner) stop() {
	r.t.Helper()
	r.signal(syscall.SIGTERM)
	if code := r.code(); code != exitDone {
		r.t.Fatalf("serve exited with %d\n%s", code, r.log())
	}
}

// newFedScene has two rows in stock, and a job that follows it within one database.
func newFedScene(t *testing.T, destination string) *scene {
	t.Helper()
	together(t)
	s := emptyScene(t, testdb.Postgres(t))
	s.exec("CREATE TABLE stock (id int PRIMARY KEY, quantity int, note text)",
		"ALTER TABLE stock ALTER note SET STORAGE EXTERNAL, REPLICA IDENTITY FULL", "INSERT INTO stock VALUES (1, 10), (2, 20)")
	s.follow(s.db.URL, destination, "")
	return s
}

const ownSlot = "pg_replication_slots WHERE database = current_database()"

// following starts serve, and waits until it has left its first sweep for the feed.
func (s *scene) following() *runner {
	s.t.Helper()
	r := s.serve()
	r.soon("it followed the feed", func() bool {
		return s.peek("deltasync_runs WHERE pass = 'feed'") > 0 && s.count(ownSlot+" AND active") == 1
	})
	return r
}

// wantVersions waits for as many versions as are wanted. Each is its key, its
// number, whether it is a tombstone, and then the columns.
func (s *scene) wantVersions(r *runner, columns string, want ...string) {
	s.t.Helper()
	r.soon(fmt.Sprint("these arrived: ", want), func() bool { return s.arrived() >= int64(len(want)) })
	got := s.db.Strings(s.t, "SELECT id, ds_version, ds_deleted, "+columns+" FROM history ORDER BY 1, 2")
	if !slices.Equal(got, want) {
		s.t.Fatalf("versions %q, want %q\n%s", got, want, r.log())
	}
}

func TestAFeedBringsALargeValueThatAnUpdateLeftAlone(t *testing.T) {
	s := newFedScene(t, "")
	r := s.following()
	s.exec("UPDATE stock SET note = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 30000) AS n) WHERE id = 1",
		"UPDATE stock SET quantity = 11 WHERE id = 1", "UPDATE stock SET id = 3 WHERE id = 1")
	s.wantVersions(r, "quantity, length(note), note = (SELECT note FROM stock WHERE id = 3)",
		"1|1|false|10|NULL|NULL", "1|2|false|10|960000|true", "1|3|false|11|960000|true", "1|4|true|11|960000|true",
		"2|1|false|20|NULL|NULL", "3|1|false|11|960000|true")
	r.stop()
}

func TestStatusShowsTheWALHeldAndAnIdleFeedLetsItGo(t *testing.T) {
	s := newFedScene(t, "")
	s.run()
	const megabytes = 8
	s.exec(fmt.Sprintf("CREATE TABLE other AS SELECT repeat('x', 1024) FROM generate_series(1, %d)", megabytes<<10))
	slot := s.status().Slot
	if slot == nil || slot.WALBytes < megabytes<<20 || s.count(ownSlot+" AND slot_name = '"+slot.Name+"'") != 1 {
		t.Fatalf("status shows the slot as %+v", slot)
	}
	text := launch(t, command(t, "status", s.jobFile))
	if text.code() != exitDone || !strings.Contains(text.stdout.String(), slot.Name+" holds ") {
		t.Errorf("status does not show the WAL held\n%s%s", &text.stdout, text.log())
	}

	r := s.following()
	s.exec("INSERT INTO other VALUES ('later')")
	end := s.db.Strings(t, "SELECT pg_current_wal_insert_lsn()::text")[0]
	r.soon("the slot passed the other table's changes", func() bool { return s.count(ownSlot+" AND confirmed_flush_lsn >= '"+end+"'") == 1 })
	if !r.kill() {
		t.Fatalf("serve exited with %d\n%s", r.code(), r.log())
	}
	// Had the slot passed the stored position, this run would find a gap and sweep.
	s.exec("UPDATE stock SET quantity = 11 WHERE id = 1")
	if summary := s.takeOver().summary(exitDone); summary.Pass != "feed" || summary.Inserted != 1 {
		t.Errorf("the next run was a %s and inserted %d rows, want the feed and 1", summary.Pass, summary.Inserted)
	}

	s.exec(strings.Split(slot.Retire, "; ")...)
	s.equal("slots and publications after retiring", s.count(ownSlot)+s.count("pg_publication"), 0)
}

func TestADroppedSlotIsLoggedAndSweptOver(t *testing.T) {
	s := newFedScene(t, "")
	r := s.following()
	// While serve is frozen, it cannot take the slot again.
	r.signal(freeze)
	s.exec("SELECT pg_terminate_backend(active_pid, 60000) FROM "+ownSlot, "SELECT pg_drop_replication_slot(slot_name) FROM "+ownSlot,
		"UPDATE stock SET quantity = 11 WHERE id = 1", "UPDATE stock SET quantity = 12 WHERE id = 1", "DELETE FROM stock WHERE id = 2")
	r.signal(wake)
	swept := []string{"1|1|false|10", "1|2|false|12", "2|1|false|20", "2|2|true|20"}
	s.wantVersions(r, "quantity", swept...)
	if !r.logged("a sweep will follow") || !r.logged("does not exist") {
		t.Errorf("the log does not tell of the gap and its cause\n%s", r.log())
	}
	// No sweep could see these.
	s.exec("INSERT INTO stock VALUES (3, 30); DELETE FROM stock WHERE id = 3")
	s.wantVersions(r, "quantity", append(swept, "3|1|false|30", "3|2|true|30")...)
	r.stop()
}

func TestATruncateGivesEachLiveKeyATombstone(t *testing.T) {
	s := newFedScene(t, "")
	r := s.following()
	s.exec("INSERT INTO stock VALUES (3, 30); DELETE FROM stock WHERE id = 2; TRUNCATE stock; INSERT INTO stock VALUES (1, 10)")
	s.wantVersions(r, "quantity", "1|1|false|10", "1|2|true|10", "1|3|false|10", "2|1|false|20", "2|2|true|20", "3|1|false|30", "3|2|true|30")
	r.stop()
	s.equal("rows that the next sweep adds", s.run("--sweep").Inserted, 0)
}

func TestAColumnIsAddedWhileAFeedIsFollowed(t *testing.T) {
	for _, c := range []struct {
		name, destination, column string
		want                      []string
	}{
		{"ignored", "new_columns: ignore", "colour text", []string{
			"1|1|false|10|NULL", "1|2|false|11|NULL", "1|3|false|12|NULL", "1|4|false|13|NULL", "2|1|false|20|NULL"}},
		{"added", "new_columns: add", "colour text", []string{
			"1|1|false|10|NULL", "1|2|false|11|NULL", "1|3|false|12|red", "1|4|false|12|blue", "1|5|false|13|blue", "2|1|false|20|NULL"}},
		// Only a sweep can find what the default gave to the other row.
		{"added with a default", "new_columns: add", "colour text DEFAULT 'grey'", []string{
			"1|1|false|10|NULL", "1|2|false|11|NULL", "1|3|false|11|grey", "1|4|false|12|red", "1|5|false|12|blue", "1|6|false|13|blue",
			"2|1|false|20|NULL", "2|2|false|20|grey"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newFedScene(t, c.destination)
			r := s.following()
			s.exec("UPDATE stock SET quantity = 11 WHERE id = 1")
			s.wantVersions(r, "quantity", "1|1|false|10", "1|2|false|11", "2|1|false|20")
			s.exec("ALTER TABLE stock ADD "+c.column, "UPDATE stock SET quantity = 12, colour = 'red' WHERE id = 1",
				"UPDATE stock SET colour = 'blue' WHERE id = 1", "UPDATE stock SET quantity = 13 WHERE id = 1")
			r.soon("the last change arrived", func() bool { return s.peek("history WHERE quantity = 13") > 0 })
			s.wantVersions(r, "quantity, to_jsonb(history) ->> 'colour'", c.want...)
			r.stop()
			s.equal("rows that the next sweep adds", s.run("--sweep").Inserted, 0)
		})
	}
}

func TestAFeedThatIsNotSetUpExitsWithTheStatements(t *testing.T) {
	s := newFedScene(t, "")
	login := "reader_" + strings.ToLower(rand.Text())
	s.exec("CREATE ROLE "+login+" LOGIN PASSWORD 'sesame'", "GRANT SELECT ON stock TO "+login, "ALTER TABLE stock REPLICA IDENTITY DEFAULT")
	address, err := url.Parse(s.db.URL)
	must(t, err)
	address.User = url.UserPassword(login, "sesame")
	s.follow(address.String(), "", "")

	var statements string
	for _, args := range [][]string{{"run", s.jobFile}, {"serve", s.jobFile, "--listen", "off"}} {
		name, r := args[0], launch(t, command(t, args...))
		s.equal("exit code of "+name, int64(r.code()), exitMistake)
		_, statements, _ = strings.Cut(r.log(), "a DBA must run: ")
		for _, want := range []string{"ALTER TABLE public.stock REPLICA IDENTITY FULL;", `ALTER ROLE "` + login + `" REPLICATION;`, "CREATE PUBLICATION "} {
			if !strings.Contains(statements, want) || r.logged("sesame") {
				t.Fatalf("%s does not ask for %s, or prints the password\n%s", name, want, r.log())
			}
		}
	}
	s.equal("tables and slots made", s.count("pg_tables WHERE schemaname = 'public' AND tablename <> 'stock'")+s.count(ownSlot), 0)

	s.exec(statements)
	r := s.following()
	s.exec("DELETE FROM stock WHERE id = 2")
	s.wantVersions(r, "quantity", "1|1|false|10", "2|1|false|20", "2|2|true|20")
	r.stop()
}
