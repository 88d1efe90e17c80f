package observe

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/job"
	"deltasync/internal/report"
)

// tally sums up a run as it goes.
type tally struct {
	// clocks hold the nanoseconds that workers spent on each stage.
	clocks [clocks]atomic.Int64

	mu        sync.Mutex
	summary   report.Summary
	state     report.Progress
	progress  func(report.Progress)
	duplicate string
	writes    []write
}

type write struct {
	rows int64
	took time.Duration
}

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

func (t *tally) commit(c report.Counts, isRange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(c)
	if isRange {
		if c.Inserted > 0 {
			t.writes = append(t.writes, write{c.Inserted, c.Writing})
		}
		if t.state.Ranges == 0 {
			t.summary.Ranges++
		}
		t.state.RangesDone++
	}
	t.report()
}

func (t *tally) add(c report.Counts) {
	t.summary.Add(report.Summary{
		KeysRead: c.KeysRead, RowsRead: c.RowsRead, Inserted: c.Inserted, Tombstones: c.Tombstones, Updated: c.Updated, Deleted: c.Deleted,
		Skipped: c.Skipped, Duplicates: c.Duplicates, Rejected: c.Rejected, Lookup: c.Lookup,
	})
	t.duplicate = cmp.Or(t.duplicate, c.Duplicate)
}

func (t *tally) resumed() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state.RangesResumed
}

func (t *tally) spent(clock Clock) time.Duration { return time.Duration(t.clocks[clock].Load()) }

func (t *tally) report() {
	t.state.Rows, t.state.Inserted = t.summary.KeysRead, t.summary.Inserted
	t.progress(t.state)
}

// Count adds rows that this process did not commit, such as those of a dry run.
func (r *Run) Count(c report.Counts) {
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	r.tally.add(c)
}

// Note changes the summary.
func (r *Run) Note(change func(*report.Summary)) {
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	change(&r.tally.summary)
}

// Summary returns the summary so far.
func (r *Run) Summary() (summary report.Summary) {
	r.Note(func(s *report.Summary) { summary = *s })
	elapsed, t := time.Since(r.started).Seconds(), &r.tally
	share := func(clock Clock) float64 {
		return report.RoundSeconds(elapsed * float64(t.spent(clock)) / float64(max(t.spent(Source)+t.spent(Lookup)+t.spent(Destination), 1)))
	}
	summary.Seconds = report.RoundSeconds(elapsed)
	summary.Stages = report.Stages{Source: share(Source), Lookup: share(Lookup), Destination: share(Destination)}
	return summary
}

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

// Warn says once what the run's user should know.
func (r *Run) Warn(ctx context.Context) {
	s := r.Summary()
	if s.Duplicates > 0 && (r.job.Duplicates == job.KeepFirst || s.Rejected == 0) {
		r.log.WarnContext(ctx, "the source has duplicate keys; the first row read of each is kept", "duplicates", s.Duplicates, "example", r.tally.duplicate)
	}
	if s.RejectedEarlier > 0 {
		r.log.WarnContext(ctx, "an earlier process sent rows of this run to the rejects file", "rejected", s.RejectedEarlier)
	}
	if first, last, decayed := decay(r.tally.writes); decayed {
		r.log.WarnContext(ctx, "writes slowed as the table grew; try destination.indexes: rebuild, and run doctor",
			"first_tenth_rows_per_second", int64(first), "last_tenth_rows_per_second", int64(last))
	}
}
