package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/extract"
	"deltasync/internal/feed"
	"deltasync/internal/observe"
	"deltasync/internal/pause"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/state"
	"deltasync/internal/stored"
	"deltasync/internal/table"
)

// strategy is which rows a pass looks at.
type strategy struct {
	// kind is state.Sweep, state.Cursor or state.Feed.
	kind string
	// changes is nil for a job whose every run is a sweep, and so is sentinel unless it reads files.
	changes  *state.Changes
	sentinel *stored.Sentinel
	// target is where the cursor will stand after the pass.
	target []byte
	// few says that the rows are too few to load the cache for, and oneRange that
	// they need no cutting.
	few, oneRange bool
}

// chooseStrategy decides between a sweep and the job's cursor or feed. It returns
// the unfinished run if that is still worth taking up.
func (p *pass) chooseStrategy(ctx context.Context, unfinished *state.Run) (*state.Run, error) {
	s, j := &p.strategy, p.job
	if s.kind = state.Sweep; j.Settings.HasChanges() {
		void, err := s.readChanges(ctx, j)
		if err == nil {
			s.sentinel, err = stored.NewSentinel(ctx, j, &s.changes.Sentinel)
		}
		if err != nil {
			return nil, err
		}
		sweeps := s.changes.SweptAt.IsZero() || p.run.options.Sweep || j.Settings.Sweep.Due(s.changes.SweptAt, time.Now()) ||
			!void && unfinished != nil && unfinished.Pass == state.Sweep
		bypassed := false
		if j.Feed != nil {
			bypassed, err = p.aimFeed(ctx, sweeps)
		} else {
			err = p.aimCursor(ctx, sweeps)
		}
		if void || bypassed || err != nil {
			return nil, err
		}
	} else if p.files != nil && !p.files.Idle() {
		sentinel, err := stored.NewSentinel(ctx, j, new(state.Sentinel))
		if err != nil {
			return nil, err
		}
		s.sentinel, p.files.Sentinel = sentinel, sentinel
	}
	if unfinished == nil || unfinished.Pass != s.kind || s.kind == state.Feed {
		return nil, nil
	}
	return unfinished, nil
}

// readChanges reports whether what was stored no longer holds, so that a sweep is owed.
func (s *strategy) readChanges(ctx context.Context, j *resolve.Job) (void bool, err error) {
	last, err := retry.Get(ctx, func() (state.Changes, error) { return j.Store.Changes(ctx) })
	if err != nil {
		return false, err
	}
	now := state.Changes{Origin: j.Origin(), Fingerprint: j.Contents(), TableID: j.Destination.Shape().ID, Feed: j.FeedName}
	s.changes = &now
	now.Home, last.Home = j.DestinationDB.Address(), j.DestinationDB.Address()
	var why string
	switch {
	case last.Origin == "" || j.Feed != nil && len(last.Data) == 0:
		return true, nil
	case last.Origin != now.Origin:
		j.Log.InfoContext(ctx, "sweeping", "why", "the source or the changes setting changed")
		if last.Feed != "" && j.Feed != nil {
			j.Log.WarnContext(ctx, "if the job had a logical feed from another database, drop its slot and publication there, or that source keeps WAL for ever", "name", last.Feed)
		}
		return true, nil
	case last.Fingerprint == "":
		// The pass that owed this sweep has said why.
		now.Position = last.Position
		return true, nil
	case last.TableID != now.TableID:
		why = "the destination table was created again"
	case last.Fingerprint != now.Fingerprint:
		why = "the job or its columns changed"
	default:
		if has, err := stored.StillHas(ctx, j, last.Sentinel); has || err != nil {
			now = last
			return false, err
		}
		why = "the destination no longer has rows that it had"
	}
	j.Log.InfoContext(ctx, "sweeping", "why", why)
	now.Position = last.Position
	return true, nil
}

// aimFeed reports whether rows may have changed outside the feed, so that no
// earlier plan covers them.
func (p *pass) aimFeed(ctx context.Context, sweeps bool) (bypassed bool, err error) {
	s, following := &p.strategy, !p.run.until.IsZero()
	if sweeps && following {
		return false, pause.ErrSweepDue
	}
	warnOfOtherSlots(ctx, p.job)
	if err := feed.Start(ctx, p.job, s.changes); err != nil {
		return false, err
	}
	expected := s.changes.FeedBasis == "" && s.changes.SweptAt.IsZero()
	switch why, err := feed.Review(ctx, p.job, s.changes); {
	case err != nil:
		return false, err
	case why == "":
		if !sweeps {
			s.kind, s.few = state.Feed, true
		}
		return false, nil
	case following:
		return true, pause.ErrSweepDue
	case !expected:
		p.job.Log.InfoContext(ctx, "sweeping", "why", why)
	}
	s.changes.SweptAt = time.Time{}
	return true, nil
}

// aimCursor finds out how far the cursor will get and, unless the pass sweeps,
// narrows the source to the rows that the last one left.
func (p *pass) aimCursor(ctx context.Context, sweeps bool) error {
	s := &p.strategy
	old, err := extract.DecodeCursor(s.changes.Data)
	if err != nil {
		return err
	}
	next, backwards, err := extract.AdvanceCursor(ctx, p.job, old, p.run.shared)
	if err != nil {
		return err
	}
	if backwards {
		s.changes.SweptAt = time.Time{}
	}
	if s.target, err = json.Marshal(next); sweeps || backwards || err != nil {
		return err
	}
	s.kind, p.job = state.Cursor, extract.PastCursor(p.job, old, p.run.shared)
	return observe.Stage(ctx, "count new keys", observe.Source, func(ctx context.Context) error { return s.sizeUp(ctx, p.job) })
}

// sizeUp counts the rows past the cursor, as far as that changes how they are read.
func (s *strategy) sizeUp(ctx context.Context, j *resolve.Job) error {
	// A probe by an index costs about as much as loading this many keys.
	const keysPerProbe, alwaysFew = 50, 20_000
	few, rows := max(alwaysFew, j.Destination.Shape().Rows/keysPerProbe), int64(0)
	err := retry.Do(ctx, func() error {
		rows = 0
		return j.ReadKeys(ctx, func(table.Row) error {
			if rows++; rows > few {
				return connector.ErrEnough
			}
			return nil
		})
	})
	if errors.Is(err, connector.ErrEnough) {
		return nil
	}
	s.few, s.oneRange = true, rows <= j.RangeRows()
	return err
}

// finish makes the job's changes what a finished pass leaves.
func (s *strategy) finish(ctx context.Context, j *resolve.Job, plan *checkpoint.Plan) (err error) {
	if s.changes == nil {
		return nil
	}
	next := *s.changes
	if j.Feed == nil {
		cursor, err := extract.DecodeCursor(s.target)
		if err != nil {
			return err
		}
		next.Position = state.Position{Data: s.target, Text: cursor.String()}
	}
	if s.kind == state.Sweep {
		next.SweptAt = plan.AsOf
	}
	if s.kind == state.Sweep || len(next.Sentinel.Key) == 0 || s.sentinel.Deleted() {
		if next.Sentinel, err = s.sentinel.Renew(ctx); err != nil {
			return err
		}
	}
	s.changes = &next
	return nil
}
