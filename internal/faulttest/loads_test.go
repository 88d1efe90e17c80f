package faulttest

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/testdb"
	"deltasync/sync"
)

// measure runs the job, logs its figures and checks how many rows it inserted.
func (s *scene) measure(what string, inserted int64, flags ...string) sync.Summary {
	s.t.Helper()
	summary := s.run(flags...)
	s.t.Logf("%s: %.2f s, %d keys and %d rows read, %d inserted, %d duplicates, %+v",
		what, summary.Seconds, summary.KeysRead, summary.RowsRead, summary.Inserted, summary.Duplicates, summary.Lookup)
	s.equal(what+": inserted", summary.Inserted, inserted)
	return summary
}

func TestTheReferenceCaseWithAMillionRows(t *testing.T) {
	onlyInFull(t)
	const rows, scattered = 1_000_000, 10_000
	each(t, func(t *testing.T, db *testdb.DB) {
		s := emptyScene(t, db)
		const values, types = "Sku, Warehouse, Quantity, Note", "Sku varchar(20), Warehouse int, Quantity int, Note varchar(80)"
		guid := map[string]string{"postgres": "uuid", "sqlite": "text", "sqlserver": "uniqueidentifier"}[db.Dialect]
		add := func(id string, count int) {
			s.exec("INSERT INTO Inventory SELECT " + id + ", CONCAT('SKU-', n), n % 40, n % 997, " +
				"CASE WHEN n % 7 > 0 THEN CONCAT('counted in aisle ', n % 31) END FROM " + s.numbers(count))
		}
		s.exec("CREATE TABLE Inventory (InventId int PRIMARY KEY, "+types+")",
			"CREATE TABLE HistInvent (HistGUID "+guid+" NOT NULL PRIMARY KEY, A_InventId int NOT NULL, "+types+")")
		add("2 * n", rows)
		s.analyze("Inventory")
		s.describe(job{from: "Inventory", into: "HistInvent", key: "A_InventId", destination: "map: {A_InventId: InventId, HistGUID: {generate: uuid}}"})

		s.measure("first load", rows)
		s.equal("rows read with nothing new", s.measure("nothing new", 0).RowsRead, 0)
		add(fmt.Sprintf("%d * n - 1", 2*rows/scattered), scattered)
		s.equal("rows read for the scattered ones", s.measure("scattered new rows", scattered).RowsRead, scattered)
		s.checkCopy("SELECT InventId, "+values+" FROM Inventory", "SELECT A_InventId, "+values+" FROM HistInvent", "A_InventId")
	})
}

func debianFile(t *testing.T, path, debianPackage string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("there is no %s; install Debian's %s", path, debianPackage)
	}
	must(t, err)
	return content
}

// fill inserts records into stock, each after its number.
func (s *scene) fill(records [][]string) {
	s.t.Helper()
	// Within SQL Server's 1,000 rows and 2,100 parameters.
	const rowsAtOnce = 200
	number := 0
	for some := range slices.Chunk(records, rowsAtOnce) {
		var rows []string
		var args []any
		for _, record := range some {
			number++
			row := fmt.Sprint("(", number)
			for _, field := range record {
				args = append(args, field)
				row += ", " + s.placeholder(len(args))
			}
			rows = append(rows, row+")")
		}
		_, err := s.db.SQL.Exec("INSERT INTO stock VALUES "+strings.Join(rows, ", "), args...)
		must(s.t, err)
	}
	s.analyze("stock")
}

// checkVerbatim finds each row of history in the file, byte for byte, which a
// case-insensitive EXCEPT cannot.
func (s *scene) checkVerbatim(columns string, records [][]string) {
	s.t.Helper()
	inFile := make(map[string]bool, len(records))
	for _, record := range records {
		inFile[strings.Join(record, "|")] = true
	}
	for _, row := range s.db.Strings(s.t, "SELECT "+columns+" FROM history") {
		if !inFile[row] {
			s.t.Fatalf("the file has no row %q", row)
		}
	}
}

func TestTheIEEERegistryArrivesOncePerAssignment(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	records, err := csv.NewReader(bytes.NewReader(debianFile(t, "/usr/share/ieee-data/oui.csv", "ieee-data"))).ReadAll()
	must(t, err)
	records = records[1:]
	each(t, func(t *testing.T, db *testdb.DB) {
		s := emptyScene(t, db)
		const columns = "registry, assignment, organization, address"
		text := map[string]string{"postgres": "text", "sqlite": "text", "sqlserver": "nvarchar(400)"}[db.Dialect]
		types := strings.ReplaceAll(columns, ",", " "+text+",") + " " + text
		s.exec("CREATE TABLE stock (id int PRIMARY KEY, "+types+")", "CREATE TABLE history ("+types+")")
		s.fill(records)
		s.describe(job{key: "assignment", settings: "duplicates: first"})

		distinct := db.Int(t, "SELECT COUNT(DISTINCT assignment) FROM stock")
		s.equal("duplicates", s.measure("first load", distinct).Duplicates, int64(len(records))-distinct)
		s.measure("nothing new", 0)
		s.checkCopy("SELECT assignment FROM stock", "SELECT assignment FROM history", "assignment")
		s.equal("rows changed", s.unmatched("SELECT "+columns+" FROM history", "SELECT "+columns+" FROM stock"), 0)
		s.checkVerbatim(columns, records)
	})
}

func TestWordsArriveOnceUnderACaseInsensitiveKey(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	var words [][]string
	for word := range strings.FieldsSeq(string(debianFile(t, "/usr/share/dict/american-english-huge", "wamerican-huge"))) {
		words = append(words, []string{word})
	}
	each(t, func(t *testing.T, db *testdb.DB) {
		s := emptyScene(t, db)
		text, collation := "text", " COLLATE NOCASE"
		switch db.Dialect {
		case "postgres":
			collation = " COLLATE caseless"
			s.exec("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		case "sqlserver":
			text, collation = "nvarchar(100)", " COLLATE SQL_Latin1_General_CP1_CI_AS"
		}
		s.exec("CREATE TABLE stock (id int PRIMARY KEY, word "+text+" NOT NULL)", "CREATE TABLE history (word "+text+collation+" NOT NULL)")
		s.fill(words)
		s.describe(job{key: "word"})

		distinct := db.Int(t, "SELECT COUNT(DISTINCT word"+collation+") FROM stock")
		if distinct >= int64(len(words)) {
			t.Fatal("no two words differ only in case")
		}
		for _, memory := range []string{"512MiB", "1MiB"} {
			s.exec("DELETE FROM history")
			s.measure("first load in "+memory, distinct, "--memory", memory)
			s.measure("nothing new in "+memory, 0, "--memory", memory)
			s.checkCopy("SELECT word"+collation+" FROM stock", "SELECT word FROM history", "word")
			s.checkVerbatim("word", words)
		}
	})
}
