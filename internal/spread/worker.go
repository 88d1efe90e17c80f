package spread

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/job"
	"deltasync/internal/observe"
	"deltasync/internal/pause"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
)

// Worker does ranges of a job's plans for a run that spreads them, perhaps
// on another machine. It is safe for as many calls at once as the job has Workers.
type Worker struct {
	job job.Job
	log *slog.Logger

	mu sync.Mutex
	// latest is kept for the next Share of its run, until it has been idle a while.
	latest *workerRun
}

// NewWorker returns a Worker that has not connected yet. Close it.
func NewWorker(job job.Job, log *slog.Logger) *Worker { return &Worker{job: job.Split()[0], log: log} }

// ErrReported matches an error of Worker.Do that the run will report, and that
// another try would not cure.
var ErrReported = errors.New("the run has been told")

var errReplaced = fmt.Errorf("%w: it has made a new plan", connector.ErrLocked)

func (w *Worker) release(run *workerRun) {
	const longestIdle = time.Minute
	w.mu.Lock()
	defer w.mu.Unlock()
	switch run.users--; {
	case run.users > 0:
	case run != w.latest:
		run.session.Close()
	case run.idle != nil:
		run.idle.Reset(longestIdle)
	default:
		run.idle = time.AfterFunc(longestIdle, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.latest == run && run.users == 0 {
				w.retire()
			}
		})
	}
}

// retire leaves an workerRun that is in use to its last user.
func (w *Worker) retire() {
	if run := w.latest; run != nil && run.users == 0 {
		run.session.Close()
	}
	w.latest = nil
}

// Close frees the connections, once the calls at work have ended.
func (w *Worker) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retire()
}

// Do does the ranges of share that are not done, one after another, with only their
// keys in memory. Any number of Workers may be given the same range: one commits.
// The error may be a *job.Error, ErrLocked or ErrReported, and may show a row's key.
func (w *Worker) Do(ctx context.Context, share Share) (report.Summary, error) {
	s := resolve.NewSession(w.job, w.log, resolve.ToCheck)
	// A pause is the run's to make, and is no failure for a worker to report.
	ctx, observer := observe.Begin(pause.After(ctx, 0, nil), s.Settings, s.Log, false, nil)
	run, err := w.acquire(ctx, s, share)
	if err != nil {
		return report.Summary{}, s.Named(err)
	}
	defer w.release(run)
	j := run.job
	observer.Connected(j.SourceDB.Address(), j.DestinationDB.Address())
	err = run.work(ctx, share)
	observer.Warn(ctx)
	summary := observer.Summary()
	summary.LookupMisses = j.TakeLookupMisses()
	if err == nil {
		return summary, nil
	}
	if ctx.Err() == nil && !errors.Is(err, connector.ErrLocked) && j.Store.NoteFailure(ctx, share.RunID, j.Settings.Storable(err)) == nil {
		err = fmt.Errorf("%w (%w)", err, ErrReported)
	}
	return summary, s.Named(s.LogValues(ctx, err))
}

// acquire returns the workerRun for share, and makes it with s if there is none.
func (w *Worker) acquire(ctx context.Context, s *resolve.Session, share Share) (*workerRun, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if run := w.latest; run == nil || run.stored.RunID != share.RunID || run.job.Store.Epoch() != share.Epoch {
		run = &workerRun{session: s}
		if err := run.open(ctx, share); err != nil {
			s.Close()
			return nil, err
		}
		w.retire()
		w.latest = run
	}
	w.latest.users++
	return w.latest, nil
}
