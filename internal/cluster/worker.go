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

// activities does the work of a worker process's jobs.
type activities struct {
	name    string
	log     *slog.Logger
	jobs    map[string]sync.Job
	workers map[string]*spread.Worker
	// stopping is closed when the process is told to stop.
	stopping <-chan struct{}
}

// Work takes ranges of these jobs, so many at once, until ctx ends. Those that are
// open then get drain to commit.
func (c *Cluster) Work(ctx context.Context, jobs []sync.Job, atOnce int, drain time.Duration) error {
	host, _ := os.Hostname() // the process id alone still tells workers apart in a log
	a := &activities{
		name: fmt.Sprintf("%d@%s", os.Getpid(), host), log: c.log, stopping: ctx.Done(),
		jobs: map[string]sync.Job{}, workers: map[string]*spread.Worker{},
	}
	for _, job := range jobs {
		a.jobs[job.Name] = job
		job.Workers = atOnce
		a.workers[job.Name] = spread.NewWorker(job, c.log)
		defer a.workers[job.Name].Close()
	}
	fatal := make(chan error, 1)
	w := worker.New(c.client, c.queue, worker.Options{
		Identity: a.name, MaxConcurrentActivityExecutionSize: atOnce, WorkerStopTimeout: drain,
		// An activity hears that it was cancelled, or handed on, in the answer to a heartbeat.
		MaxHeartbeatThrottleInterval: time.Second, DisableEagerActivities: true,
		OnFatalError: func(err error) { fatal <- err },
	})
	w.RegisterWorkflowWithOptions(spreadRanges, workflow.RegisterOptions{Name: rangesWorkflow})
	w.RegisterWorkflowWithOptions(runWholeJob, workflow.RegisterOptions{Name: jobWorkflow})
	w.RegisterActivityWithOptions(a.doRanges, activity.RegisterOptions{Name: rangeActivity})
	w.RegisterActivityWithOptions(a.doJob, activity.RegisterOptions{Name: jobActivity})
	if err := w.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	defer w.Stop()
	c.log.InfoContext(ctx, "waiting for work", "worker", a.name, "queue", c.queue, "jobs", len(jobs))
	select {
	case err := <-fatal:
		return fmt.Errorf("the worker was ended by Temporal: %w", err)
	case <-ctx.Done():
		return nil
	}
}

// keepAlive joins the caller's trace, and sends heartbeats until done.
func keepAlive(ctx context.Context, in input) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(in.Trace)))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(min(in.HeartbeatTimeout/4, time.Second)):
				activity.RecordHeartbeat(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(); <-stopped }
}

func (a *activities) doRanges(ctx context.Context, in input, share spread.Share) (sync.Summary, error) {
	w := a.workers[share.Job]
	if w == nil {
		return sync.Summary{}, failure{unknownJob, a.name}.forHistory()
	}
	work, done := keepAlive(ctx, in)
	defer done()
	if attempt := activity.GetInfo(ctx).Attempt; attempt > 1 {
		a.log.InfoContext(work, "taking over a range", "job", share.Job, "range", share.First, "attempt", attempt)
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
	a.log.ErrorContext(work, "failed", "range", share.First, "error", err)
	return sync.Summary{}, failure{kindOf(err), a.name}.forHistory()
}

func (a *activities) doJob(ctx context.Context, in jobInput) ([]jobResult, error) {
	job, known := a.jobs[in.Job]
	if !known {
		return nil, failure{unknownJob, a.name}.forHistory()
	}
	work, done := keepAlive(ctx, in.Common)
	defer done()
	if jobDigest(work, job) != in.Digest {
		a.log.ErrorContext(work, "refused a job that the run has otherwise, or whose databases it reaches otherwise", "job", job.Name)
		return nil, failure{mistake, a.name}.forHistory()
	}
	a.log.InfoContext(work, "running a whole job", "job", job.Name)
	if job.StopAfter = 0; !in.StopAt.IsZero() {
		job.StopAfter = max(time.Until(in.StopAt), 1)
	}
	var results []jobResult
	for _, result := range sync.RunAll(work, job, sync.Options{Restart: in.Restart, Sweep: in.Sweep, CatchUp: in.CatchUp, AllowDeletes: in.AllowDeletes, Stop: a.stopping, Logger: a.log}) {
		f := failure{kindOf(result.Err), a.name}
		if result.Status == sync.Failed {
			a.log.ErrorContext(work, "failed", "error", result.Err)
		}
		switch {
		case ctx.Err() != nil && !temporal.IsCanceledError(context.Cause(ctx)), result.Status == sync.Paused && a.isStopping():
			return nil, failure{interrupted, a.name}.forHistory()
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

func (a *activities) isStopping() bool {
	select {
	case <-a.stopping:
		return true
	default:
		return false
	}
}
