package sync

import (
	"testing"

	"deltasync/internal/testdb"
)

func TestStoredRowsAreNoLookupMisses(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 25, "")
	x.job.Mode, x.job.Destination.Create = Versions, true
	l := withDim(x, 22)
	l.Missing, l.Value = ValueOnMissing, new("-1")
	for run, want := range []int64{3, 1} {
		if got := x.run().LookupMisses["sk"]; got != want {
			t.Errorf("run %d counted %d, want %d", run+1, got, want)
		}
		x.number(26+run, 26+run)
	}
}
