package jobfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"deltasync/internal/jobfile"
	"deltasync/internal/testdb"
	"deltasync/sync"
)

// fileJob ends inside the job's source, on line 5.
const fileJob = `jobs:
  a:
    destination: {url: "postgres://h/dw", table: D}
    source:
      file: in.csv
`

func TestEveryFileSettingReachesTheJob(t *testing.T) {
	path := filepath.Join("testdata", "files.yaml")
	file, err := jobfile.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	source := file.Jobs[0].Source
	expect(t, filepath.IsAbs(source.File) && strings.HasSuffix(source.File, filepath.Join("testdata", "in", "*.csv")), true)
	expect(t, source, sync.Source{
		File: source.File, Where: "Qty > 0", Sheet: "2025", Delimiter: ";", Encoding: "windows-1252", HeaderRow: 3, FooterRows: 1,
		Columns: []string{"Id", "Qty"}, NullValues: []string{"NULL", "null", "~", "", "N/A", "007"},
		DateFormat: "DD/MM/YYYY", DecimalSeparator: ",", IfMissing: sync.SkipWithoutFile,
		Format: "csv", RowTerminator: "&|\n", Quote: "none", Widths: []int{10, 0}, Settle: new(30 * time.Second),
	})
	expect(t, file.Jobs[0].Destination.Map, map[string]sync.Mapping{"File": {Generate: sync.GenerateFileName}, "Line": {Generate: sync.GenerateLine}})
}

func TestTheJobFilesFolderIsNoPattern(t *testing.T) {
	for _, pattern := range []string{"in [1].csv", "in*.csv"} {
		root, db := t.TempDir(), testdb.SQLite(t)
		job := "jobs:\n  a:\n    source: {file: '" + pattern + "'}\n    destination: {url: " + jobfile.QuoteValue(db.URL) +
			", table: D, key: Id, create: true, map: {File: {generate: file_name}}}\n"
		err := os.CopyFS(root, fstest.MapFS{
			"etl [prod]/jobs.yaml":  {Data: []byte(job)},
			"etl [prod]/in [1].csv": {Data: []byte("Id\n1\n")},
			"etl p/in [1].csv":      {Data: []byte("Id\n2\n")},
		})
		expect(t, err, nil)
		file, err := jobfile.Load(filepath.Join(root, "etl [prod]", "jobs.yaml"))
		if err == nil {
			_, err = sync.Run(t.Context(), file.Jobs[0].Job, sync.Options{})
		}
		if err != nil {
			t.Fatal(err)
		}
		expect(t, db.Strings(t, "SELECT Id, File FROM D"), []string{"1|in [1].csv"})
	}
}

func TestDelimiters(t *testing.T) {
	for written, want := range map[string]string{
		"tab": "tab", `"\t"`: "tab", `'\t'`: "tab", "'\t'": "tab", ";": ";", "'|'": "|", "' '": " ", "','": ",", "§": "§", "'~'": "~", "+|": "+|",
	} {
		expect(t, load(t, fileJob+"      delimiter: "+written+"\n")[0].Source.Delimiter, want)
	}
}

func TestNullValuesAreTexts(t *testing.T) {
	for written, want := range map[string][]string{
		"NULL": {"NULL"}, "N/A": {"N/A"}, "''": {""}, "null": nil, "~": nil, "": nil, "[]": {},
		"\n        - null\n        - ~\n        - Null": {"null", "~", "Null"},
	} {
		expect(t, load(t, "defaults: {source: {null_values: x}}\n"+fileJob+"      null_values: "+written+"\n")[0].Source.NullValues, want)
	}
}

func TestAJobInheritsOnlyWhatItsKindOfSourceUses(t *testing.T) {
	jobs := load(t, `
defaults:
  source: {url: "postgres://h/erp", table: S, delimiter: ";", null_values: [NULL], where: x}
  destination: {url: "postgres://h/dw", table: D}
jobs:
  file: {source: {file: in.csv}}
  database: {}
`)
	expect(t, filepath.Base(jobs[0].Source.File), "in.csv")
	expect(t, jobs[0].Source, sync.Source{File: jobs[0].Source.File, Delimiter: ";", NullValues: []string{"NULL"}, Where: "x"})
	expect(t, jobs[1].Source, sync.Source{URL: "postgres://h/erp", Table: "S", Where: "x"})

	jobs = load(t, "defaults: {source: {file: in.csv, sheet: A}}\n"+oneJob)
	expect(t, jobs[0].Source, sync.Source{URL: "postgres://h/erp", Table: "S"})
}

func TestMistakesInAFileSource(t *testing.T) {
	for line, want := range map[string]string{
		"url: x":               "source.url is for a database",
		"table: T":             "both source.file and source.table are set",
		"query: Q":             "both source.file and source.query are set",
		"quote: ab":            "source.quote must be one ASCII character",
		"widths: 10":           "source.widths must be a list",
		"widths: [1, x]":       "an item of source.widths must be a whole number",
		"format: bpc":          "source.format must be csv, bcp or sqlcmd",
		"delimiter: |":         "source.delimiter must be in quotes",
		`delimiter: "\n"`:      "source.delimiter cannot hold a line break",
		"decimal_separator: x": "source.decimal_separator must be '.' or ','",
		"if_missing: skp":      "source.if_missing must be fail or skip; did you mean skip?",
		"header_row: -1":       "source.header_row must be a whole number",
		"null_values: [[a]]":   "an item of source.null_values must be one value",
		"delimeter: ;":         "unknown setting source.delimeter; did you mean delimiter?",
	} {
		t.Run(line, func(t *testing.T) { expectOneMistake(t, fileJob+"      "+line+"\n", "6: "+want) })
	}
	expectOneMistake(t, strings.Replace(oneJob, "table: S", "table: S, sheet: A", 1), "3: source.sheet is for a file")
	expectOneMistake(t, strings.Replace(fileJob, "file: in.csv", "sheet: A", 1), "5: source.sheet is for a file")
	expectOneMistake(t, strings.Replace(fileJob, "in.csv", "postgres://u:p@h", 1), "5: source.file looks like a URL")
}
