package sync

import (
	"testing"

	"deltasync/internal/testdb"
)

func (x *tables) wantTombstones(options Options, want int64) {
	x.t.Helper()
	if summary, err := x.try(x.t.Context(), options); err != nil || summary.Tombstones != want {
		x.t.Errorf("%d tombstones, want %d; error %v", summary.Tombstones, want, err)
	}
}

func TestASweepThatMissesTooManyKeysWritesNoTombstone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := versioned(t, db, 200, "")
		x.job.Chunk.Rows = 0
		x.run()
		x.exec("DELETE FROM src WHERE id > 99")
		_ = x.fails("101 of the destination's 200", "max_deletes", "--allow-deletes")
		_ = x.fails("101 of the destination's 200")
		if _, err := x.try(t.Context(), Options{DryRun: true}); err == nil {
			t.Error("a dry run would not have stopped")
		}
		x.wantRows("SELECT COUNT(*) FROM dst", "200")

		x.number(100, 100)
		for _, limit := range []DeleteLimit{{}, {Keys: 99}, {Percent: 49.5}} {
			x.job.MaxDeletes = &limit
			_ = x.fails("100 of the destination's 200")
		}
		x.job.MaxDeletes = nil
		x.wantTombstones(Options{}, 100)

		x.exec("DELETE FROM src WHERE id > 90")
		x.job.MaxDeletes = &DeleteLimit{Keys: 5}
		x.wantTombstones(Options{AllowDeletes: true}, 10)
		x.exec("DELETE FROM src")
		x.job.MaxDeletes = nil
		x.wantTombstones(Options{}, 90)
	})
}

func TestATruncateInAFeedCountsTowardsMaxDeletes(t *testing.T) {
	x := fed(t, 101, "")
	x.run()
	x.exec("TRUNCATE src")
	_ = x.fails("truncated", "101 of", "--allow-deletes")
	x.wantRows("SELECT COUNT(*) FROM dst", "101")
	x.wantTombstones(Options{AllowDeletes: true}, 101)
}

func TestUnderSweepNeverOnlyASweepThatWasAskedForWritesTombstones(t *testing.T) {
	x := versioned(t, testdb.SQLite(t), 10, "")
	x.job.Changes.Cursor, x.job.Sweep.Never = "id", true
	x.run()
	x.exec("DELETE FROM src WHERE id IN (1, 10)")
	x.wantPass("sweep", "inserted=0")
	x.wantTombstones(Options{Sweep: true}, 2)
}
