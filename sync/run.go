package sync

import (
	"cmp"
	"context"
	"errors"
	"time"

	"deltasync/internal/state"
	"deltasync/internal/telemetry/spantree"
)

// Run copies the rows that the destination lacks. The Summary is filled in
// however the run ends. A paused run is no error, and a cancelled ctx stops the
// run so that the next one resumes it. The error may be a *JobError or ErrLocked.
func Run(ctx context.Context, job Job, options Options) (Summary, error) {
	r := newRun(job, options)
	defer r.close()
	return r.execute(ctx)
}

// run is one process's work on a job.
type run struct {
	*session
	options Options
	started time.Time
	tally   tally
	spans   *spantree.Recorder
	rejects rejectsFile

	// follow is how long to follow a feed, or 0 to read it to its present end.
	follow time.Duration
	// warm is what the last pass knew, for a run that keepsWarm.
	keepsWarm bool
	warm      *knowledge

	guest *guest
}

func (r *run) close() {
	r.warm.close()
	r.session.close()
}

func newRun(job Job, options Options) *run {
	r := &run{session: newSession(job, options.Logger), options: options, started: time.Now()}
	r.rejects.Rejects, r.stop = job.Rejects, options.Stop
	r.tally.progress, r.tally.state.Destination = r.measureProgress(options.Progress), job.position
	r.spans, r.job.rejectsRows = r.newRecorder(), true
	r.tally.summary = Summary{Job: r.job.Name, Destination: r.job.Destination.Table, DryRun: options.DryRun}
	return r
}

// errPaused ends a run whose stop_after has passed.
var errPaused = errors.New("paused")

// steps is the whole of a run.
func (r *run) steps(ctx context.Context) error {
	err := r.stage(ctx, "resolve", nil, func(ctx context.Context) error { return r.resolve(ctx, !r.options.Restart) })
	if errors.Is(err, errNoFiles) {
		return r.goWithoutFiles(ctx)
	}
	if err != nil {
		return err
	}
	if r.options.DryRun {
		return r.rehearse(ctx)
	}
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := r.join(ctx); err != nil {
		return err
	}

	return r.restoreIndexes(ctx, r.passes(ctx))
}

// passes makes one pass, and more when that one was stale or its feed broke off.
func (r *run) passes(ctx context.Context) (err error) {
	const mostBreaks = 3
	for restart, again, breaks := r.options.Restart, true, 0; again && err == nil; {
		// Only a broken stream, or a destination that lost commits, comes up this
		// far as transient. Both need the keys loaded again.
		err = r.retry(ctx, func() error {
			p := &pass{run: r, whole: r.source}
			defer p.close()
			if err := p.begin(ctx, restart); err != nil {
				return err
			}
			restart, again = false, p.stale
			err := p.finish(ctx, p.work(ctx))
			if brokeOff(err) && breaks < mostBreaks {
				breaks, again = breaks+1, r.follow == 0
				return p.mendFeed(ctx, err)
			}
			return err
		})
	}
	return err
}

// execute wraps the steps in a span, and sums them up.
func (r *run) execute(ctx context.Context) (Summary, error) {
	defer r.rejects.close()
	ctx, ended := r.observe(ctx)
	err := r.steps(context.WithValue(ctx, windowKey{}, r.timeIsUp))
	r.warn(ctx)
	r.warnOfStuckSequences(ctx)

	summary := r.tally.sum(time.Since(r.started))
	summary.Status, summary.Retries = outcomeOf(ctx, err), r.retries.Load()
	if !summary.DryRun {
		summary.Add(Summary{LookupMisses: r.references.takeMisses()})
	}
	if summary.Rejected+summary.RejectedEarlier > 0 && !summary.DryRun {
		summary.RejectsFile = r.job.Rejects.File
	}
	switch summary.Status {
	case Paused:
		if errors.Is(err, errPaused) {
			err = nil
		}
	case Interrupted:
		err = r.named(ctx.Err())
	case Failed:
		err = r.named(r.withGrants(ctx, r.logValues(ctx, err)))
		summary.Error = err.Error()
	}
	ended(&summary, err)
	return summary, err
}

func outcomeOf(ctx context.Context, err error) Outcome {
	switch {
	case err == nil:
		return OK
	case ctx.Err() != nil:
		return Interrupted
	case errors.Is(err, errPaused), errors.Is(err, ErrSweepDue):
		return Paused
	}
	return Failed
}

// finish records how a pass ended, and returns why it stopped short, if it did.
func (p *pass) finish(ctx context.Context, stopped error) error {
	if stopped == nil {
		return p.complete(ctx)
	}
	outcome, failure := outcomeOf(ctx, stopped), ""
	if outcome == Failed {
		failure = p.storable(stopped)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	// The plan is resumable whether or not this note reaches it.
	_ = p.store.Suspend(ctx, p.plan.RunID, string(outcome), failure)
	return stopped
}

// complete marks the run done, and moves its cursor or feed.
func (p *pass) complete(ctx context.Context) error {
	if p.changes != nil {
		arrived, err := p.arrive(ctx)
		if err != nil {
			return err
		}
		p.changes = &arrived
	}
	// One fault is not for this retry: lost checkpoints need a new pass.
	var lost error
	err := p.retry(ctx, func() error {
		err := p.store.Finish(ctx, p.plan.RunID, len(p.plan.Ranges), p.steps, p.changes)
		if errors.Is(err, state.ErrCheckpointsLost) {
			lost, err = err, nil
		}
		return err
	})
	p.completed = lost == nil && err == nil
	return cmp.Or(lost, err)
}
