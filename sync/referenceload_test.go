package sync

import (
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/testdb"
)

func TestOneWorkerLooksUpInItsOwnDestinationPastTheBudget(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		// With no index the source is streamed, so its read is open during writes and probes.
		x := newTables(t, db, "id int, note varchar(20)", "id int, note "+caseless(t, db)+", sk int")
		x.number(1, 80)
		x.exec("INSERT INTO dst (id, note) SELECT -100 * a.id - b.id, 'old' FROM src a, src b",
			"INSERT INTO dst (id, note) SELECT -id, UPPER(note) FROM src")
		x.number(81, 2500)
		x.job.Workers, x.job.Memory, x.job.Chunk.Rows, x.job.Destination.Key = 1, 1<<20, 700, []string{"id"}
		x.job.Destination.Map = map[string]Mapping{"sk": {Lookup: &Lookup{
			Table: "dst", Where: "id < 0", Match: map[string]Mapping{"note": {Column: "note"}}, Take: "id", Missing: ValueOnMissing,
		}}}
		wantCounts(t, x.run(), "inserted=2500")
		x.wantRows("SELECT id, sk FROM dst WHERE sk IS NOT NULL ORDER BY id", x.Strings(t, "SELECT id, -id FROM src WHERE id <= 80 ORDER BY id")...)
		if !db.Babelfish { // each new connection takes seconds there
			_, findings := x.diagnose()
			wantWords(t, findings, "reference dst does not fit the memory budget", "shows no index for the match")
		}
	})
}

func TestAFaultInAnyReadOfAReferenceIsRetried(t *testing.T) {
	const reads = 45 // later operations are the writes, which other tests fail
	for n := int64(1); n <= reads; n++ {
		x := numbered(t, testdb.SQLite(t), 15, withSK)
		withDim(x, 15)
		f := &fault{n: n, after: n%2 == 0, class: connector.Transient}
		if _, err := f.run(t.Context(), x.job); err != nil || !f.struck() {
			t.Fatalf("operation %d: the fault struck: %t; error %v", n, f.struck(), err)
		}
		x.wantJoined()
	}
}
