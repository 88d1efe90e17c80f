package sync

import (
	"cmp"
	"context"
	"time"

	"deltasync/internal/schedule"
	"deltasync/internal/state"
)

// course is which rows a pass looks at.
type course struct {
	// kind is state.Sweep, state.Cursor or state.Feed.
	kind string
	// changes is nil for a job whose every run is a sweep.
	changes *state.Changes
	// target is where the cursor will stand after the pass.
	target []byte
	// few says that the rows are too few to load the cache for, and oneRange that
	// they need no cutting.
	few, oneRange bool
}

// chooseCourse decides between a sweep and the job's cursor or feed. It returns
// the unfinished run if that is still worth taking up.
func (p *pass) chooseCourse(ctx context.Context, unfinished *state.Run) (*state.Run, error) {
	p.kind = state.Sweep
	if p.job.hasChanges() {
		void, err := p.readChanges(ctx)
		if err == nil {
			err = p.callWitness(ctx)
		}
		if err != nil {
			return nil, err
		}
		if void {
			unfinished = nil
		}
		sweeps := p.changes.SweptAt.IsZero() || p.options.Sweep || p.job.Sweep.due(p.changes.SweptAt, time.Now()) ||
			unfinished != nil && unfinished.Pass == state.Sweep
		if p.feed != nil {
			if void, err = p.aimFeed(ctx, sweeps); void {
				unfinished = nil
			}
		} else {
			err = p.aimCursor(ctx, sweeps)
		}
		if err != nil {
			return nil, err
		}
	}
	if unfinished == nil || unfinished.Pass != p.kind || p.kind == state.Feed {
		return nil, nil //nolint:nilnil // there is nothing to take up
	}
	return unfinished, nil
}

// readChanges reports whether what was stored no longer holds, so that a sweep is owed.
func (p *pass) readChanges(ctx context.Context) (void bool, err error) {
	var stored state.Changes
	if err := p.retry(ctx, func() (err error) {
		stored, err = p.store.Changes(ctx)
		return err
	}); err != nil {
		return false, err
	}
	now := state.Changes{Origin: p.origin(), Fingerprint: p.contents(), TableID: p.destination.Shape().ID, Feed: p.feedName}
	p.changes = &now
	now.Home, stored.Home = p.destinationDB.Address(), p.destinationDB.Address()
	var why string
	switch {
	case stored.Origin == "" || p.feed != nil && len(stored.Data) == 0:
		return true, nil
	case stored.Origin != now.Origin:
		p.log.InfoContext(ctx, "sweeping", "why", "the source or the changes setting changed")
		if stored.Feed != "" && p.feed != nil {
			p.log.WarnContext(ctx, "if the job had a logical feed from another database, drop its slot and publication there, or that source keeps WAL for ever", "name", stored.Feed)
		}
		return true, nil
	case stored.Fingerprint == "":
		// The pass that owed this sweep has said why.
		now.Position = stored.Position
		return true, nil
	case stored.TableID != now.TableID:
		why = "the destination table was created again"
	case stored.Fingerprint != now.Fingerprint:
		why = "the job or its columns changed"
	default:
		if has, err := p.stillHas(ctx, stored.Witness); has || err != nil {
			now = stored
			return false, err
		}
		why = "the destination no longer has rows that it had"
	}
	p.log.InfoContext(ctx, "sweeping", "why", why)
	now.Position = stored.Position
	return true, nil
}

// warnOfLeftFeed speaks up before a job forgets a feed that it no longer has.
func (p *pass) warnOfLeftFeed(ctx context.Context) {
	if p.feed != nil {
		return
	}
	if stored, err := p.store.Changes(ctx); err == nil && stored.Feed != "" {
		p.log.WarnContext(ctx, "the job no longer has a feed; if it was logical, drop its slot and publication, or the source keeps WAL for ever", "name", stored.Feed)
	}
}

// arrive returns the job's changes as a finished pass leaves them.
func (p *pass) arrive(ctx context.Context) (changes state.Changes, err error) {
	changes = *p.changes
	if p.feed == nil {
		if changes.Position, err = cursorPosition(p.target); err != nil {
			return changes, err
		}
	}
	if p.kind == state.Sweep {
		changes.SweptAt = p.plan.AsOf
	}
	changes.Witness, err = p.renewWitness(ctx)
	return changes, err
}

// due reports whether a sweep should follow the one whose as_of was last.
func (s Sweep) due(last, now time.Time) bool {
	if s.Never {
		return false
	}
	if state.Ahead(last, now) {
		return true
	}
	if line, err := schedule.Parse(s.Cron); err == nil {
		next := line.Next(last.Local())
		return !next.IsZero() && !next.After(now)
	}
	// A nightly run that starts a moment earlier than the last is not a day early.
	every := cmp.Or(s.Every, 24*time.Hour)
	return now.Sub(last) >= every-every/100
}
