package sync

import (
	"context"
	"fmt"

	"deltasync/internal/spill"
)

// DeleteLimit is how many keys one sweep, or one TRUNCATE in a feed, may find gone
// from the source. Set one field at most; with none, no key may be gone.
type DeleteLimit struct {
	Keys int64
	// Percent is of the keys that are live in the destination.
	Percent float64
}

func (l *DeleteLimit) check(m *mistakes) {
	if l != nil && (l.Keys < 0 || !(l.Percent >= 0 && l.Percent <= 100) || l.Keys > 0 && l.Percent > 0) {
		m.add("max_deletes: give either a count of keys, or a percentage up to 100")
	}
}

// most returns how many of these live keys may be deleted.
func (l *DeleteLimit) most(live int64) int64 {
	const smallTable = 100
	switch {
	case l != nil:
		return max(l.Keys, int64(l.Percent*float64(live)/100))
	case live <= smallTable:
		return live
	}
	return live / 2
}

func (r *run) mayDelete(keys, live int64) bool {
	return r.options.AllowDeletes || keys <= r.job.MaxDeletes.most(live)
}

func (r *run) tooManyDeletes(cause string, keys, live int64) error {
	return fmt.Errorf("%s %d of the destination's %d live keys, and max_deletes allows %d, so no tombstone was written; "+
		"if those keys are meant to be gone, run once with --allow-deletes or raise max_deletes", cause, keys, live, r.job.MaxDeletes.most(live))
}

// checkMissing fails if too many of a sweep's candidates are due a tombstone. The
// source is asked for them only when they are enough for that.
func (p *pass) checkMissing(ctx context.Context, candidates *spill.File, live int64) error {
	var listed, gone int64
	if err := p.inBatches(candidates, func(questions []question) error {
		listed += int64(len(questions))
		return nil
	}); err != nil || p.mayDelete(listed, live) {
		return err
	}
	if err := p.inBatches(candidates, func(questions []question) error {
		b, err := p.revisit(ctx, questions)
		if err != nil {
			return err
		}
		defer b.close()
		for _, s := range b.stamps {
			if s.deleted {
				gone++
			}
		}
		return nil
	}); err != nil || p.mayDelete(gone, live) {
		return err
	}
	return p.tooManyDeletes("the source lacks", gone, live)
}
