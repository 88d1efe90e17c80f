package sync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/state"
	"deltasync/internal/table"
)

// spreads reports whether the run keeps only the lock and the plan, and leaves
// its ranges to Workers.
func (r *run) spreads() bool { return r.options.Spread != nil && r.spreadObstacle() == "" }

// spreadRanges is syncRanges by other processes. The checkpoints say how far they
// are, and why they failed, so that neither depends on what carries the Shares.
func (p *pass) spreadRanges(ctx context.Context) error {
	pending := p.plan.Pending()
	if len(pending) == 0 {
		return nil
	}
	all, err := p.shareOut(ctx, pending)
	if err != nil {
		return err
	}
	work, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		p.watchWorkers(work, stop, pending)
	}()
	sum, err := p.options.Spread(work, all)
	stopped := context.Cause(work)
	stop(nil)
	<-watched

	ctx, cancel := withGrace(ctx)
	defer cancel()
	var now spreadProgress
	unread := p.retry(ctx, func() (err error) {
		now, err = p.progressOf(ctx, pending)
		return err
	})
	p.addSpread(sum, now)
	switch {
	case p.overMax(now):
		return errors.New(p.job.Rejects.overMax())
	case now.done == len(pending):
		return nil
	case now.failure != "":
		return errors.New(now.failure)
	}
	return cmp.Or(stopped, err, unread)
}

func (p *pass) shareOut(ctx context.Context, pending []checkpoint.Range) (Share, error) {
	some, err := p.anyRow(ctx)
	all := Share{
		Job: p.job.Name, RunID: p.plan.RunID, Epoch: p.store.Epoch(), Empty: some.Key == nil,
		First: pending[0].Number, Last: pending[len(pending)-1].Number, Step: 1,
	}
	part := p.chunkInKey()
	seeks := slices.ContainsFunc(p.destination.Shape().Indexes, func(index table.Index) bool {
		return index.Seekable && index.Columns[0] == p.pairs.to[part].Name
	})
	if !all.Empty && !seeks && (p.sortsAlike(part) || !p.keyIndexed()) {
		// Each call scans the table for its keys.
		const mostScans = 16
		all.Step = (all.Last-all.First)/mostScans + 1
		p.log.WarnContext(ctx, "workers scan the destination for their keys, since it has no index that starts with the chunk column", "column", p.pairs.to[part].Name)
	}
	return all, err
}

// spreadProgress is what has become of the ranges that were handed out.
type spreadProgress struct {
	done               int
	inserted, rejected int64
	failure            string
}

func (p *pass) progressOf(ctx context.Context, handedOut []checkpoint.Range) (now spreadProgress, err error) {
	stored, err := p.storedRun(ctx, p.plan.RunID)
	if err != nil || len(stored.Ranges) != len(p.plan.Ranges) {
		return now, cmp.Or(err, state.ErrCheckpointsLost)
	}
	for _, r := range handedOut {
		if r = stored.Ranges[r.Number-1]; r.Done {
			now.done, now.inserted, now.rejected = now.done+1, now.inserted+r.Inserted, now.rejected+r.Rejected
		}
	}
	if stored.Outcome == state.Unfinished {
		now.failure = stored.Failure
	}
	return now, nil
}

// storedRun fails unless the run is still the job's last.
func (s *session) storedRun(ctx context.Context, runID string) (state.Run, error) {
	last, err := s.store.Runs(ctx, 1)
	if err != nil || len(last) == 0 || last[0].RunID != runID {
		return state.Run{}, cmp.Or(err, errReplaced)
	}
	return last[0], nil
}

func (p *pass) overMax(now spreadProgress) bool {
	return p.job.Rejects.Max > 0 && p.rejects.counted+now.rejected > p.job.Rejects.Max
}

// firstRangeGrace lets even the shortest stop_after make progress, if a worker is there.
const firstRangeGrace = 10 * time.Second

// watchWorkers reports progress, and stops the work when the job's settings say so.
func (p *pass) watchWorkers(ctx context.Context, stop context.CancelCauseFunc, handedOut []checkpoint.Range) {
	before := len(p.plan.Ranges) - len(handedOut)
	for pause := time.Second; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		started := time.Now()
		now, err := p.progressOf(ctx, handedOut)
		// A plan of very many ranges must not keep the destination busy being read.
		pause = max(time.Second, 20*time.Since(started))
		switch {
		case errors.Is(err, ErrLocked):
			stop(err)
		case err != nil:
		case p.overMax(now), p.toldToStop(), p.timeIsUp() && (now.done > 0 || time.Since(p.started) > p.job.StopAfter+firstRangeGrace):
			stop(errPaused)
		case p.options.Progress != nil:
			p.options.Progress(Progress{
				Ranges: len(p.plan.Ranges), RangesDone: before + now.done, RangesResumed: before,
				Rows: int64(now.done) * p.source.Shape().Rows / int64(len(p.plan.Ranges)), Inserted: now.inserted,
			})
		}
	}
}

// addSpread trusts the checkpoints over the Workers, of whom one may have died
// between its commit and its answer.
func (p *pass) addSpread(sum Summary, now spreadProgress) {
	if now.inserted+now.rejected > 0 {
		sum.KeysRead += now.inserted - sum.Inserted + now.rejected - sum.Rejected
		sum.Inserted, sum.Rejected = now.inserted, now.rejected
	}
	p.tally.summary.Add(sum)
	p.tally.duplicate = "see the workers' logs"
	p.retries.Add(sum.Retries)
	for clock, seconds := range map[*atomic.Int64]float64{
		&p.tally.source: sum.Stages.Source, &p.tally.lookup: sum.Stages.Lookup, &p.tally.destination: sum.Stages.Destination,
	} {
		clock.Add(int64(seconds * float64(time.Second)))
	}
}
