package sync

import (
	"context"
	"sync"

	"deltasync/internal/state"
)

// handover lets rows that were read from the source mix with a feed's versions.
//
// A row that is read may be newer than the feed's position, and storing it would
// make the feed's older changes look like new ones. So after each read the feed
// catches up, and every key that it touched since before the read is left to it.
// The other rows are the same at the feed's position as when they were read.
type handover struct {
	// writing is shared by the writes of read rows, and held alone by the feed's.
	writing sync.RWMutex
	// touched is nil until the first watch.
	touched map[string]bool
	// emptied says that the source was truncated, so all its rows come by the feed.
	emptied bool
}

func (f *follower) handsOver() bool {
	return f != nil && f.job.Mode == Versions && f.job.Changes.Feed.carriesRows()
}

// watch precedes reads of the source. It brings the feed to its end, and sees to
// it that no read is older than that.
func (f *follower) watch(ctx context.Context) error {
	if f == nil {
		return nil
	}
	if f.kind == state.Sweep && f.met == nil {
		f.met = make(map[string]bool)
		if f.latest != nil {
			// A key that the feed gives now may since have left in a way that it does not carry.
			defer f.latest.Unsee()
		}
	}
	return f.retry(ctx, func() error {
		if err := f.catchUp(ctx, true); err != nil || !f.handsOver() {
			return err
		}
		if err := f.stream.use(ctx, f.stream.Settle); err != nil {
			f.close(false)
			return blame("source", err)
		}
		f.touched, f.emptied = make(map[string]bool), false
		return nil
	})
}

func (f *follower) exclusively(p *parcel, write func() error) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	for _, key := range p.touched {
		f.touched[key] = true
	}
	f.emptied = f.emptied || p.truncates
	return write()
}

// deliverRead is deliver for rows that were read from the source's table.
func (p *pass) deliverRead(ctx context.Context, to destiny, b *batch) error {
	f := p.follower
	if !f.handsOver() || b.keys.Len()+len(b.refusals) == 0 {
		return p.deliver(ctx, to, b)
	}
	if err := f.catchUp(ctx, false); err != nil {
		return err
	}
	f.writing.RLock()
	defer f.writing.RUnlock()
	d := p.newDelivery(to, b)
	d.leaveOut(func(position int) bool {
		leave := f.emptied || f.touched[string(b.keys.At(position))]
		if leave && b.stamps[position].role == current {
			b.counts.skipped++
		}
		return leave
	})
	return d.write(ctx)
}
