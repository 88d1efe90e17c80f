package sync

import (
	"fmt"
	"reflect"
	"testing"

	"deltasync/internal/report"
	"deltasync/internal/testdb"
)

func TestVerifyNamesEachKindOfDifference(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newTables(t, db, "id "+bytewise(db)+", note int", "id "+caseless(t, db)+", note int")
		x.job.Destination.Key = []string{"id"}
		x.insert("src", "('same', 1)", "('TWIN', 1)", "('missing', 1)", "('doubled', 1)", "('changed', 1)", "('either', 1)", "('either', 2)", "(NULL, 1)")
		x.insert("dst", "('same', 1)", "('twin', 1)", "('doubled', 1)", "('DOUBLED', 1)", "('changed', NULL)", "('either', 2)", "('extra', 1)", "(NULL, 1)")
		for _, values := range []bool{false, true} {
			got, err := Verify(t.Context(), x.job, VerifyOptions{Values: values})
			want := Comparison{
				Job: "j", Destination: "dst", SourceRows: 8, DestinationRows: 8, Missing: 1, Duplicated: 1, Extra: 1, Repeated: 1, Conflicting: 1, Values: values, Seconds: got.Seconds,
				Samples: report.Samples{Missing: []string{`id="missing"`}, Duplicated: []string{`id="DOUBLED"`}, Extra: []string{`id="extra"`}, Conflicting: []string{`id="either"`}},
			}
			if values {
				want.Different, want.Samples.Different = 1, []string{`id="changed"`}
			}
			if err != nil || !reflect.DeepEqual(got, want) || got.Matches() {
				t.Errorf("error %v\n got %+v\nwant %+v", err, got, want)
			}
		}
	})
}

func TestVerifyIsRightPastItsMemory(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "id int PRIMARY KEY, note text", plainDst)
	x.job.Memory = 1 << 20
	x.exec("INSERT INTO src SELECT n, n FROM generate_series(1, 60000) n", "INSERT INTO dst SELECT * FROM src WHERE id % 1000 <> 0")
	got, err := Verify(t.Context(), x.job, VerifyOptions{Values: true})
	if err != nil || got.Missing != 60 || len(got.Samples.Missing) != 10 || got.Different+got.Extra+got.Duplicated != 0 {
		t.Errorf("got %+v, error %v", got, err)
	}
}

func (x *tables) indexes() []string {
	x.t.Helper()
	return x.Strings(x.t, map[string]string{
		"postgres":  "SELECT indexdef FROM pg_indexes WHERE tablename = 'dst' ORDER BY 1",
		"sqlite":    "SELECT sql FROM sqlite_master WHERE type = 'index' AND tbl_name = 'dst' ORDER BY 1",
		"sqlserver": "SELECT name FROM sys.indexes WHERE object_id = OBJECT_ID('dst') AND name IS NOT NULL ORDER BY 1",
	}[x.Dialect])
}

func TestRebuildOwesItsIndexesUntilARunRestoresThem(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		if db.Babelfish {
			t.Skip("Babelfish does not describe an index well enough to restore it")
		}
		x := numbered(t, db, 50, plainDst)
		x.exec("CREATE INDEX by_key ON dst (id)", "CREATE UNIQUE INDEX one_note ON dst (note)", "CREATE INDEX wide ON dst (note DESC, id)")
		before := x.indexes()
		x.job.Destination.Indexes = RebuildIndexes
		x.interrupt(1)
		if history, err := Status(t.Context(), x.job); err != nil || fmt.Sprint(history.IndexesOwed) != "[wide]" || len(x.indexes()) != 2 {
			t.Errorf("owed %v with %v left, error %v", history.IndexesOwed, x.indexes(), err)
		}
		x.job.Destination.Indexes = KeepIndexes
		x.run()
		if history, _ := Status(t.Context(), x.job); len(history.IndexesOwed) > 0 || !reflect.DeepEqual(x.indexes(), before) {
			t.Errorf("owed %v\n got %q\nwant %q", history.IndexesOwed, x.indexes(), before)
		}

		x.job.Destination.Indexes = RebuildIndexes
		x.number(51, 60)
		x.log.Reset()
		if x.run(); x.log.Len() > 0 {
			t.Errorf("a fifth is not over a fifth:\n%s", &x.log)
		}
		x.number(61, 73)
		x.run()
		wantWords(t, x.log.String(), "dropping an index", "restoring an index")
		x.wantCopied()
	})
}

func TestVerifyMatchesKeysThatCannotBeFolded(t *testing.T) {
	db := testdb.Postgres(t)
	x := newTables(t, db, "id text", "id "+caseless(t, db))
	x.job.Destination.Key = []string{"id"}
	x.exec("INSERT INTO src SELECT 'k' || n FROM generate_series(1, 25000) n", "INSERT INTO dst SELECT id FROM src WHERE id <> 'k7'")
	// The collation ignores a soft hyphen.
	x.insert("src", "('þ1')", "('þ2')")
	x.insert("dst", "('K\u00ad7')", "('K\u00ad8')", "('Þ1')")
	got, err := Verify(t.Context(), x.job, VerifyOptions{})
	if err != nil || fmt.Sprint(got.Samples.Missing) != `[id="þ2"]` || got.Duplicated != 1 || got.Extra != 0 || got.SourceRows != 25002 {
		t.Errorf("got %+v, error %v", got, err)
	}
}
