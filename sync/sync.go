// Package sync fills a history table with the rows of a source that it does not
// have yet. Describe the work in a [Job] and hand it to [Run].
//
// Spans and metrics go to OpenTelemetry's global providers.
package sync

import (
	"context"

	"deltasync/internal/compare"
	"deltasync/internal/connector"
	"deltasync/internal/engine"
	"deltasync/internal/job"
	"deltasync/internal/pause"
	"deltasync/internal/report"
	"deltasync/internal/status"
)

type (
	// Options change how one run of a job goes.
	Options = engine.Options
	// Progress is how far a run has come.
	Progress = report.Progress
	// Summary is what one process did in a run.
	Summary = report.Summary
	// Outcome is how a run ended.
	Outcome = report.Outcome
	// Result is a Summary and an error, for one destination.
	Result = engine.Result
	// Runner runs one job again and again, and keeps its connections and its cache.
	Runner = engine.Runner
	// JobError lists the mistakes in a job. Nothing was written.
	JobError = job.Error

	// VerifyOptions change what Verify compares.
	VerifyOptions = report.VerifyOptions
	// Comparison is what Verify found.
	Comparison = report.Comparison
	// History is what Status found.
	History = report.History
)

// The outcomes of a run.
const (
	OK          = report.OK
	Paused      = report.Paused
	Interrupted = report.Interrupted
	Failed      = report.Failed
)

var (
	// ErrLocked says that another run holds the destination table, or took it over.
	ErrLocked = connector.ErrLocked
	// ErrSweepDue says that a Runner's Follow did nothing, because Run must come first.
	ErrSweepDue = pause.ErrSweepDue
)

// Run copies the rows that the destination lacks. The Summary is filled in
// however the run ends. A paused run is no error, and a cancelled ctx stops the
// run so that the next one resumes it. The error may be a *JobError or ErrLocked.
func Run(ctx context.Context, j Job, options Options) (Summary, error) {
	return engine.Run(ctx, j, options)
}

// RunAll is Run for a job that may have several Destinations. It reads the source
// once for all of them, and returns their results in order. One that fails leaves
// the others to go on.
func RunAll(ctx context.Context, j Job, options Options) []Result {
	return engine.RunAll(ctx, j, options)
}

// NewRunner returns a Runner that has not connected yet. Close it.
func NewRunner(j Job) *Runner { return engine.NewRunner(j) }

// Verify compares a job's source with its destination, and writes nothing.
func Verify(ctx context.Context, j Job, options VerifyOptions) (Comparison, error) {
	return compare.Verify(ctx, j, options)
}

// Status reads a job's last runs from its destination, and writes nothing.
func Status(ctx context.Context, j Job) (History, error) { return status.Read(ctx, j) }
