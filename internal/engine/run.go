// Package engine runs a job. A producer (package extract or feed) makes batches, a
// mode compares each with the destination, and the writer commits the difference
// together with its checkpoint. Start reading at steps.
package engine

import (
	"context"
	"errors"
	"math"
	"time"

	"deltasync/internal/attempt"
	"deltasync/internal/compare"
	"deltasync/internal/connector"
	"deltasync/internal/indexes"
	"deltasync/internal/job"
	"deltasync/internal/mode"
	"deltasync/internal/observe"
	"deltasync/internal/pause"
	"deltasync/internal/rejects"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/sharedscan"
	"deltasync/internal/state"
)

// run is one process's work on a job with one destination.
type run struct {
	session *resolve.Session
	options Options
	// job is replaced whenever the job is resolved again.
	job     *resolve.Job
	rejects *rejects.File
	// rejectsTable is nil unless the job has one.
	rejectsTable *rejects.Table
	record       *attempt.Record
	// shared is nil unless the job's destinations read the source together.
	shared *sharedscan.Consumer
	// statements is nil unless there is a before, an after or a procedure to run, and awaitsAfter
	// names the plan that is done but for those.
	statements  *statements
	awaitsAfter string
	needs       []*need
	// resumedID names the plan that a pass has resumed, once that pass has ended.
	resumedID string
	// finished says that some pass has completed its plan.
	finished bool
	// unlock is nil until the run holds its table.
	unlock func()
	// until is when a turn at a feed ends, and zero to read the feed to its present end.
	until time.Time
	// cache is what the last pass knew, for a run that keepsCache.
	keepsCache bool
	cache      *mode.Cache
	// fileCounts are those of the last pass, and delivered names the files that are
	// applied, for a job that takes them one at a time.
	fileCounts fileCounts
	delivered  []string
	// reread says that a file is read even if a pass has finished it.
	reread bool
}

func newRun(settings job.Job, options Options) *run {
	purpose := resolve.ToWrite
	if options.DryRun {
		purpose = resolve.ToCheck
	}
	options.Sweep = options.Sweep || settings.IsSlice()
	var invalid job.Mistakes
	if settings.MaxDeletes.Check(&invalid); options.AllowDeletes && len(invalid) == 0 {
		settings.MaxDeletes = &job.DeleteLimit{Keys: math.MaxInt64}
	}
	return &run{session: resolve.NewSession(settings, options.Logger, purpose), options: options, rejects: rejects.New(settings.Rejects)}
}

func (r *run) close() {
	r.cache.Close()
	r.session.Close()
}

// withStatements puts the job's before and after around the attempts.
func (r *run) withStatements(ctx context.Context) error {
	if r.statements == nil {
		return r.attempts(ctx)
	}
	return r.statements.around(ctx, r, r.attempts)
}

// steps is the whole of a run.
func (r *run) steps(ctx context.Context) error {
	err := r.resolve(ctx)
	if r.job.SourceDB != nil && r.job.DestinationDB != nil {
		observe.From(ctx).Connected(r.job.SourceDB.Address(), r.job.DestinationDB.Address())
	}
	if err == nil && (r.options.DryRun || !r.job.TableExists()) {
		// Any other run finds this mistake when it opens the table, before it has made anything.
		err = rejects.CheckTable(ctx, r.job)
	}
	switch {
	case errors.Is(err, resolve.ErrNoFiles):
		return r.goWithoutFiles(ctx)
	case r.options.DryRun && r.job.Settings.Source.Procedure != "":
		return r.dryRunProcedure(ctx, err)
	case err != nil:
		return err
	case r.options.DryRun:
		if r.job.Settings.HasStatements() {
			r.job.Log.InfoContext(ctx, "a dry run leaves out before and after, and counts the tables as they are")
		}
		if err := r.checkClashes(ctx); err != nil {
			return err
		}
		return compare.DryRun(ctx, r.job, r.options.Restart)
	}
	if err := r.lock(ctx); err != nil {
		return err
	}
	if err := r.prepareTable(ctx); err != nil {
		return err
	}
	if err := r.job.ExecuteProcedure(ctx); err != nil {
		return err
	}
	if err := r.shared.Join(ctx, r.job); err != nil {
		return err
	}
	work := r.passes
	if r.job.Settings.Source.Delivers() {
		work = r.deliver
	}
	err = work(ctx)
	return indexes.Restore(ctx, r.job, err)
}

// resolve executes a procedure early if nothing else can tell its columns.
func (r *run) resolve(ctx context.Context) error {
	describe := func(ctx context.Context) (err error) {
		r.job, err = r.session.Resolve(ctx, !r.options.Restart)
		return err
	}
	err := observe.Stage(ctx, "resolve", observe.Untimed, describe)
	if !errors.Is(err, resolve.ErrUndescribed) || r.options.DryRun {
		return err
	}
	if err := r.job.ExecuteProcedure(ctx); err != nil {
		return err
	}
	return observe.Stage(ctx, "resolve", observe.Untimed, describe)
}

