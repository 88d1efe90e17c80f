package sync

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/live"
	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// pass is a run's work on one plan.
type pass struct {
	*run
	*knowledge
	course
	plan  *checkpoint.Plan
	runID uuid.UUID
	// whole is the source before a cursor narrowed it.
	whole    connector.Source
	follower *follower
	files    *fileList
	// witness is a row that the destination must still have, once it has had any.
	witness atomic.Pointer[state.Witness]
	// steps counts the run's writes outside its ranges.
	steps int64
	// refusedNow holds the source keys that this pass stored to be tried again.
	refusedNow sync.Map
	// resumed says that an earlier process made the plan, and stale that a fresh
	// pass must follow this one.
	resumed, stale, completed bool
	// grown says that stored hashes may not cover all of today's columns.
	grown bool
	// unique says that an index of the source rules out duplicates.
	unique bool
	// suspects are keys that syncSuspects deals with, and how many rows each has.
	suspects       map[string]int64
	duplicateCheck duplicateCheck
	skippedKeys    *skippedKeys
	rejectedKeys   keyTally
	order          []orderColumn

	// inFlight is how many ranges may be open at once, and turns how many of them
	// may be at work in a database. The rest wait for a pooled probe.
	inFlight int
	turns    *semaphore.Weighted
	pool     *probePool
	// mostlyNew says that the key pass is not worth making.
	mostlyNew atomic.Bool
	// keysSurvive says that no more writes need checkStoredKeys.
	keysSurvive atomic.Bool
}

// work is all that a pass does between its plan and its finish.
func (p *pass) work(ctx context.Context) error {
	stages := []func(context.Context) error{p.prepare, p.follower.run, p.retryRows}
	switch {
	case p.files.idle():
		stages = nil
	case p.spreads():
		// Rows are tried again first, so that those which workers refuse now wait for the next run.
		stages = []func(context.Context) error{p.checkDuplicates, p.dropIndexes, p.prepare, p.retryRows, p.spreadRanges, p.syncSuspects}
	case p.kind != state.Feed:
		stages = []func(context.Context) error{
			p.takeSeats, p.checkDuplicates, p.dropIndexes, p.prepare, p.follower.watch,
			p.syncRanges, p.syncMoved, p.syncSuspects, p.buryMissing, p.follower.run, p.retryRows, p.recordVersionedFiles,
		}
	}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// close ends the feed's stream, and hands on what the pass knows if all of it is sure.
func (p *pass) close() {
	p.guest.leave()
	p.source = p.whole
	p.follower.close(p.completed)
	p.references.forget()
	if p.changes != nil && (p.completed || p.feed != nil) {
		p.tally.summary.Position = p.changes.Text
	}
	if !p.completed || !p.keepsWarm {
		p.knowledge.close()
		return
	}
	p.warm, p.epoch, p.used, p.ask = p.knowledge, p.store.Epoch(), true, nil
}

// syncRanges does the pending ranges, several at once.
func (p *pass) syncRanges(ctx context.Context) error {
	defer p.guest.leave()
	if p.plan.Streamed {
		return p.syncStream(ctx)
	}
	crew := p.newCrew(ctx)
	for n, r := range p.plan.Pending() {
		if err := crew.admit(); err != nil {
			return crew.wait(err)
		}
		// The first range always runs, so that even the shortest window makes progress.
		if n > 0 && p.timeIsUp() {
			return crew.wait(errPaused)
		}
		crew.start(r.Number, func(ctx context.Context) error { return p.syncRange(ctx, r) })
	}
	return crew.wait(nil)
}

func (p *pass) prepare(ctx context.Context) error {
	loaded, complete := p.loaded()
	p.mostlyNew.Store(loaded == 0 && p.fresh())
	p.order = p.writeOrder()
	p.inFlight, p.turns = p.job.Workers, semaphore.NewWeighted(int64(p.job.Workers))

	equality := p.pairs.key.Equality()
	if p.keyIndexed() || equality == table.Opaque {
		return nil
	}
	if !complete && p.fresh() {
		p.log.WarnContext(ctx, "the destination's keys are over the memory budget and have no index, so probes scan the table; index the key or raise memory")
	}
	if p.job.Mode == Versions {
		return nil
	}
	// With no index each probe is a scan, so more ranges are opened to share one.
	const mostInFlight, bytesPerKey = 256, 32
	if !complete || equality != table.Bytewise || p.source.Shape().Rows*bytesPerKey > p.lookupMemory()/2 && !p.pairs.integerKey() {
		p.inFlight = int(min(max(p.rangeMemory()/(p.rangeRows()*p.rowBytes()), 2*int64(p.job.Workers)), mostInFlight))
	}
	p.pool = &probePool{probe: p.probeInTurn}
	return nil
}

// bufferLimit is how much of a range's rows stays in memory.
func (p *pass) bufferLimit() int64 { return max(p.rangeMemory()/int64(p.inFlight), smallestRange) }

// inTurn is stage for work that needs one of the workers' connections.
func (p *pass) inTurn(ctx context.Context, name string, clock *atomic.Int64, work func(context.Context) error) error {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turns.Release(1)
	return p.stage(ctx, name, clock, work)
}

// turnFor makes a range's reads take turns. A stream is read beside the workers.
func (p *pass) turnFor(next reader) reader {
	if p.plan.Streamed {
		return next
	}
	return func(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
		if err := p.turns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer p.turns.Release(1)
		return next(ctx, selection, each)
	}
}

func (p *pass) probeInTurn(ctx context.Context, keys *lookup.Keys) (found []bool, err error) {
	err = p.inTurn(ctx, "probe", nil, func(ctx context.Context) error {
		found, err = p.probe(ctx, keys)
		return err
	})
	return found, err
}

func (p *pass) pooledProbe(ctx context.Context, keys *lookup.Keys) ([]bool, error) {
	if p.pool == nil {
		return p.probe(ctx, keys)
	}
	return p.pool.ask(ctx, keys)
}

// crew runs ranges side by side, and stops them all at the first failure.
type crew struct {
	*pass
	ctx   context.Context
	group *errgroup.Group
	room  *semaphore.Weighted
}

func (p *pass) newCrew(ctx context.Context) *crew {
	group, ctx := errgroup.WithContext(ctx)
	return &crew{pass: p, ctx: ctx, group: group, room: semaphore.NewWeighted(int64(p.inFlight))}
}

// admit waits for room for one more range.
func (c *crew) admit() error { return c.room.Acquire(c.ctx, 1) }

func (r *run) timeIsUp() bool {
	return r.toldToStop() || r.job.StopAfter > 0 && time.Since(r.started) >= r.job.StopAfter
}

func (r *run) toldToStop() bool {
	select {
	case <-r.options.Stop:
		return true
	default:
		return false
	}
}

// start runs an admitted range.
func (c *crew) start(number int, work func(context.Context) error) {
	c.tellWatcher(c.ctx, func(w live.Watcher) { w.Opened(number) })
	c.pool.expect(1)
	c.group.Go(func() error {
		err := c.rangeStage(c.ctx, number, work)
		c.pool.expect(-1)
		if err == nil {
			c.room.Release(1)
		}
		return err
	})
}

// wait lets the open ranges end. Their failure outranks why no more were started.
func (c *crew) wait(stopped error) error {
	if err := c.group.Wait(); err != nil {
		return err
	}
	return stopped
}

func (p *pass) sweeping() bool { return p.kind == state.Sweep }
