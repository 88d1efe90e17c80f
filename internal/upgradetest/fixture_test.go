package upgradetest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

// fixture is all that the release left in a database. What differs from one test
// server to the next is a {name} in it, and so is each digest that covers such a thing.
type fixture struct {
	Digests    []digest `json:"digests"`
	Statements []string `json:"statements"`
}

// digest is what the release computed from Parts. Recording checks that it stored just that.
type digest struct {
	Name  string   `json:"name"`
	Parts []string `json:"parts"`
}

// surroundings returns the names that a fixture leaves open, each followed by its value.
func (s *site) surroundings() (pairs []string, source, destination *table.Shape) {
	s.t.Helper()
	db, err := open.Database(s.t.Context(), s.URL, connector.Options{Workers: 1})
	must(s.t, err)
	defer func() { _ = db.Close() }()
	from, err := db.Source(s.t.Context(), connector.From{Table: "src"})
	must(s.t, err)
	to, err := db.Destination(s.t.Context(), connector.Into{Table: "dst"})
	must(s.t, err)
	return []string{"{csv}", s.job.Source.File, "{address}", db.Address(), "{source_id}", from.Shape().ID, "{table_id}", to.Shape().ID}, from.Shape(), to.Shape()
}

func withDigests(pairs []string, digests []digest) []string {
	for _, d := range digests {
		parts := make([]string, len(d.Parts))
		for i, part := range d.Parts {
			parts[i] = strings.NewReplacer(pairs...).Replace(part)
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
		pairs = append(pairs, d.Name, hex.EncodeToString(sum[:16]))
	}
	return pairs
}

// released gives a database as the release left it.
func released(t *testing.T, db *testdb.DB, c scenario) *site {
	t.Helper()
	s := newSite(t, db, c)
	text, err := os.ReadFile(s.fixture)
	if db.Dialect == "sqlserver" && c.index && errors.Is(err, fs.ErrNotExist) {
		t.Skip("no owed index could be recorded on Babelfish, where indexes are never dropped")
	}
	must(t, err)
	var f fixture
	must(t, json.Unmarshal(text, &f))
	pairs, _, _ := s.surroundings()
	names := strings.NewReplacer(withDigests(pairs, f.Digests)...)
	for _, statement := range f.Statements {
		db.Exec(t, names.Replace(statement))
	}
	return s
}
