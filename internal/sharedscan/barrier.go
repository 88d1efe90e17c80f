package sharedscan

import (
	"context"
	"slices"
	"sync"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// barrier holds the runs that have one part of the source to read. A round of reads
// starts when each has asked for one or has left: first their keys, then the rows
// that any of them lacks.
type barrier struct {
	mu        sync.Mutex
	consumers int
	waiting   []*request
}

// place is one consumer at one barrier.
type place struct {
	barrier  *barrier
	consumer *Consumer
	left     bool
}

// request is a read that waits for its round.
type request struct {
	ctx       context.Context
	selection connector.Selection
	each      func(table.Row) error
	consumer  *Consumer
	// lead gets the round that this request's run must read for all.
	lead chan []*request
	done chan error
}

func (b *barrier) add(c *Consumer) *place {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.consumers++
	return &place{barrier: b, consumer: c}
}

// leave may be called twice.
func (p *place) leave() {
	b := p.barrier
	b.mu.Lock()
	defer b.mu.Unlock()
	if !p.left {
		p.left = true
		b.consumers--
		b.startIfFull()
	}
}

func (b *barrier) wait(r *request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, r)
	b.startIfFull()
}

func (b *barrier) startIfFull() {
	if len(b.waiting) > 0 && len(b.waiting) == b.consumers {
		b.waiting[0].lead <- b.waiting
		b.waiting = nil
	}
}

func (b *barrier) withdraw(r *request) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.waiting)
	b.waiting = slices.DeleteFunc(b.waiting, func(other *request) bool { return other == r })
	return len(b.waiting) < before
}

// reader returns a read that is made together with the others at the barrier. shared
// is own without the destination's when.
func (p *place) reader(own, shared connector.Reader) connector.Reader {
	c := p.consumer
	return func(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
		if c.alone.Load() {
			p.leave()
			return own(ctx, selection, each)
		}
		r := &request{ctx, selection, each, c, make(chan []*request, 1), make(chan error, 1)}
		p.barrier.wait(r)
		for cancelled, late := ctx.Done(), time.After(c.scan.patience); ; {
			select {
			case err := <-r.done:
				return err
			case round := <-r.lead:
				if len(round) == 1 {
					return own(ctx, selection, each)
				}
				for _, m := range mergeReads(round) {
					m.read(c.scan.ctx, shared)
				}
			case <-late:
				if p.barrier.withdraw(r) {
					c.goAlone(ctx)
					p.leave()
					return own(ctx, selection, each)
				}
			case <-cancelled:
				// Once its round has started, each may be running.
				if cancelled = nil; p.barrier.withdraw(r) {
					return ctx.Err()
				}
			}
		}
	}
}
