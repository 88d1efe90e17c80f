package jobfile_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"deltasync/internal/jobfile"
	"deltasync/sync"
)

// oneJob lacks nothing, and ends inside the job's destination, on line 6.
const oneJob = `jobs:
  a:
    source: {url: "postgres://h/erp", table: S}
    destination:
      url: postgres://h/dw
      table: D
`

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "jobs.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadFile(t *testing.T, text string) jobfile.File {
	t.Helper()
	file, err := jobfile.Load(save(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func load(t *testing.T, text string) (jobs []sync.Job) {
	t.Helper()
	for _, job := range loadFile(t, text).Jobs {
		jobs = append(jobs, job.Job)
	}
	return jobs
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEverySettingReachesTheJob(t *testing.T) {
	t.Setenv("ERP_URL", "sqlserver://u:p@erp?database=x")
	file, err := jobfile.Load(filepath.Join("testdata", "every-setting.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	folder, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, file.Jobs[0].Job, sync.Job{
		Name: "inventory", Mode: sync.Versions,
		Source: sync.Source{URL: "sqlserver://u:p@erp?database=x", Table: "[Order Details]", Where: "Qty > 0", MaxRowsPerSecond: 50000},
		Destination: sync.Destination{
			URL: "sqlite:" + filepath.Join(folder, "data", "dw.db"), Table: "Hist",
			Key: []string{"Plant", "A_InventId"}, Create: true, Columns: []string{"Note"},
			Map: map[string]sync.Mapping{
				"A_InventId": {Column: "InventId"},
				"HistGUID":   {Generate: sync.GenerateUUID},
				"Total":      {SQL: "Qty * Price"},
				"Plant":      {Value: new("Köln")},
				"Checked":    {Default: true},
			},
			NewColumns: sync.AddColumns, Indexes: sync.RebuildIndexes, SkipTriggers: true, NoTableLock: true, StateSchema: "etl",
		},
		Duplicates: sync.RejectDuplicates,
		MaxDeletes: &sync.DeleteLimit{Percent: 10},
		Chunk:      sync.Chunk{Column: "InventId", Rows: 1000},
		Workers:    3, Memory: 64 << 20, StopAfter: 90 * time.Minute,
		Rejects: sync.Rejects{File: filepath.Join(folder, "rejects.jsonl"), Max: 10},
	})
}

func TestJobsKeepTheirOrderAndOverrideDefaultsDeeply(t *testing.T) {
	jobs := load(t, `
jobs:
  z:
    destination: {table: Z}
  a:
    source: {query: select 1, where: ~}
    destination:
      table: A
      create: false
      key: Other
      map: {At: {sql: now()}, Run: ~, Extra: E}
    workers: 1
  m:
    destination: {table: M}
defaults:
  source: {url: "postgres://h/erp", table: S, where: x > 0}
  destination:
    url: postgres://h/dw
    create: true
    key: [A, B]
    map: {At: {generate: now}, Run: {generate: run_id}}
  workers: 8
`)
	inheriting := func(name, table string) sync.Job {
		return sync.Job{
			Name: name, Workers: 8,
			Source: sync.Source{URL: "postgres://h/erp", Table: "S", Where: "x > 0"},
			Destination: sync.Destination{
				URL: "postgres://h/dw", Table: table, Create: true, Key: []string{"A", "B"},
				Map: map[string]sync.Mapping{"At": {Generate: sync.GenerateNow}, "Run": {Generate: sync.GenerateRunID}},
			},
		}
	}
	expect(t, jobs, []sync.Job{inheriting("z", "Z"), {
		Name: "a", Workers: 1,
		Source: sync.Source{URL: "postgres://h/erp", Query: "select 1"},
		Destination: sync.Destination{
			URL: "postgres://h/dw", Table: "A", Key: []string{"Other"},
			Map: map[string]sync.Mapping{"At": {SQL: "now()"}, "Extra": {Column: "E"}},
		},
	}, inheriting("m", "M")})
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	jobs := load(t, `%YAML 1.2
---
x-erp: &erp {url: &url "postgres://h/erp", table: First}
x-other: &other {table: Second, where: x}
jobs:
  a: &a
    source:
      <<: [*erp, *other]
    destination: {url: *url, table: D}
  b:
    source:
      table: Own
      <<: *erp
    <<: *a
`)
	expect(t, jobs[0].Source, sync.Source{URL: "postgres://h/erp", Table: "First", Where: "x"})
	expect(t, jobs[1].Source, sync.Source{URL: "postgres://h/erp", Table: "Own"})
	expect(t, jobs[1].Destination, sync.Destination{URL: "postgres://h/erp", Table: "D"})
}

func TestConstantsStayAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		"007": "007", "1.10": "1.10", "no": "no", "True": "True", "0x1F": "0x1F", "1e3": "1e3", "1_000": "1_000",
		"+1": "+1", "-0": "-0", ".inf": ".inf", "2026-01-31": "2026-01-31", "12:30": "12:30", `""`: "", `"null"`: "null",
		"123456789012345678901234567890": "123456789012345678901234567890", "' a\tb '": " a\tb ", "'it''s'": "it's",
	} {
		jobs := load(t, oneJob+"      map: {C: {value: "+written+"}}\n")
		expect(t, *jobs[0].Destination.Map["C"].Value, want)
	}
}

func TestTheEnvironmentIsReadAfterParsing(t *testing.T) {
	const awkward = "a: b #c\n'{${OTHER}}' $${"
	t.Setenv("AWKWARD", awkward)
	t.Setenv("N", "3")
	job := load(t, oneJob+"      state_schema: <${AWKWARD}|$${N}|$N|$$|${N}> # ${UNSET}\n    workers: ${N}\n")[0]
	expect(t, job.Destination.StateSchema, "<"+awkward+"|${N}|$N|$$|3>")
	expect(t, job.Workers, 3)
}

func TestAbsolutePathsStay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x")
	t.Setenv("P", path)
	job := load(t, strings.Replace(oneJob, "postgres://h/dw", "sqlite:${P}", 1)+"    rejects:\n      file: ${P}\n")[0]
	expect(t, job.Destination.URL, "sqlite:"+path)
	expect(t, job.Rejects.File, path)
}

func TestAnSQLiteURLWithNoRelativePathStays(t *testing.T) {
	for _, url := range []string{"sqlite::memory:", "sqlite://host/a.db", "sqlite:///a.db", "sqlite:"} {
		expect(t, load(t, strings.Replace(oneJob, "postgres://h/erp", url, 1))[0].Source.URL, url)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = oneJob + "      map:\n        Größe:\n          sql: | # a\tnote\n            a +\n            \tb\n    workers:\t2\t# two\n"
	want := load(t, text)
	expect(t, want[0].Destination.Map["Größe"].SQL, "a +\n\tb\n")
	expect(t, want[0].Workers, 2)
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, saved := range map[string]string{
		"CRLF": windows, "CR": strings.ReplaceAll(text, "\n", "\r"), "BOM": "\ufeff" + text,
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"no last newline": strings.TrimSpace(text), "document marks": "---\n" + text + "...\n",
	} {
		t.Run(name, func(t *testing.T) { expect(t, load(t, saved), want) })
	}
}

func TestParseMapping(t *testing.T) {
	mapping, err := jobfile.ParseMapping("{value: 007}")
	expect(t, mapping, sync.Mapping{Value: new("007")})
	expect(t, err, nil)
	if _, err := jobfile.ParseMapping("{generate: guid}"); err == nil || !strings.Contains(err.Error(), "did you mean uuid?") {
		t.Errorf("got %v", err)
	}
}
