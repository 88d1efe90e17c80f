package mode

import (
	"context"
	"sync"
	"time"

	"deltasync/internal/observe"
	"deltasync/internal/resolve"
	"deltasync/internal/stored"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// probePool lets the open ranges share one probe, for a table that each probe
// has to scan. A round goes when all of them have joined it, or when it has
// waited a few times as long as a scan takes.
type probePool struct {
	probe func(context.Context, *lookup.Keys) ([]bool, error)

	mu       sync.Mutex
	ranges   int
	round    *round
	patience time.Duration
}

type round struct {
	keys       lookup.Keys
	members    int
	full, done chan struct{}
	found      []bool
	err        error
}

// expect changes the number of open ranges. A nil pool ignores it.
func (p *probePool) expect(change int) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ranges += change
		p.sendIfFull()
	}
}

func (p *probePool) sendIfFull() {
	if p.round != nil && p.round.members >= p.ranges {
		close(p.round.full)
		p.round = nil
	}
}

func (p *probePool) ask(ctx context.Context, keys *lookup.Keys) ([]bool, error) {
	p.mu.Lock()
	if p.round == nil {
		p.round = &round{full: make(chan struct{}), done: make(chan struct{})}
	}
	r := p.round
	start, leader := r.keys.Len(), r.members == 0
	for i := range keys.Len() {
		r.keys.Add(keys.At(i))
	}
	r.members++
	p.sendIfFull()
	patience := min(max(p.patience, 20*time.Millisecond), 10*time.Second)
	p.mu.Unlock()

	if leader {
		p.lead(ctx, r, patience)
	}
	// All members share one context, so the leader ends whenever they should.
	<-r.done
	if r.err != nil {
		return nil, r.err
	}
	return r.found[start : start+keys.Len()], nil
}

func (p *probePool) lead(ctx context.Context, r *round, patience time.Duration) {
	defer close(r.done)
	select {
	case <-r.full:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	p.mu.Lock()
	if p.round == r {
		p.round = nil
	}
	p.mu.Unlock()

	started := time.Now()
	r.found, r.err = p.probe(ctx, &r.keys)
	p.mu.Lock()
	// Ranges that wait on each other's claims come alone, however long one waits.
	p.patience = time.Since(started) * time.Duration(min(r.members, 3))
	p.mu.Unlock()
}

// PoolProbes precedes the ranges. With no index on the key each probe is a scan, so
// more ranges are opened to share one.
func (c *Cache) PoolProbes(ctx context.Context) {
	j, equality := c.job, c.job.Pairs.Key.Equality()
	if j.KeyIndexed() || equality == table.Opaque {
		return
	}
	_, complete := c.Loaded()
	if !complete && c.Fresh() {
		j.Log.WarnContext(ctx, "the destination's keys are over the memory budget and have no index, so probes scan the table; index the key or raise memory")
	}
	if c.latest != nil {
		return
	}
	const mostOpen, bytesPerKey = 256, 32
	if !complete || equality != table.Bytewise || j.Source.Shape().Rows*bytesPerKey > j.LookupMemory()/2 && !j.Pairs.IntegerKey() {
		c.openRanges = int(min(max(j.RangeMemory()/(j.RangeRows()*j.RowBytes()), 2*int64(j.Settings.Workers)), mostOpen))
	}
	c.pool = &probePool{probe: func(ctx context.Context, keys *lookup.Keys) (found []bool, err error) {
		err = j.Stage(ctx, "probe", observe.Untimed, func(ctx context.Context) error {
			found, err = stored.Probe(ctx, j, keys)
			return err
		})
		return found, err
	}}
}

// OpenRanges is how many ranges may be open at once.
func (c *Cache) OpenRanges() int { return c.openRanges }

// BatchMemory is how much of a range's rows stays in memory.
func (c *Cache) BatchMemory() int64 {
	return max(c.job.RangeMemory()/int64(c.openRanges), resolve.SmallestRange)
}

// OpenRange makes a pooled probe wait for one more range, until that calls done.
func (c *Cache) OpenRange() (done func()) {
	c.pool.expect(1)
	return func() { c.pool.expect(-1) }
}

func (c *Cache) probe(ctx context.Context, keys *lookup.Keys) ([]bool, error) {
	if c.pool == nil {
		return stored.Probe(ctx, c.job, keys)
	}
	return c.pool.ask(ctx, keys)
}
