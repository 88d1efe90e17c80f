package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"deltasync/internal/spread"
	"deltasync/sync"
)

// activitiesPerHistory keeps a history to a few thousand events.
const activitiesPerHistory = 1000

// Run is sync.RunAll with the work done by workers. This process holds the table
// and makes the plan. A worker that is silent this long loses its work to another.
func (c *Cluster) Run(ctx context.Context, job sync.Job, options sync.Options, silence time.Duration) []sync.Result {
	// The run will meet any error again, and report it.
	if obstacle, _ := spread.FindObstacle(ctx, job); obstacle != "" {
		c.log.WarnContext(ctx, "the job runs on one worker", "job", job.Name, "why", obstacle)
		return c.runWhole(ctx, job, jobInput{
			Common: newInput(ctx, silence), Job: job.Name, Digest: jobDigest(ctx, job), Restart: options.Restart, Sweep: options.Sweep, CatchUp: options.CatchUp,
			AllowDeletes: options.AllowDeletes,
		})
	}
	options.Spread = func(ctx context.Context, all spread.Share) (sync.Summary, error) {
		var result rangesResult
		id := fmt.Sprintf("deltasync/%s/%s/%d", job.Name, all.RunID, all.Epoch)
		err := execute(ctx, c, id, rangesWorkflow, rangesInput{Common: newInput(ctx, silence), Share: all, PerHistory: activitiesPerHistory}, &result)
		if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.Details(&result) == nil {
			err = result.Failure
		} else if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok && cancelled.Details(&result) == nil {
			err = errors.New("the workflow was cancelled in Temporal")
		}
		return result.Sum, err
	}
	return sync.RunAll(ctx, job, options)
}

func newInput(ctx context.Context, silence time.Duration) input {
	in := input{Trace: map[string]string{}, HeartbeatTimeout: silence, Unconfirmed: true}
	propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(in.Trace))
	return in
}

// execute runs a workflow. When ctx ends it cancels it, and waits a moment for what it has done.
func execute[Input, Result any](ctx context.Context, c *Cluster, id, name string, in Input, result *Result) error {
	const grace = 5 * time.Second
	run, err := c.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: c.queue}, name, in)
	if err != nil {
		return fmt.Errorf("starting a workflow on Temporal at %s: %w", c.address, err)
	}
	waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer time.AfterFunc(grace, func() { c.warnIfNoWorker(waiting) }).Stop()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, giveUp)
		if err := c.client.CancelWorkflow(waiting, id, ""); err != nil && waiting.Err() == nil {
			c.log.WarnContext(waiting, "the workflow could not be cancelled; the next run of the job ends it", "workflow", id, "error", err)
		}
	})()
	go c.confirm(waiting, id)
	err = run.Get(waiting, result)
	if err != nil && ctx.Err() == nil && !errors.As(err, new(*temporal.WorkflowExecutionError)) {
		return fmt.Errorf("lost Temporal at %s: %w", c.address, err)
	}
	return err
}

// confirm lets a workflow start once a worker has it. It tries until ctx ends, since
// whoever waits for the workflow hears of a server that is lost.
func (c *Cluster) confirm(ctx context.Context, id string) {
	for {
		_, err := c.client.QueryWorkflow(ctx, id, "", readyQuery)
		if err == nil && c.client.SignalWorkflow(ctx, id, "", startSignal, nil) == nil {
			return
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cluster) warnIfNoWorker(ctx context.Context) {
	queue, err := c.client.DescribeTaskQueue(ctx, c.queue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err == nil && len(queue.GetPollers()) == 0 {
		c.log.WarnContext(ctx, "waiting for a worker; start one with deltasync worker", "queue", c.queue)
	}
}
