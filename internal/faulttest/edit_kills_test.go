package faulttest

import (
	"testing"

	"deltasync/internal/testdb"
)

func TestKillsSplitNoUpsertAndNoVersion(t *testing.T) {
	together(t)
	for name, c := range map[string]struct {
		job job
		// closed is how many rows end up closed for each that was stale or gone.
		closed int64
	}{
		"upsert": {job: job{settings: "mode: upsert, deletes: delete, " + smallRanges}},
		"type 2": {job: job{settings: "mode: versions, " + smallRanges, destination: "map: {live: {generate: current}}"}, closed: 1},
	} {
		t.Run(name, func(t *testing.T) {
			eachWhenFull(t, func(t *testing.T, db *testdb.DB) {
				s := newScene(t, db, 20_000)
				s.exec("ALTER TABLE history ADD live int DEFAULT 1", "CREATE INDEX by_id ON history (id)",
					"INSERT INTO history SELECT id, name, -1, note, 1 FROM stock WHERE id % 4 = 0",
					"INSERT INTO history SELECT id + 1, name, -1, note, 1 FROM stock WHERE id % 100 = 0")
				s.describe(c.job)
				stale, k, struck := s.arrived(), &killer{scene: s, dice: dice(t)}, 0
				for range fewKills(db) {
					if k.strike() {
						struck++
					}
					s.equal("closed rows with no successor", db.Int(t,
						"SELECT COUNT(*) FROM history a WHERE live = 0 AND id % 2 = 0 AND NOT EXISTS (SELECT 1 FROM history b WHERE b.id = a.id AND b.live = 1)"), 0)
					s.checkOnce("history WHERE live = 1", "id")
				}
				if struck == 0 {
					t.Fatal("no run was killed")
				}
				s.takeOver().summary(exitDone)
				s.checkCopy(stockIn("stock"), stockIn("history WHERE live = 1"), "id")
				s.equal("all rows", s.arrived(), s.rows+c.closed*stale)
			})
		})
	}
}
