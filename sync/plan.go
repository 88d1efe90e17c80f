package sync

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/live"
	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// begin loads the destination's keys, and takes up the unfinished plan or stores
// a new one.
func (p *pass) begin(ctx context.Context, restart bool) error {
	var last []state.Run
	if err := p.retry(ctx, func() (err error) {
		last, err = p.store.Runs(ctx, 1)
		return err
	}); err != nil {
		return err
	}
	p.measurePast(last)
	var unfinished *state.Run
	if len(last) > 0 && last[0].Resumable() && !restart {
		unfinished = &last[0]
	}
	if len(last) > 0 && last[0].Basis.Fingerprint != p.fingerprint() {
		p.warnOfLeftFeed(ctx)
	}
	p.nameUnpaired(ctx, last)
	p.grown = len(last) > 0 && p.grownSince(&last[0])
	if err := p.checkReusedKeys(ctx, last); err != nil {
		return err
	}
	if len(last) == 0 {
		if err := p.checkAdoptedSpellings(ctx); err != nil {
			return err
		}
	}
	if err := p.chooseFiles(ctx, restart); err != nil {
		return err
	}
	unfinished, err := p.chooseCourse(ctx, unfinished)
	if err != nil {
		return err
	}

	// The source is cut while the destination's keys load.
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.stage(groupCtx, "cache load", &p.tally.lookup, p.recall) })
	if unfinished == nil {
		group.Go(func() error { return p.cut(groupCtx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := p.settlePlan(ctx, unfinished); err != nil {
		return err
	}
	// A pass meets the same bad rows as the one before it.
	p.rejects.counted = 0
	if p.tally.summary.Resumed = p.resumed; p.changes != nil {
		p.tally.summary.Pass = p.kind
	}
	p.tellWatcher(ctx, func(w live.Watcher) { w.Planned(p.plan) })
	p.tally.begin(p.plan)
	return nil
}

func (p *pass) settlePlan(ctx context.Context, unfinished *state.Run) error {
	basis := checkpoint.Basis{Fingerprint: p.fingerprint(), TableID: p.destination.Shape().ID}
	if p.fresh() {
		basis.Rows, _ = p.loaded()
	}
	if unfinished != nil {
		obstacle, err := p.obstacle(ctx, unfinished, basis)
		if err != nil {
			return err
		}
		if obstacle == "" {
			return p.resume(ctx, unfinished)
		}
		p.log.InfoContext(ctx, "planning again instead of resuming", "why", obstacle)
		if err := p.cut(ctx); err != nil {
			return err
		}
	}
	p.plan.Basis = basis
	columns, err := p.recordColumns(p.grown)
	if err != nil {
		return err
	}
	intent := state.Intent{Pass: p.kind, Target: p.target, Columns: columns}
	return p.retry(ctx, func() error { return p.store.Start(ctx, p.plan, intent, p.changes) })
}

// obstacle says why a plan cannot be resumed, or is empty when it can.
func (p *pass) obstacle(ctx context.Context, plan *state.Run, basis checkpoint.Basis) (string, error) {
	if basis.Rows -= plan.Steps.Inserted; !p.fresh() {
		basis.Rows = math.MaxInt64
	}
	if obstacle := plan.Obstacle(basis); obstacle != "" {
		return obstacle, nil
	}
	// The count of rows cannot show a table that was emptied and filled with others.
	var witnesses lookup.Keys
	cached := p.lookup.Cached()
	for _, r := range plan.Ranges {
		if len(r.Witness) == 0 || cached(r.Witness) {
			continue
		}
		if !p.pairs.key.Valid(r.Witness) {
			return "", fmt.Errorf("state tables: range %d of run %s is damaged; run with --restart", r.Number, plan.RunID)
		}
		witnesses.Add(r.Witness)
	}
	found, err := p.probe(ctx, &witnesses)
	if slices.Contains(found, false) {
		return "the destination no longer has rows that the plan wrote", err
	}
	return "", err
}

func (p *pass) resume(ctx context.Context, plan *state.Run) (err error) {
	if p.runID, err = uuid.Parse(plan.RunID); err != nil || !plan.Whole(!p.chunk.NotNull) {
		return fmt.Errorf("state tables: run %s is damaged; run with --restart", plan.RunID)
	}
	// A job that works through a large plan in windows would otherwise never end well.
	windowed := plan.Outcome == string(Paused) && p.job.StopAfter > 0 && !p.options.CatchUp && !plan.Stale(time.Now())
	// After a fault, a run takes up the plan that it made itself.
	own := plan.RunID == p.tally.summary.RunID && !p.tally.summary.Resumed
	p.plan, p.stale, p.resumed = &plan.Plan, !own && !windowed, true
	p.target, p.steps = plan.Target, plan.Steps.Number
	p.log.InfoContext(ctx, "resuming", "ranges_left", len(plan.Pending()), "ranges", len(plan.Ranges), "as_of", plan.AsOf, "then_catching_up", p.stale)
	return p.retry(ctx, func() error { return p.store.Resume(ctx, plan.RunID) })
}

// cut makes a new plan from bounds that the source chooses.
func (p *pass) cut(ctx context.Context) (err error) {
	if p.runID, err = uuid.NewV7(); err != nil {
		return err
	}
	p.plan = &checkpoint.Plan{RunID: p.runID.String(), AsOf: time.Now().UTC().Truncate(time.Millisecond), Streamed: true}
	return p.stage(ctx, "plan", &p.tally.source, func(ctx context.Context) error {
		if p.chunk == nil || p.kind == state.Feed {
			return nil
		}
		var values []table.Value
		if err := p.retry(ctx, func() (err error) {
			if !p.oneRange {
				values, err = p.bounds(ctx)
			}
			return blame("source", err)
		}); err != nil {
			return err
		}
		// A range's keys stay in memory, so a column with few values will not do.
		const mostRows = 1 << 20
		filtered := p.job.Source.Where != "" || p.job.Destination.When != "" && !p.guest.sharing()
		keep := p.job.Chunk.Column != "" || filtered || p.kind == state.Cursor || p.job.needsRanges() || p.spreads()
		if rows := p.source.Shape().Rows / int64(len(values)+1); !keep && rows > max(mostRows, 8*p.rangeRows()) {
			p.log.InfoContext(ctx, "the indexed column has too few values to cut on, so the source is read from the front; set chunk.column", "column", p.chunk.Name)
			return nil
		}
		bounds := make([][]byte, len(values))
		for i, v := range values {
			bounds[i] = table.AppendRow(nil, table.Row{v})
		}
		p.plan.Streamed, p.plan.Ranges = false, checkpoint.Cut(bounds, !p.chunk.NotNull)
		return nil
	})
}

func (p *pass) bounds(ctx context.Context) ([]table.Value, error) {
	g := p.guest
	if !g.sharing() {
		return p.source.Bounds(ctx, *p.chunk, p.rangeRows())
	}
	return askOnce(g, g.bounds, g.within, func() ([]table.Value, error) { return g.source.Bounds(ctx, *p.chunk, p.rangeRows()) })
}

// span returns a stored range as the source takes it.
func (p *pass) span(r checkpoint.Range) (*connector.Span, error) {
	bounds := make(table.Row, 2)
	for i, stored := range [][]byte{r.Low, r.High} {
		if len(stored) > 0 && table.DecodeRow(bounds[i:i+1], stored) != nil {
			return nil, fmt.Errorf("state tables: range %d of run %s is damaged; run with --restart", r.Number, p.plan.RunID)
		}
	}
	return &connector.Span{Column: *p.chunk, Low: bounds[0], High: bounds[1], Nulls: r.Nulls}, nil
}
