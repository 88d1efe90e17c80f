// Package cluster spreads runs over machines, with Temporal as the queue. The
// destination keeps the plan, the checkpoints and every error that could show a
// row, so a workflow's history holds only names, numbers and ids.
package cluster

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"deltasync/internal/spread"
	"deltasync/sync"
)

// The names that Temporal knows, which workers of every version must agree on.
const (
	rangesWorkflow = "deltasync-ranges"
	rangeActivity  = "deltasync-range"
	jobWorkflow    = "deltasync-job"
	jobActivity    = "deltasync-whole-job"
	readyQuery     = "deltasync-ready"
	startSignal    = "deltasync-start"
)

// input is what every workflow and activity is told.
type input struct {
	// Trace is the caller's span, as W3C headers.
	Trace map[string]string
	// HeartbeatTimeout is how long a worker may go without a heartbeat and keep its work.
	HeartbeatTimeout time.Duration `json:"Silence"`
	// Unconfirmed holds the work back until the caller shows that it is still there.
	Unconfirmed bool
}

// awaitCaller keeps a workflow from outliving a caller that was killed while no worker
// was up. The caller sends its signal only once a worker has answered its query.
func (in *input) awaitCaller(ctx workflow.Context) error {
	const patience = time.Minute
	if !in.Unconfirmed {
		return nil
	}
	if err := workflow.SetQueryHandler(ctx, readyQuery, func() (bool, error) { return true, nil }); err != nil {
		return err
	}
	if confirmed, _ := workflow.GetSignalChannel(ctx, startSignal).ReceiveWithTimeout(ctx, patience, nil); !confirmed {
		return cmp.Or(ctx.Err(), errors.New("the run that started this workflow did not confirm it"))
	}
	in.Unconfirmed = false
	return nil
}

// rangesInput is for the ranges that are left of a plan.
type rangesInput struct {
	Common input `json:"Order"`
	Share  spread.Share
	// PerHistory is how many activities one history takes before the next continues it.
	PerHistory int
	// Sum is that of the earlier histories.
	Sum sync.Summary
}

// rangesResult has the counts so far even when the work failed.
type rangesResult struct {
	Sum     sync.Summary
	Failure failure
}

// jobInput is for a job that one worker runs whole.
type jobInput struct {
	Common                                input `json:"Order"`
	Job                                   string
	Digest                                string `json:"Likeness"`
	Restart, Sweep, CatchUp, AllowDeletes bool
	// StopAt ends the job's stop_after, which counts the wait for a worker too.
	StopAt time.Time
}

// jobResult is how a job ended for one destination.
type jobResult struct {
	Summary sync.Summary
	Failure failure
}

func (in input) activityContext(ctx workflow.Context) workflow.Context {
	// Only silence ends an activity; the limit is there because Temporal needs one.
	const longest, mostAttempts = 30 * 24 * time.Hour, 10
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: longest, HeartbeatTimeout: in.HeartbeatTimeout, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 10 * time.Second, MaximumAttempts: mostAttempts},
	})
}

// mostOpen is how many activities may be queued or at work at once.
const mostOpen = 256

func spreadRanges(ctx workflow.Context, in rangesInput) (rangesResult, error) {
	if err := in.Common.awaitCaller(ctx); err != nil {
		return rangesResult{}, err
	}
	work, stop := workflow.WithCancel(in.Common.activityContext(ctx))
	defer stop()
	result, finished, left := rangesResult{Sum: in.Sum}, workflow.NewSelector(ctx), &in.Share
	for open, started := 0, 0; ; open-- {
		for ; open < mostOpen && started < in.PerHistory && left.First <= left.Last && work.Err() == nil; open, started = open+1, started+1 {
			share := *left
			share.Last = min(share.First+share.Step-1, share.Last)
			left.First = share.Last + 1
			finished.AddFuture(workflow.ExecuteActivity(work, rangeActivity, in.Common, share), func(f workflow.Future) {
				var sum sync.Summary
				if err := f.Get(ctx, &sum); err == nil {
					result.Sum.Add(sum)
				} else if work.Err() == nil {
					result.Failure = failureOf(err)
					stop()
				}
			})
		}
		if open == 0 {
			break
		}
		finished.Select(ctx)
	}
	switch {
	case result.Failure.Kind != "":
		// Temporal's own pages should show a failure as one.
		return result, temporal.NewApplicationError(result.Failure.Error(), string(result.Failure.Kind), result)
	case ctx.Err() != nil:
		return result, temporal.NewCanceledError(result)
	case left.First <= left.Last:
		in.Sum = result.Sum
		return result, workflow.NewContinueAsNewError(ctx, rangesWorkflow, in)
	}
	return result, nil
}

func runWholeJob(ctx workflow.Context, in jobInput) (results []jobResult, err error) {
	if err := in.Common.awaitCaller(ctx); err != nil {
		return nil, err
	}
	err = workflow.ExecuteActivity(in.Common.activityContext(ctx), jobActivity, in).Get(ctx, &results)
	return results, err
}
