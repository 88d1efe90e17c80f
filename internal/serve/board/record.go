package board

import (
	"cmp"
	"slices"
	"strings"
	gosync "sync"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/live"
	"deltasync/internal/redact"
	"deltasync/internal/report"
	"deltasync/internal/state"
	"deltasync/sync"
)

const (
	keptRuns     = 10
	longestError = 2000
)

// Record is what is known of one destination of a job. It is a live.Watcher.
type Record struct {
	table string

	// mutex is never held across input or output.
	mutex gosync.Mutex
	// known says that the state tables have been read, or a run has ended.
	known bool
	// failed is how the last attempt ended, and retrying says that the run at work has met a fault.
	failed, retrying bool
	asOf             time.Time
	ranges           rangeMap
	meter            meter
	stages           report.Stages
	runs             []Run
	fault            Fault
	began            time.Time
	// following says that the turn may end before the feed does, so only CaughtUp counts.
	following bool
	// lastCommit is when the plan at work last moved on.
	lastCommit time.Time
}

// NewRecord returns the record of a table of which nothing is known yet.
func NewRecord(table string) *Record { return &Record{table: table} }

// Recall takes in what the state tables say.
func (r *Record) Recall(history sync.History) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.known, r.failed = true, len(history.Runs) > 0 && history.Runs[0].Status == string(sync.Failed)
	r.reach(history.SweptAt)
	had := r.runs
	r.runs = nil
	for _, past := range slices.Backward(history.Runs) {
		run := Run{ID: past.RunID, Status: past.Status, Pass: past.Pass, EndedAt: past.EndedAt, Inserted: past.Inserted, Rejected: past.Rejected}
		if at := slices.IndexFunc(had, func(own Run) bool { return own.ID == run.ID && own.Status == run.Status }); at >= 0 {
			run.Seconds = had[at].Seconds
		}
		r.keep(run)
		if past.Status == string(sync.OK) {
			r.reach(past.AsOf)
		}
		if past.Error != "" && past.EndedAt.After(r.fault.At) {
			r.fault = newFault(past.EndedAt, past.Error)
		}
	}
	if at := slices.IndexFunc(history.Runs, func(past report.PastRun) bool { return past.Ranges+past.RangesDone > 0 }); at >= 0 {
		r.ranges.recall(history.Runs[at])
	}
}

// Fail records an error outside any run.
func (r *Record) Fail(err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.failed, r.fault = true, newFault(time.Now(), err.Error())
}

// Begin says that a run starts, or the turn of a followed feed.
func (r *Record) Begin(following bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.began, r.following = time.Now(), following
}

// End records the run that Begin announced.
func (r *Record) End(s sync.Summary) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	now := time.Now()
	r.known, r.failed, r.retrying = true, s.Status == sync.Failed, false
	r.ranges.close(s.Status == sync.OK)
	if s.Stages != (report.Stages{}) {
		r.stages = s.Stages
	}
	switch {
	case r.failed:
		r.fault = newFault(now, s.Error)
	case s.Status == sync.OK && !r.following:
		// A run that finds no file makes no plan, and so has no as_of.
		r.reach(cmp.Or(s.AsOf, r.began))
	}
	if s.RunID != "" {
		// A Summary names its pass only for a job with changes.
		s.Pass = cmp.Or(s.Pass, "sweep")
	}
	r.runs = slices.DeleteFunc(r.runs, func(run Run) bool { return run.ID == s.RunID && run.EndedAt.IsZero() })
	r.keep(Run{ID: s.RunID, Status: string(s.Status), Pass: s.Pass, EndedAt: now.UTC(), Seconds: new(s.Seconds), Inserted: s.Inserted, Rejected: s.Rejected})
}

// Planned is part of live.Watcher.
func (r *Record) Planned(plan *checkpoint.Plan) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.lastCommit = time.Now()
	r.ranges.plan(plan)
}

// Opened is part of live.Watcher.
func (r *Record) Opened(rangeNumber int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.ranges.set(rangeNumber, open)
}

// Committed is part of live.Watcher.
func (r *Record) Committed(c live.Commit) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	now := time.Now()
	from := now
	if c.Range > 0 {
		r.ranges.set(c.Range, doneMark(c.Inserted, c.Rejected))
		from = r.lastCommit
	}
	r.meter.add(from, now, rows{c.KeysRead, c.Inserted})
	r.lastCommit, r.retrying = now, false
	if all := c.Source + c.Lookup + c.Destination; all > 0 {
		share := func(part time.Duration) float64 {
			return time.Duration(float64(now.Sub(r.began)) * float64(part) / float64(all)).Round(time.Millisecond).Seconds()
		}
		r.stages = report.Stages{Source: share(max(c.Source, 0)), Lookup: share(c.Lookup), Destination: share(c.Destination)}
	}
}

// Retrying is part of live.Watcher.
func (r *Record) Retrying(fault error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.retrying = fault != nil; r.retrying {
		r.fault = newFault(time.Now(), fault.Error())
	}
}

// CaughtUp is part of live.Watcher.
func (r *Record) CaughtUp(asOf time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.reach(asOf)
	r.failed, r.retrying = false, false
}

func (r *Record) reach(asOf time.Time) {
	if state.Ahead(asOf, time.Now()) {
		return
	}
	if asOf.After(r.asOf) {
		r.asOf = asOf.UTC()
	}
}

func (r *Record) keep(run Run) {
	r.runs = append([]Run{run}, r.runs[:min(len(r.runs), keptRuns-1)]...)
}

// newFault names no row, since the page has no login.
func newFault(at time.Time, text string) Fault {
	if text = redact.Keys(text); len(text) > longestError {
		text = strings.ToValidUTF8(text[:longestError], "") + "…"
	}
	return Fault{at.UTC(), text}
}

func (r *Record) view(now time.Time, lateAt func(time.Time) time.Time) DestinationView {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	view := DestinationView{
		Table: r.table, Health: Current, AsOf: r.asOf, Ranges: r.ranges.view(), Throughput: r.meter.view(now),
		Stages: r.stages, Runs: append([]Run{}, r.runs...), LastError: r.fault,
	}
	if !r.asOf.IsZero() {
		view.Lag = new(max(now.Sub(r.asOf), 0).Round(time.Millisecond).Seconds())
	}
	switch late := lateAt(r.asOf); {
	case r.failed || r.retrying:
		view.Health = Failing
	case !r.known:
		view.Health = Unknown
	case r.asOf.IsZero():
		view.Health = Unfilled
	case !late.IsZero() && now.After(late):
		view.Health = Late
	}
	return view
}
