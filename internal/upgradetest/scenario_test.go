package upgradetest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/jobfile"
	"deltasync/internal/testdb"
	"deltasync/sync"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// scenario is a job from src, or from in.csv, to dst, and how the release ran it.
type scenario struct {
	name string
	// source, destination and settings are YAML besides the places.
	source, destination, settings string
	flags                         []string
	versions, file, index, feed   bool
}

var (
	finished   = scenario{name: "finished"}
	unfinished = scenario{name: "unfinished", flags: []string{"--stop-after", "1ns"}}
	byCursor   = scenario{name: "cursor", settings: "changes: {cursor: id, overlap: 0s}, sweep: never"}
	byFeed     = scenario{name: "feed", settings: "changes: {feed: logical}, sweep: never", feed: true}
	versions   = scenario{name: "versions", settings: "mode: versions", versions: true}
	owedIndex  = scenario{name: "indexes", destination: "indexes: rebuild", index: true}
	files      = scenario{name: "files", destination: "key: id", file: true}
)

const (
	sourceRows = 30
	csvFile    = "id,note\n1,one\n2,two\n"
)

// site is a scenario's tables in a database, and its files in the working folder.
type site struct {
	scenario
	*testdb.DB
	t       *testing.T
	fixture string
	job     sync.Job
}

var testdata, _ = filepath.Abs("testdata")

func newSite(t *testing.T, db *testdb.DB, c scenario) *site {
	t.Helper()
	if c.feed && db.Dialect != "postgres" {
		t.Skip("only PostgreSQL has a logical feed")
	}
	s := &site{scenario: c, DB: db, t: t, fixture: filepath.Join(testdata, "format1", db.Dialect, c.name+".json")}
	t.Chdir(t.TempDir())
	stamp := map[string]string{"postgres": "timestamp", "sqlite": "timestamp", "sqlserver": "datetime2(6)"}[db.Dialect]
	// On Babelfish the release could write no decimal of a lower precision.
	price := map[bool]string{true: "decimal(38, 2)", false: "decimal(9, 2)"}[db.Dialect == "sqlserver" && !c.file]
	columns := "note varchar(20), price " + price + ", ratio float, seen " + stamp
	db.Exec(t, "CREATE TABLE src (id int NOT NULL PRIMARY KEY, "+columns+")")
	if c.versions {
		truth := map[string]string{"postgres": "boolean", "sqlite": "int", "sqlserver": "bit"}[db.Dialect]
		columns += ", ds_version int, ds_hash varchar(32), ds_deleted " + truth + ", ds_loaded_at " + stamp
	}
	db.Exec(t, "CREATE TABLE dst (id int NOT NULL, "+columns+")")
	if c.index {
		db.Exec(t, "CREATE INDEX by_note ON dst (note)")
	}
	if c.feed {
		db.Exec(t, "ALTER TABLE src REPLICA IDENTITY FULL")
	}
	var rows []string
	for id := 1; id <= sourceRows; id++ {
		rows = append(rows, fmt.Sprintf("(%d, 'n%[1]d', %[1]d.25, NULLIF(%[1]d, 2) * 0.5, '2026-01-31 02:00:%02[1]d.5')", id))
	}
	db.Exec(t, "INSERT INTO src VALUES "+strings.Join(rows, ", "))
	must(t, os.WriteFile("in.csv", []byte(csvFile), 0o600))
	s.describe()
	return s
}

// describe writes the job file, and reads it as today's code does.
func (s *site) describe() {
	s.t.Helper()
	source := fmt.Sprintf("url: %q, table: src, %s", s.URL, s.source)
	if s.file {
		source = "file: in.csv"
	}
	text := fmt.Sprintf("jobs: {j: {source: {%s}, destination: {url: %q, table: dst, %s}, chunk: {rows: 10}, workers: 1, %s}}", source, s.URL, s.destination, s.settings)
	must(s.t, os.WriteFile("jobs.yaml", []byte(text), 0o600))
	file, err := jobfile.Load("jobs.yaml")
	must(s.t, err)
	s.job = file.Jobs[0].Job
}

func (s *site) run() sync.Summary {
	s.t.Helper()
	summary, err := sync.Run(s.t.Context(), s.job, sync.Options{Logger: slog.New(slog.NewTextHandler(s.t.Output(), nil))})
	must(s.t, err)
	return summary
}

func (s *site) want(query string, want ...string) {
	s.t.Helper()
	if got := s.Strings(s.t, query); !slices.Equal(got, want) {
		s.t.Errorf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func (s *site) columnsOf(name string) []string {
	s.t.Helper()
	rows, err := s.SQL.Query("SELECT * FROM " + name)
	must(s.t, err)
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	must(s.t, err)
	return columns
}

func (s *site) wantCopied() {
	s.t.Helper()
	s.want("SELECT id, note FROM dst ORDER BY id", s.Strings(s.t, "SELECT id, note FROM src ORDER BY id")...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
