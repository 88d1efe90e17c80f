package engine

import (
	"log/slog"

	"deltasync/internal/job"
	"deltasync/internal/report"
	"deltasync/internal/spread"
)

// Options change how one run of a job goes.
type Options struct {
	// DryRun counts what would be inserted, and writes nothing.
	DryRun bool
	// Restart drops an unfinished plan, and accepts columns that were dropped
	// or narrowed since the last run.
	Restart bool
	// Sweep looks at every row, whatever the cursor or the feed says, and at every file.
	Sweep bool
	// AllowDeletes lifts the job's MaxDeletes for this run.
	AllowDeletes bool
	// CatchUp makes a fresh pass follow even a plan that StopAfter had paused, as one
	// follows every other resumed plan. Set it for a job that another depends on.
	CatchUp bool
	// Needs are the jobs that ran first, each after those that it needs. One that fills
	// a parent or a lookup's table runs again before a row of it counts as missing.
	Needs []job.Job
	// Stop pauses the run once it is closed, when the open ranges have committed.
	Stop <-chan struct{}
	// Logger gets notes and warnings; nil drops them.
	Logger *slog.Logger
	// Progress is called when the plan is known and after each range commits,
	// one call at a time.
	Progress func(report.Progress)
	// Spread, if set, has workers do the ranges of a job that allows it.
	Spread spread.Func

	// reserved says that the caller has reserved the tables.
	reserved bool
}

// Result is how a run ended for one destination.
type Result struct {
	report.Summary
	// Finished says that a plan was finished, even if the catch-up after it paused. The
	// jobs that need this one may then run.
	Finished bool
	// Err is what Run would return.
	Err error
}
