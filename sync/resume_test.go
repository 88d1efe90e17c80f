package sync

import (
	"testing"
	"time"

	"deltasync/internal/testdb"
)

func TestAResumedPlanIsFinishedAndThenCaughtUpWith(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 100, plainDst)
		first := x.interrupt(3)
		history, err := Status(t.Context(), x.job)
		if err != nil || len(history.Runs) != 1 || history.Runs[0].Status != "interrupted" || history.Runs[0].RangesDone != 3 {
			t.Errorf("status is %+v, error %v", history, err)
		}
		x.insert("src", "(0, 'behind')")
		began := time.Now().Truncate(time.Millisecond)
		// The plan reads no finished range again, and the fresh pass reads all 101 keys.
		if second := x.run(); second.RangesResumed != 3 || second.KeysRead != 100-first.Inserted+101 || second.AsOf.Before(began) {
			t.Errorf("first %+v\nsecond %+v", first, second)
		}
		x.wantRows("SELECT outcome FROM deltasync_runs", "ok", "ok")
		x.wantCopied()
	})
}

func TestOnlyARecentPlanThatStopAfterPausedMayEndTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		options   Options
		stopAfter time.Duration
		statement string
		behind    string
	}{
		"the next window":      {Options{}, time.Hour, "SELECT 1", "0"},
		"a job that is needed": {Options{CatchUp: true}, time.Hour, "SELECT 1", "1"},
		"a run with no window": {Options{}, 0, "SELECT 1", "1"},
		"a plan that failed":   {Options{}, time.Hour, "UPDATE deltasync_runs SET outcome = 'failed'", "1"},
		"last night's plan":    {Options{}, time.Hour, "UPDATE deltasync_runs SET as_of = '2020-01-01T00:00:00Z'", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			x := numbered(t, testdb.SQLite(t), 50, plainDst)
			x.job.StopAfter, x.job.Workers = time.Nanosecond, 1
			x.run()
			x.exec(c.statement, "INSERT INTO src VALUES (0, 'behind')")
			x.job.StopAfter = c.stopAfter
			if summary, err := x.try(t.Context(), c.options); err != nil || summary.Status != OK || summary.RangesResumed != 1 {
				t.Errorf("got %+v, error %v", summary, err)
			}
			x.wantRows("SELECT COUNT(*) FROM dst WHERE id = 0", c.behind)
		})
	}
}
