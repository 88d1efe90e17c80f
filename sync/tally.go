package sync

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"deltasync/checkpoint"
	"deltasync/lookup"
)

// counts is what became of the rows of one range. It joins the summary only when
// the range commits.
type counts struct {
	keysRead, rowsRead, inserted, skipped, duplicates, rejected int64
	tombstones                                                  int64
	lookup                                                      LookupCounts
	// duplicate shows one key that was counted in duplicates.
	duplicate string
	// writing is how long the insert that committed took.
	writing time.Duration
}

func (c *counts) skipCached() {
	c.keysRead++
	c.skipped++
	c.lookup.CacheHits++
}

func (c *counts) note(answer lookup.Answer) {
	c.lookup.add(LookupCounts{answer.CacheHits, answer.BloomNew, answer.RecentHits, answer.Probed})
}

func (c *LookupCounts) add(more LookupCounts) {
	c.CacheHits += more.CacheHits
	c.BloomNew += more.BloomNew
	c.RecentHits += more.RecentHits
	c.Probed += more.Probed
}

// tally sums up a run as it goes.
type tally struct {
	// The nanoseconds that workers spent on each stage.
	source, lookup, destination atomic.Int64

	mu        sync.Mutex
	summary   Summary
	state     Progress
	progress  func(Progress)
	duplicate string
	writes    []write
}

type write struct {
	rows int64
	took time.Duration
}

// begin starts counting the ranges of a plan.
func (t *tally) begin(plan *checkpoint.Plan) {
	t.mu.Lock()
	defer t.mu.Unlock()
	done := len(plan.Ranges) - len(plan.Pending())
	if plan.RunID != t.summary.RunID {
		t.summary.Ranges += len(plan.Ranges)
		t.summary.RangesResumed += done
		t.state.RangesResumed = done
		for _, r := range plan.Ranges {
			t.summary.RejectedEarlier += r.Rejected
		}
	}
	t.summary.RunID, t.summary.AsOf = plan.RunID, plan.AsOf
	t.state.Ranges, t.state.RangesDone = len(plan.Ranges), done
	t.report()
}

// add counts a range that has committed.
func (t *tally) add(c counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addRows(c)
	if c.inserted > 0 {
		t.writes = append(t.writes, write{c.inserted, c.writing})
	}
	if t.state.Ranges == 0 {
		t.summary.Ranges++
	}
	t.state.RangesDone++
	t.report()
}

// addStep counts a step that has committed.
func (t *tally) addStep(c counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addRows(c)
	t.report()
}

func (t *tally) addRows(c counts) {
	t.summary.Add(Summary{
		KeysRead: c.keysRead, RowsRead: c.rowsRead, Inserted: c.inserted, Tombstones: c.tombstones,
		Skipped: c.skipped, Duplicates: c.duplicates, Rejected: c.rejected, Lookup: c.lookup,
	})
	t.duplicate = cmp.Or(t.duplicate, c.duplicate)
}

func (t *tally) inserted() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.summary.Inserted
}

func (t *tally) resumed() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state.RangesResumed
}

func (t *tally) report() {
	if t.progress != nil {
		t.state.Rows, t.state.Inserted = t.summary.KeysRead, t.summary.Inserted
		t.progress(t.state)
	}
}

func (t *tally) sum(elapsed time.Duration) Summary {
	source, lookup, destination := t.source.Load(), t.lookup.Load(), t.destination.Load()
	share := func(part int64) float64 {
		return roundSeconds(elapsed.Seconds() * float64(part) / float64(max(source+lookup+destination, 1)))
	}
	summary := t.summary
	summary.Seconds = roundSeconds(elapsed.Seconds())
	summary.Stages = Stages{share(source), share(lookup), share(destination)}
	return summary
}

func roundSeconds(seconds float64) float64 { return math.Round(seconds*1000) / 1000 }

// decay returns the rows a second of the first and the last tenth of the writes,
// and whether the load was long enough, and slowed enough, to say so.
func decay(writes []write) (first, last float64, decayed bool) {
	const leastRows, leastWrites = 5000, 2
	tenth := len(writes) / 10
	speed := func(some []write) (float64, bool) {
		var sum write
		for _, w := range some {
			sum.rows, sum.took = sum.rows+w.rows, sum.took+w.took
		}
		return float64(sum.rows) / sum.took.Seconds(), len(some) >= leastWrites && sum.rows >= leastRows*int64(len(some))
	}
	first, enoughFirst := speed(writes[:tenth])
	last, enoughLast := speed(writes[len(writes)-tenth:])
	return first, last, enoughFirst && enoughLast && last < first/2
}

// warn says once what the run's user should know.
func (r *run) warn(ctx context.Context) {
	if n := r.tally.summary.Duplicates; n > 0 && (r.job.Duplicates == KeepFirst || r.tally.summary.Rejected == 0) {
		r.log.WarnContext(ctx, "the source has duplicate keys; the first row read of each is kept", "duplicates", n, "example", r.tally.duplicate)
	}
	if n := r.tally.summary.RejectedEarlier; n > 0 {
		r.log.WarnContext(ctx, "an earlier process sent rows of this run to the rejects file", "rejected", n)
	}
	if first, last, decayed := decay(r.tally.writes); decayed {
		r.log.WarnContext(ctx, "writes slowed as the table grew; try destination.indexes: rebuild, and run doctor",
			"first_tenth_rows_per_second", int64(first), "last_tenth_rows_per_second", int64(last))
	}
}
