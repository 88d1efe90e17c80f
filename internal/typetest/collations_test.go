package typetest

import (
	"fmt"
	"testing"

	"deltasync/internal/testdb"
	"deltasync/sync"
)

// collated are text columns that compare in different ways.
var collated = map[string][]string{
	ms: {
		"nvarchar(12) COLLATE Latin1_General_100_BIN2", "nvarchar(12) COLLATE Latin1_General_CS_AS",
		"nvarchar(12) COLLATE SQL_Latin1_General_CP1_CI_AS", "nvarchar(12) COLLATE Latin1_General_CI_AI",
		"nchar(12) COLLATE Latin1_General_CI_AS", "nvarchar(12) COLLATE Turkish_CI_AS",
	},
	pg: {
		`text COLLATE "C"`, `text COLLATE "und-x-icu"`, "char(12)", "citext",
		"text COLLATE no_case", "varchar(12) COLLATE no_accents", "text COLLATE no_punctuation", "text COLLATE phone_book",
	},
	lite: {"TEXT", "TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"},
}

func createCollations(t *testing.T, db *testdb.DB) {
	t.Helper()
	for name, locale := range map[string]string{
		"exact": "und", "no_case": "und-u-ks-level2", "no_accents": "und-u-ks-level1", "only_case": "en-u-ks-level1-kc-true",
		"no_punctuation": "und-u-ka-shifted-kn-true-ks-level1", "phone_book": "de-u-co-phonebk-ks-level1",
	} {
		db.Exec(t, fmt.Sprintf("CREATE COLLATION %s (provider = icu, locale = '%s', deterministic = false)", name, locale))
	}
}

// spellings come in three lots: the first load, twins and strangers of its keys,
// and characters that no folding knows.
var spellings = [][]string{
	{"abc", "resume", "Müller", "straße", "x1", "a-b", "", "ABC", "item 7", "Ii", "σας", "東京", "abc", "k1", "k2", "k3", "k4", "k5", "k6"},
	{"Abc", "abc ", "abc  ", " abc", "résumé", "RÉSUMÉ", "re\u0301sume\u0301", "Muller", "MÜLLER", "Mueller", "STRASSE", "ｘ１", "X1", "ab", " ", "item 007", "ii", "ΣΑΣ", "new", "NEW"},
	{"ıi", "İi", "a\u00adbc", "ab\u200bc", "ﬁn", "fin", "かな", "カナ", "\u212a1", "x¹", "😀", "😁"},
}

func TestCollationsDecideWhatIsOneKey(t *testing.T) {
	f := newFleet(t)
	createCollations(t, f[pg])
	f.each(t, func(t *testing.T, db *testdb.DB) {
		for i, native := range collated[db.Dialect] {
			t.Run("into "+native, func(t *testing.T) { checkCollations(t, f[lite], "TEXT", db, native, int64(i%2)<<20) })
			t.Run("from "+native, func(t *testing.T) { checkCollations(t, db, native, f[pg], `text COLLATE "C"`, 0) })
			if !exhaustive() || db.Babelfish {
				continue
			}
			f.each(t, func(t *testing.T, to *testdb.DB) {
				if to.Babelfish {
					return
				}
				for _, other := range collated[to.Dialect] {
					t.Run(native+" into "+other, func(t *testing.T) { checkCollations(t, db, native, to, other, 1<<20) })
				}
			})
		}
	})
}

// checkCollations puts the source's keys in a table like the destination, with
// plain SQL, and has the database count them there.
func checkCollations(t *testing.T, from *testdb.DB, sourceType string, to *testdb.DB, destinationType string, memory int64) {
	slowOnBabelfish(t, from, to)
	source := newTable(t, from, "id int, k "+sourceType)
	destination, model := newTable(t, to, "id int, k "+destinationType), newTable(t, to, "k "+destinationType)
	job := newJob(from, source, to, destination, "k")
	job.Chunk.Column, job.Chunk.Rows, job.Workers, job.Memory = "k", 15, 2, memory
	// Two spellings of a key come with different ids, which would otherwise stop the run.
	job.Duplicates = sync.KeepFirst
	for lot, keys := range spellings {
		var rows, stored []string
		for _, key := range keys {
			rows = append(rows, fmt.Sprint(lot, ", ", quoted(from, key)))
		}
		insert(t, from, source, rows...)
		for _, key := range from.Strings(t, fmt.Sprint("SELECT k FROM ", source, " WHERE id = ", lot)) {
			stored = append(stored, quoted(to, key))
		}
		insert(t, to, model, stored...)

		expect(t, "keys read", run(t, job).KeysRead, count(t, from, source))
		want := to.Int(t, "SELECT COUNT(DISTINCT k) FROM "+model)
		expectRows(t, to, "SELECT COUNT(*), COUNT(DISTINCT k) FROM "+destination, fmt.Sprint(want, "|", want))
	}
	expect(t, "whole rows read with nothing new", run(t, job).RowsRead, 0)
	if c := verify(t, job); !c.Matches() || c.Extra != 0 {
		t.Errorf("verify: got %+v, want no difference", c)
	}
}
