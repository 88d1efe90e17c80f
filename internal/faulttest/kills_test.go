package faulttest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"deltasync/internal/testdb"
)

// killer sends SIGKILL to runs at random moments.
type killer struct {
	*scene
	dice *rand.Rand
	// startUp is how long the last run took to commit its first rows.
	startUp time.Duration
}

// strike kills one run: one time in four while it starts, and otherwise soon
// after it has committed rows. It reports whether the run was still alive.
func (k *killer) strike() bool {
	k.t.Helper()
	const aFewRanges = 10 * time.Millisecond
	early, share := k.dice.IntN(4) == 0, k.dice.Float64()
	before, r, started := k.arrived(), k.start(), time.Now()
	window := k.startUp
	if !early {
		await(k.t, "a commit", func() bool { return r.ended() || k.arrived() > before })
		k.startUp, window = time.Since(started), aFewRanges
	}
	time.Sleep(time.Duration(share * float64(window)))
	if r.kill() {
		return true
	}
	if code := r.code(); code != exitDone && code != exitRejected && code != exitLocked {
		k.t.Fatalf("exit code %d after a kill\n%s", code, r.log())
	}
	return false
}

// killLoads kills loads into an empty history, up to 20 times each, and has
// finish end and check each one. It counts only the kills of a load that was
// left with at least a few ranges done and a few to do.
func (s *scene) killLoads(kills int, finish func()) {
	s.t.Helper()
	const perLoad, mostMisses = 20, 10
	k := &killer{scene: s, dice: dice(s.t), startUp: 50 * time.Millisecond}
	struck, loads := 0, 0
	for misses := 0; struck < kills && !s.t.Failed(); {
		s.exec("DELETE FROM history")
		n := 0
		for (n < min(perLoad, kills-struck) || s.arrived() == 0) && s.arrived() < s.rows*3/4 {
			if k.strike() {
				n++
			}
		}
		if s.arrived() < s.rows-4*rangeRows {
			finish()
			struck, loads = struck+n, loads+1
		} else if misses++; misses == mostMisses {
			s.t.Fatal("the loads end before they can be killed")
		}
	}
	s.t.Logf("%d kills in %d loads of %d rows, seed %d", struck, loads, s.rows, *seed)
}

func TestKilledLoadsResumeWithoutReadingFinishedRanges(t *testing.T) {
	together(t)
	each(t, func(t *testing.T, db *testdb.DB) {
		kills := map[string]int{"postgres": sized(12, 200), "sqlite": sized(5, 20), "sqlserver": sized(2, 20)}[db.Dialect]
		s := newScene(t, db, sized(30_000, 60_000))
		s.killLoads(kills, func() {
			// Only a pass that reads a finished range again can see this row.
			s.exec("INSERT INTO stock SELECT MIN(id) + 1, 'bait', 0, NULL FROM history")
			killed := s.status().Runs[0]
			last := s.takeOver().summary(exitDone)
			runs := s.status().Runs
			s.equal("rows that the fresh pass brought", runs[0].Inserted, 1)
			s.exec("DELETE FROM stock WHERE name = 'bait'", "DELETE FROM history WHERE name = 'bait'")

			if runs[1].RunID != killed.RunID || killed.RangesDone == 0 || last.RangesResumed < killed.RangesDone || last.RangesResumed == killed.Ranges {
				t.Errorf("the last run did not resume the killed one:\n%+v\n%+v", killed, last)
			}
			s.equal("keys_read", last.KeysRead, last.Inserted+s.rows)
			s.equal("rows_read", last.RowsRead, last.Inserted)
			s.equal("inserted by all processes", runs[1].Inserted, s.rows)
			s.checkHistory()
		})
	})
}

// fewKills spares SQL Server's stand-in, on which a run takes seconds to start.
func fewKills(db *testdb.DB) int {
	if db.Babelfish {
		return 3
	}
	return sized(4, 20)
}

func TestKilledLoadsOfASourceWithNoChunkColumn(t *testing.T) {
	together(t)
	eachWhenFull(t, func(t *testing.T, db *testdb.DB) {
		s := newScene(t, db, 20_000)
		s.exec("CREATE TABLE pile ("+stockTypes+")", "INSERT INTO pile "+stockIn("stock"))
		s.describe(job{from: "pile", settings: smallRanges})
		s.killLoads(fewKills(db), func() {
			last := s.takeOver().summary(exitDone)
			if last.Skipped == 0 || last.Inserted == 0 || last.RangesResumed != 0 {
				t.Errorf("the last run should read from the front, skip some rows and insert the rest: %+v", last)
			}
			s.equal("inserted and skipped", last.Inserted+last.Skipped, s.rows)
			s.checkHistory()
		})
	})
}

func TestKillsLoseNoReject(t *testing.T) {
	together(t)
	eachWhenFull(t, func(t *testing.T, db *testdb.DB) {
		s := newScene(t, db, sized(10_000, 20_000))
		// deltasync refuses the NULL notes itself; only the database knows of the CHECK.
		const refused = "(note IS NULL OR quantity = 13)"
		s.exec("UPDATE stock SET note = '' WHERE note IS NULL AND id % 100 > 0", "DROP TABLE history",
			"CREATE TABLE history (id bigint, name varchar(40), quantity int CHECK (quantity <> 13), note varchar(80) NOT NULL)")
		s.describe(job{settings: withRejects})
		file := filepath.Join(filepath.Dir(s.jobFile), "rejects.jsonl")
		s.killLoads(fewKills(db), func() {
			plan := s.status().Runs[0].RunID
			last := s.takeOver().summary(exitRejected)
			// The fresh pass has another ID, so it cannot make up for a row that the plan lost.
			want, noted := db.Strings(t, "SELECT id FROM stock WHERE "+refused), rejectedIDs(t, file, plan)
			if last.RejectedEarlier == 0 {
				t.Error("the last run rejected all the rows itself, so none had to outlive a kill")
			}
			s.equal("rows that the last run rejected, each once", last.Rejected, int64(len(want)))
			for _, id := range want {
				if !noted[id] {
					t.Errorf("row %s is not in the rejects file", id)
				}
			}
			s.equal("keys in the rejects file", int64(len(noted)), int64(len(want)))
			s.checkCopy(stockIn("stock WHERE NOT "+refused), stockIn("history"), "id")
		})
	})
}

// rejectedIDs passes over a line that a kill tore, whose row must then come again.
func rejectedIDs(t *testing.T, file, runID string) map[string]bool {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	ids := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		var reject struct {
			RunID string `json:"run_id"`
			Key   struct{ ID int64 }
		}
		if json.Unmarshal([]byte(line), &reject) == nil && reject.RunID == runID {
			ids[fmt.Sprint(reject.Key.ID)] = true
		}
	}
	return ids
}
