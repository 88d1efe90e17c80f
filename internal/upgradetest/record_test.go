package upgradetest

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"deltasync/internal/testdb"
	"deltasync/sync"
)

var release = flag.String("release", "", "a released deltasync, whose state is recorded as the fixtures")

func TestRecord(t *testing.T) {
	if *release == "" {
		t.Skip("set -release to record the fixtures")
	}
	for _, c := range []scenario{finished, unfinished, byCursor, byFeed, versions, owedIndex, files} {
		t.Run(c.name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) { newSite(t, db, c).record() })
		})
	}
}

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.t.Context(), *release, append(args, "jobs.yaml")...)
	command.Stderr = s.t.Output()
	return command
}

var createState = regexp.MustCompile(`(?s)CREATE TABLE \S*(deltasync_[a-z]+)[^;]*`)

func (s *site) record() {
	script, err := s.command("doctor", "--sql").Output()
	must(s.t, err)
	pairs, _, destination := s.surroundings()
	f := fixture{Digests: s.digests()}
	if s.index {
		s.killWhileTheIndexIsOwed()
		f.Statements = append(f.Statements, destination.Indexes[0].Drop)
	} else {
		const paused = 6
		run := s.command(append([]string{"run"}, s.flags...)...)
		if err := run.Run(); run.ProcessState.ExitCode() != paused {
			must(s.t, err)
		}
	}
	for _, create := range createState.FindAllStringSubmatch(string(script), -1) {
		f.Statements = append(append(f.Statements, strings.Join(strings.Fields(create[0]), " ")), s.inserts(create[1])...)
	}
	f.Statements = append(f.Statements, s.inserts("dst")...)
	if s.feed {
		f.Statements = append(f.Statements, s.remakeFeed()...)
	}
	text, err := json.MarshalIndent(f, "", " ")
	must(s.t, err)
	for pair := range slices.Chunk(withDigests(pairs, f.Digests)[len(pairs):], 2) {
		if strings.Contains(string(text), pair[1]) {
			text = []byte(strings.ReplaceAll(string(text), pair[1], pair[0]))
		} else if pair[0] == "{source}" || pair[0] == "{fingerprint}" {
			s.t.Errorf("the release stored another %s", pair[0])
		}
	}
	must(s.t, os.MkdirAll(filepath.Dir(s.fixture), 0o750))
	must(s.t, os.WriteFile(s.fixture, append(text, '\n'), 0o600))
}

// digests lists what format 1 puts into each of its digests.
func (s *site) digests() []digest {
	output, err := s.command("run", "--dry-run", "--json").Output()
	must(s.t, err)
	var dry sync.Summary
	must(s.t, json.Unmarshal(output, &dry))
	_, source, destination := s.surroundings()
	mode, duplicates := "new", "first"
	if s.versions {
		mode, duplicates = "versions", "fail"
	}
	contents := []string{"{source}", "", mode}
	for _, pair := range dry.Columns {
		contents = append(contents, pair.Destination, pair.DestinationType, pair.Source, pair.SourceType, fmt.Sprint(pair.Key))
	}
	contents = append(contents, destination.Columns[0].Collation)
	id, changes := source.Columns[0], s.job.Changes
	fingerprint := []string{"{contents}", duplicates, "10", changes.Cursor, string(changes.Feed)}
	if s.file {
		bytes := xxh3.HashString128(csvFile).Bytes()
		return []digest{
			{"{source}", []string{"{csv}", "{csv}", ""}}, {"{contents}", contents}, {"{fingerprint}", fingerprint},
			{"{basis}", []string{"{contents}", "{table_id}", "", "", "", "", "", "0 0 [] []"}},
			{"{file}", []string{"{basis}", hex.EncodeToString(bytes[:])}},
		}
	}
	origin := []string{"{source}", "{source_id}", string(changes.Feed)}
	if changes.Cursor != "" {
		origin = append(origin[:2], id.Name, id.Type.Native)
	}
	return []digest{
		{"{source}", []string{"{address}", source.Name, ""}}, {"{contents}", contents}, {"{origin}", origin},
		{"{fingerprint}", append(fingerprint, id.Name, id.Type.Native, id.Collation, "true")},
	}
}

func (s *site) killWhileTheIndexIsOwed() {
	s.source = "max_rows_per_second: 5"
	s.describe()
	run := s.command("run")
	must(s.t, run.Start())
	for owed, deadline := 0, time.Now().Add(time.Minute); owed == 0; time.Sleep(20 * time.Millisecond) {
		if err := s.SQL.QueryRow("SELECT COUNT(*) FROM deltasync_indexes").Scan(&owed); time.Now().After(deadline) {
			s.t.Fatalf("no index was dropped; error %v", err)
		}
	}
	must(s.t, run.Process.Kill())
	_ = run.Wait() // it was killed
}

// inserts returns a table's rows as SQL.
func (s *site) inserts(name string) (statements []string) {
	columns := s.columnsOf(name)
	var values []string
	for _, row := range s.Strings(s.t, "SELECT * FROM "+name) {
		cells := strings.Split(row, "|")
		for i, cell := range cells {
			if at, err := time.Parse(time.RFC3339Nano, cell); err == nil && name == "dst" {
				cell = at.Format("2006-01-02 15:04:05.999999")
			}
			cell = cmp.Or(map[string]string{"table_id": "{table_id}", "feed_home": "{address}"}[columns[i]], cell)
			if cell != "NULL" {
				cells[i] = "'" + strings.ReplaceAll(cell, "'", "''") + "'"
			}
		}
		values = append(values, "("+strings.Join(cells, ", ")+")")
	}
	if len(values) == 0 {
		return nil
	}
	return []string{"INSERT INTO " + name + " VALUES " + strings.Join(values, ", ")}
}

// remakeFeed returns SQL for the release's publication and slot. It moves the stored
// position there, since that holds an LSN and two OIDs of the recording server.
func (s *site) remakeFeed() []string {
	name := s.Strings(s.t, "SELECT feed_name FROM deltasync_changes")[0]
	const position = `SELECT lpad(to_hex((confirmed_flush_lsn - '0/0')::bigint), 16, '0') || repeat('0', 16) ||
		lpad(to_hex(prrelid::bigint), 8, '0') || lpad(to_hex(r.oid::bigint), 8, '0')
		FROM pg_replication_slots, pg_publication_rel r WHERE database = current_database()`
	s.want("SELECT right(position_data, 32) FROM deltasync_changes", s.Strings(s.t, position)[0][16:])
	return []string{
		"CREATE PUBLICATION " + name + " FOR TABLE src WITH (publish_via_partition_root = true)",
		"SELECT pg_create_logical_replication_slot('" + name + "', 'pgoutput')",
		"UPDATE deltasync_changes SET position_data = (" + strings.Join(strings.Fields(position), " ") + ")",
	}
}