// dryRunProcedure has no rows to count. resolved is how the job's check ended.
func (r *run) dryRunProcedure(ctx context.Context, resolved error) error {
	switch {
	case resolved == nil:
		compare.NoteColumns(ctx, r.job)
		r.job.Log.WarnContext(ctx, "a dry run does not execute source.procedure, so it counts no rows")
		return r.checkClashes(ctx)
	case errors.Is(resolved, resolve.ErrUndescribed):
		r.job.Log.WarnContext(ctx, "a dry run does not execute source.procedure, so it counts no rows, and the server cannot tell its columns")
	default:
		return resolved
	}
	return nil
}

// attempts starts the steps over, as the next run would, when a table was replaced
// or altered under them.
func (r *run) attempts(ctx context.Context) error {
	const most = 3
	for n := 1; ; n++ {
		err := r.steps(ctx)
		if !errors.Is(err, connector.ErrChanged) || n == most {
			return err
		}
		r.session.Log.InfoContext(ctx, "a table was replaced or altered, so the run starts over")
		r.shared.Leave()
		r.cache.Close()
		r.release()
		r.session.Reset()
		// Restart accepted the columns as they were, and not what has changed since.
		r.cache, r.options.Restart = nil, false
	}
}

// passes makes one pass, and more when that one had an old plan or broke off.
func (r *run) passes(ctx context.Context) (err error) {
	const mostBreaks = 3
	for restart, again, breaks := r.options.Restart, true, 0; again && err == nil; {
		// Only a broken stream, or a destination that lost commits, comes up this
		// far as transient. Both need the keys loaded again.
		err = retry.Do(ctx, func() error {
			r.awaitLookups(r.job)
			p := &pass{run: r, job: r.job}
			defer p.close(ctx)
			if err := p.begin(ctx, restart); err != nil {
				return err
			}
			restart, again = false, p.stale
			err := p.copy(ctx)
			if r.finished = r.finished || p.completed; p.resumed {
				r.resumedID = p.plan.RunID
			}
			if brokeOff(err) && breaks < mostBreaks {
				breaks, again = breaks+1, r.until.IsZero()
				return p.recover(ctx, err)
			}
			return err
		})
	}
	return err
}

// execute wraps the steps in a span, and sums them up.
func (r *run) execute(ctx context.Context) (report.Summary, error) {
	defer r.rejects.Close()
	defer r.shared.Leave()
	// An attempt with no end and no lock would be taken for killed.
	defer r.release()
	s := r.session
	ctx, observer := observe.Begin(ctx, s.Settings, s.Log, r.options.DryRun, r.options.Progress)
	r.record = &attempt.Record{Session: s, StartedAt: observer.Started()}
	ctx, ended := observer.Trace(ctx, !r.until.IsZero())
	err := r.withStatements(pause.After(ctx, s.Settings.StopAfter, r.options.Stop))
	observer.Warn(ctx)

	summary := observer.Summary()
	if summary.Status = outcomeOf(ctx, err); !summary.DryRun {
		summary.Add(report.Summary{LookupMisses: r.job.TakeLookupMisses()})
		if summary.Rejected+summary.RejectedEarlier > 0 {
			summary.RejectsFile, summary.RejectsTable = s.Settings.Rejects.File, s.Settings.Rejects.Table
		}
		if summary.Inserted > 0 {
			r.warnOfStuckSequences(ctx)
		}
		if summary.Rejected > 0 || summary.Status == report.Failed {
			r.warnOfOutgrownColumns(ctx, false)
		}
	}
	if s.Settings.IsSlice() {
		summary.Pass, summary.Position = state.Slice, ""
	}
	switch summary.Status {
	case report.Paused:
		if errors.Is(err, pause.Err) {
			err = nil
		}
	case report.Interrupted:
		err = s.Named(ctx.Err())
	case report.Failed:
		if summary.DryRun || !summary.WroteRows() {
			err = s.AsMistake(err)
		}
		err = s.Named(r.job.WithGrants(ctx, s.LogValues(ctx, err)))
		summary.Error = err.Error()
	}
	if r.record.Progress = observer.Progress(); !summary.DryRun {
		r.record.End(ctx, r.job, summary, err)
	}
	ended(&summary, err)
	return summary, err
}

func outcomeOf(ctx context.Context, err error) report.Outcome {
	switch {
	case err == nil:
		return report.OK
	case ctx.Err() != nil:
		return report.Interrupted
	case errors.Is(err, pause.Err), errors.Is(err, pause.ErrSweepDue):
		return report.Paused
	}
	return report.Failed
}
