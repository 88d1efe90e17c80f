package sync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"deltasync/internal/connector"
	"deltasync/internal/state"
)

// Worker does ranges of a job's plans for a Run that has Options.Spread, perhaps
// on another machine. It is safe for as many calls at once as the job has Workers.
type Worker struct {
	job Job
	log *slog.Logger

	mu sync.Mutex
	// latest is kept for the next Share of its run, until it has been idle a while.
	latest *engagement
}

// engagement is a Worker's connections for one run and epoch.
type engagement struct {
	*session
	stored state.Run
	// changes is nil for a job that has none.
	changes *state.Changes
	// keys is the destination's table as a source, which can be read by range.
	keys connector.Source

	users int
	idle  *time.Timer
}

// NewWorker returns a Worker that has not connected yet. Close it.
func NewWorker(job Job, log *slog.Logger) *Worker { return &Worker{job: job.Split()[0], log: log} }

// ErrReported matches an error of Worker.Do that the Run will report, and that
// another try would not cure.
var ErrReported = errors.New("the run has been told")

var errReplaced = fmt.Errorf("%w: it has made a new plan", ErrLocked)

// Do does the ranges of share that are not done, one after another, with only their
// keys in memory. Any number of Workers may be given the same range: one commits.
// The error may be a *JobError, ErrLocked or ErrReported, and may show a row's key.
func (w *Worker) Do(ctx context.Context, share Share) (Summary, error) {
	r := newRun(w.job, Options{Logger: w.log})
	defer r.rejects.close()
	e, err := w.engage(ctx, r.session, share)
	if err != nil {
		return Summary{}, r.named(err)
	}
	defer w.release(e)
	r.session = e.session
	err = e.work(ctx, r, share)
	r.warn(ctx)
	summary := r.tally.sum(time.Since(r.started))
	summary.Retries, summary.LookupMisses = e.retries.Swap(0), e.references.takeMisses()
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrLocked) && e.store.NoteFailure(ctx, share.RunID, e.storable(err)) == nil {
		err = fmt.Errorf("%w (%w)", err, ErrReported)
	}
	if err != nil {
		err = r.logValues(ctx, err)
	}
	return summary, r.named(err)
}

// engage returns the engagement for share, and makes it of s if there is none.
func (w *Worker) engage(ctx context.Context, s *session, share Share) (*engagement, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e := w.latest; e == nil || e.stored.RunID != share.RunID || e.store.Epoch() != share.Epoch {
		e = &engagement{session: s}
		if err := e.takeUp(ctx, share); err != nil {
			s.close()
			return nil, err
		}
		w.retire()
		w.latest = e
	}
	w.latest.users++
	return w.latest, nil
}

func (w *Worker) release(e *engagement) {
	const longestIdle = time.Minute
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e.users--; {
	case e.users > 0:
	case e != w.latest:
		e.close()
	case e.idle != nil:
		e.idle.Reset(longestIdle)
	default:
		e.idle = time.AfterFunc(longestIdle, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.latest == e && e.users == 0 {
				w.retire()
			}
		})
	}
}

// retire leaves an engagement that is in use to its last user.
func (w *Worker) retire() {
	if e := w.latest; e != nil && e.users == 0 {
		e.close()
	}
	w.latest = nil
}

// Close frees the connections, once the calls at work have ended.
func (w *Worker) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retire()
}

// takeUp resolves the job, and reads the plan that the run has stored.
func (e *engagement) takeUp(ctx context.Context, share Share) error {
	if err := e.resolve(ctx, false); err != nil {
		return err
	}
	var stored state.Changes
	if err := e.retry(ctx, func() (err error) {
		if e.stored, err = e.storedRun(ctx, share.RunID); err == nil && e.job.hasChanges() {
			stored, err = e.store.Changes(ctx)
			e.changes = &stored
		}
		return err
	}); err != nil {
		return err
	}
	if e.stored.Basis.Fingerprint != e.fingerprint() || e.spreadObstacle() != "" {
		return &JobError{e.job.Name, []string{"the worker's job is not the one that the run planned; give both the same job file and URLs"}}
	}
	e.store.Serve(share.Epoch)
	if e.stored.Pass == state.Cursor {
		old, err := decodeCursor(stored.Data)
		if err != nil {
			return err
		}
		if !old.From.IsNull() {
			e.source = e.source.Within(connector.Span{Column: *e.cursor, Low: old.From.Value})
		}
	}
	return e.retry(ctx, func() (err error) {
		e.keys, err = e.destinationDB.Source(ctx, connector.From{Table: e.job.Destination.Table})
		return blame("destination", err)
	})
}

func (e *engagement) work(ctx context.Context, r *run, share Share) (err error) {
	if share.First < 1 || share.First > share.Last || share.Last > len(e.stored.Ranges) {
		return fmt.Errorf("run %s has no ranges %d to %d", share.RunID, share.First, share.Last)
	}
	plan := e.stored.Plan
	plan.Ranges = plan.Ranges[share.First-1 : share.Last]
	p := &pass{run: r, plan: &plan, course: course{kind: e.stored.Pass, changes: e.changes}}
	if p.runID, err = uuid.Parse(plan.RunID); err != nil || len(plan.Pending()) == 0 {
		return err
	}
	defer func() { p.knowledge.close() }()
	for _, rng := range plan.Pending() {
		// The keys load inside a range's span, so a long run's trace leaves both out together.
		if err := p.rangeStage(ctx, rng.Number, func(ctx context.Context) error {
			if p.knowledge == nil {
				if err := p.prepareShare(ctx, e.keys, share.Empty); err != nil {
					return err
				}
			}
			if err := p.syncRange(ctx, rng); !errors.Is(err, state.ErrNotPending) {
				return err
			}
			p.log.InfoContext(ctx, "another worker has done the range", "range", rng.Number)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
