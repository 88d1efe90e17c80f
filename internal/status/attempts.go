package status

import (
	"context"
	"slices"
	"time"

	"deltasync/internal/attempt"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
	"deltasync/internal/state"
)

// Options choose among a job's runs and attempts.
type Options struct {
	// Since keeps all from that time on, in place of the last few. Failed keeps all failures.
	Since  time.Time
	Failed bool
	// FindKilled tries the table's lock if the last attempt has not ended.
	FindKilled bool
	// Slices also lists the attempts of run --where.
	Slices bool
}

// Selects reports whether the options leave some attempts out.
func (o Options) Selects() bool { return o.Failed || !o.Since.IsZero() }

// readAttempts follows readRuns.
func readAttempts(ctx context.Context, h *report.History, j *resolve.Job, o Options) error {
	last, err := attempt.Last(ctx, j, o.FindKilled)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(last, func(a report.Attempt) bool { return a.Status != report.LockedOut }); at >= 0 {
		addPlan(&last[at], h.Runs)
		h.LastAttempt = new(last[at])
	}
	if at := slices.IndexFunc(last, report.Attempt.Failed); at >= 0 {
		h.LastFailure = new(last[at])
	}
	if at := slices.IndexFunc(last, func(a report.Attempt) bool { return a.Status == report.OK }); at >= 0 {
		h.LastSuccess = new(last[at])
	}
	h.Rejects = standingRejects(last, j.Settings.Source.Delivers())
	h.Runs = slices.DeleteFunc(h.Runs, func(run report.PastRun) bool {
		return o.Failed && run.Status != string(report.Failed) || run.AsOf.Before(o.Since) && run.EndedAt.Before(o.Since)
	})
	if h.Attempts, err = o.choose(ctx, j, last); err == nil && o.Slices {
		err = addSlices(ctx, h, j.Slices(), o)
	}
	if !o.Selects() {
		h.Attempts = h.Attempts[:min(len(h.Attempts), attempt.Recent)]
	}
	return err
}

// choose takes what attempt.Last gave.
func (o Options) choose(ctx context.Context, j *resolve.Job, last []report.Attempt) ([]report.Attempt, error) {
	if !o.Selects() {
		return last, nil
	}
	return attempt.Since(ctx, j, last, o.Since, o.Failed)
}

// addSlices only lists them, since they do not say how the job is doing.
func addSlices(ctx context.Context, h *report.History, j *resolve.Job, o Options) error {
	last, err := attempt.Last(ctx, j, o.FindKilled)
	if err != nil || len(last) == 0 {
		return err
	}
	chosen, err := o.choose(ctx, j, last)
	for _, a := range chosen {
		a.Pass = state.Slice
		h.Attempts = append(h.Attempts, a)
	}
	slices.SortStableFunc(h.Attempts, func(a, b report.Attempt) int { return b.StartedAt.Compare(a.StartedAt) })
	return err
}

// addPlan gives an attempt that has not recorded its end what its checkpoints show.
func addPlan(a *report.Attempt, runs []report.PastRun) {
	if !a.EndedAt.IsZero() || len(runs) == 0 || runs[0].Status != state.Unfinished {
		return
	}
	plan := runs[0]
	a.RunID, a.Pass, a.AsOf, a.Ranges, a.RangesDone = plan.RunID, plan.Pass, plan.AsOf, plan.Ranges, plan.RangesDone
	// The rows of a resumed plan are not all this attempt's.
	if !plan.AsOf.Before(a.StartedAt.Truncate(time.Millisecond)) {
		a.Inserted, a.Rejected = plan.Inserted, plan.Rejected
	}
}

// standingRejects goes back to the last attempt that succeeded, which has tried all
// refused rows again. A job that takes each file once must also have had a file.
func standingRejects(attempts []report.Attempt, delivers bool) *report.Rejects {
	for _, a := range attempts {
		if a.Rejected > 0 && !a.EndedAt.IsZero() {
			return &report.Rejects{At: a.EndedAt, Rows: a.Rejected, Reasons: a.RejectReasons, File: a.RejectsFile, Table: a.RejectsTable}
		}
		if a.Status == report.OK && (!delivers || a.Inserted+a.Updated+a.Deleted > 0) {
			break
		}
	}
	return nil
}
