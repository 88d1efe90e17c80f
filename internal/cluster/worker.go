package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"deltasync/internal/spread"
	"deltasync/sync"
)

// hands is a worker process's jobs.
type hands struct {
	name    string
	log     *slog.Logger
	jobs    map[string]sync.Job
	workers map[string]*spread.Worker
	// leaving is closed when the process is told to stop.
	leaving <-chan struct{}
}

// Work takes ranges of these jobs, so many at once, until ctx ends. Those that are
// open then get drain to commit.
func (c *Cluster) Work(ctx context.Context, jobs []sync.Job, atOnce int, drain time.Duration) error {
	host, _ := os.Hostname() // the process id alone still tells workers apart in a log
	h := &hands{
		name: fmt.Sprintf("%d@%s", os.Getpid(), host), log: c.log, leaving: ctx.Done(),
		jobs: map[string]sync.Job{}, workers: map[string]*spread.Worker{},
	}
	for _, job := range jobs {
		h.jobs[job.Name] = job
		job.Workers = atOnce
		h.workers[job.Name] = spread.NewWorker(job, c.log)
		defer h.workers[job.Name].Close()
	}
	fatal := make(chan error, 1)
	w := worker.New(c.client, c.queue, worker.Options{
		Identity: h.name, MaxConcurrentActivityExecutionSize: atOnce, WorkerStopTimeout: drain,
		// An activity hears that it was cancelled, or handed on, in the answer to a heartbeat.
		MaxHeartbeatThrottleInterval: time.Second, DisableEagerActivities: true,
		OnFatalError: func(err error) { fatal <- err },
	})
	w.RegisterWorkflowWithOptions(spreadRanges, workflow.RegisterOptions{Name: rangesWorkflow})
	w.RegisterWorkflowWithOptions(runWholeJob, workflow.RegisterOptions{Name: jobWorkflow})
	w.RegisterActivityWithOptions(h.doRanges, activity.RegisterOptions{Name: rangeActivity})
	w.RegisterActivityWithOptions(h.doJob, activity.RegisterOptions{Name: jobActivity})
	if err := w.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	defer w.Stop()
	c.log.InfoContext(ctx, "waiting for work", "worker", h.name, "queue", c.queue, "jobs", len(jobs))
	select {
	case err := <-fatal:
		return fmt.Errorf("the worker was ended by Temporal: %w", err)
	case <-ctx.Done():
		return nil
	}
}

// attend joins the caller's trace, and beats until done.
func attend(ctx context.Context, o order) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(o.Trace)))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(min(o.Silence/4, time.Second)):
				activity.RecordHeartbeat(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(); <-stopped }
}

func (h *hands) doRanges(ctx context.Context, o order, share spread.Share) (sync.Summary, error) {
	w := h.workers[share.Job]
	if w == nil {
		return sync.Summary{}, failure{unknownJob, h.name}.forHistory()
	}
	work, done := attend(ctx, o)
	defer done()
	if attempt := activity.GetInfo(ctx).Attempt; attempt > 1 {
		h.log.InfoContext(work, "taking over a range", "job", share.Job, "range", share.First, "attempt", attempt)
	}
	summary, err := w.Do(work, share)
	switch {
	case err == nil:
		var counts sync.Summary
		counts.Add(summary)
		return counts, nil
	case ctx.Err() != nil:
		return sync.Summary{}, ctx.Err()
	}
	h.log.ErrorContext(work, "failed", "range", share.First, "error", err)
	return sync.Summary{}, failure{kindOf(err), h.name}.forHistory()
}

func (h *hands) doJob(ctx context.Context, o jobOrder) ([]jobResult, error) {
	job, known := h.jobs[o.Job]
	if !known {
		return nil, failure{unknownJob, h.name}.forHistory()
	}
	work, done := attend(ctx, o.Order)
	defer done()
	if likeness(work, job) != o.Likeness {
		h.log.ErrorContext(work, "refused a job that the run has otherwise, or whose databases it reaches otherwise", "job", job.Name)
		return nil, failure{mistake, h.name}.forHistory()
	}
	h.log.InfoContext(work, "running a whole job", "job", job.Name)
	if job.StopAfter = 0; !o.StopAt.IsZero() {
		job.StopAfter = max(time.Until(o.StopAt), 1)
	}
	var results []jobResult
	for _, result := range sync.RunAll(work, job, sync.Options{Restart: o.Restart, Sweep: o.Sweep, CatchUp: o.CatchUp, AllowDeletes: o.AllowDeletes, Stop: h.leaving, Logger: h.log}) {
		f := failure{kindOf(result.Err), h.name}
		if result.Status == sync.Failed {
			h.log.ErrorContext(work, "failed", "error", result.Err)
		}
		switch {
		case ctx.Err() != nil && !temporal.IsCanceledError(context.Cause(ctx)), result.Status == sync.Paused && h.isLeaving():
			return nil, failure{interrupted, h.name}.forHistory()
		case f.Kind == locked && activity.GetInfo(ctx).Attempt > 1:
			// The server may not have seen the end of the last worker's connection yet.
			return nil, temporal.NewApplicationError(f.Error(), string(f.Kind), f)
		}
		// A cursor's position is a row's value.
		result.Error, result.Position = "", ""
		results = append(results, jobResult{result.Summary, f})
	}
	return results, nil
}

func (h *hands) isLeaving() bool {
	select {
	case <-h.leaving:
		return true
	default:
		return false
	}
}
