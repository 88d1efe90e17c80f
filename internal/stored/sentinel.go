package stored

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"deltasync/internal/connector"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// ErrEmptied ends a pass that finds its sentinel gone. The next one reads everything.
var ErrEmptied = errors.New("the destination lost rows during the run")

// sentinelColumns are the key and, for Versions, the version columns. Where rows
// are edited, any row of a key stands for its first.
func sentinelColumns(j *resolve.Job) (columns []table.Column, version func(table.Row) int64) {
	if j.Pairs.Edits {
		return j.Pairs.Key, func(table.Row) int64 { return 1 }
	}
	if !j.Settings.Mode.KeepsVersions() {
		return j.Pairs.Key, func(table.Row) int64 { return 0 }
	}
	versionColumns := j.Pairs.VersionReader()
	return slices.Concat(j.Pairs.Key, versionColumns.Columns), func(row table.Row) int64 { return max(versionColumns.Read(row).Number, 1) }
}

// AnyRow returns a row that the destination has. Its key is nil if there is none.
func AnyRow(ctx context.Context, j *resolve.Job) (w state.Sentinel, err error) {
	columns, version := sentinelColumns(j)
	err = retry.Do(ctx, func() error {
		row, err := j.Destination.First(ctx, columns, j.Pairs.Scope)
		if row != nil {
			w = state.Sentinel{Key: j.Pairs.Key.Append(nil, row), Version: version(row)}
		}
		return connector.Blame("destination", err)
	})
	return w, err
}

// StillHas looks for a sentinel, which is most often still the first row.
func StillHas(ctx context.Context, j *resolve.Job, w state.Sentinel) (has bool, err error) {
	if len(w.Key) == 0 {
		return true, nil
	}
	first, err := AnyRow(ctx, j)
	if first.Key == nil || bytes.Equal(first.Key, w.Key) && first.Version == w.Version || err != nil {
		return first.Key != nil, err
	}
	if !j.Pairs.Key.Valid(w.Key) {
		return false, state.ErrDamagedPosition
	}
	var keys lookup.Keys
	keys.Add(w.Key)
	if w.Version == 0 {
		found, err := Probe(ctx, j, &keys)
		return err == nil && found[0], err
	}
	columns, version := sentinelColumns(j)
	err = retry.Do(ctx, func() error {
		return connector.Blame("destination", j.Destination.Fetch(ctx, columns, j.Pairs.Decode(&keys), j.Pairs.Scope, func(_ int, row table.Row) error {
			has = has || version(row) == w.Version
			return nil
		}))
	})
	return has, err
}

// Sentinel is a row that the destination must still have, once it has had any. A
// cursor, a feed or a file passes each row once, so it must notice a table that was
// emptied. It looks for its sentinel before it moves on, and never writes that row again.
//
// A nil Sentinel, as any other job has, watches nothing.
type Sentinel struct {
	job *resolve.Job
	row atomic.Pointer[state.Sentinel]
	// deleted says that the job itself has deleted the stored sentinel.
	deleted atomic.Bool
}

// NewSentinel watches the job's stored sentinel row, and finds one if it has none.
func NewSentinel(ctx context.Context, j *resolve.Job, row *state.Sentinel) (s *Sentinel, err error) {
	if len(row.Key) == 0 || j.Settings.Mode.ComparesRows() && row.Version == 0 {
		*row, err = AnyRow(ctx, j)
	}
	if s = (&Sentinel{job: j}); len(row.Key) > 0 {
		s.row.Store(row)
	}
	return s, err
}

// Is reports whether to write this version of a key would hide that the sentinel was gone.
func (s *Sentinel) Is(key []byte, version int64) bool {
	if s == nil {
		return false
	}
	row := s.row.Load()
	return row != nil && version <= row.Version && bytes.Equal(key, row.Key)
}

// Wanted reports whether the rows that commit next must be offered.
func (s *Sentinel) Wanted() bool { return s != nil && s.row.Load() == nil }

// Offer makes a row that has committed the sentinel of a table that was empty. If another
// was offered first, that may still be the later of the two, so this one is looked for.
func (s *Sentinel) Offer(ctx context.Context, key []byte, version int64) error {
	if s.job.Pairs.Edits {
		version = 1
	}
	row := state.Sentinel{Key: bytes.Clone(key), Version: version}
	if s.row.CompareAndSwap(nil, &row) {
		return nil
	}
	return s.expect(ctx, row)
}

func (s *Sentinel) expect(ctx context.Context, row state.Sentinel) error {
	has, err := StillHas(ctx, s.job, row)
	if !has && err == nil {
		return ErrEmptied
	}
	return err
}

// Forget hears of a key whose row the job has deleted.
func (s *Sentinel) Forget(key []byte) {
	if s.Is(key, 1) {
		s.row.Store(nil)
		s.deleted.Store(true)
	}
}

// Deleted reports whether the stored sentinel must be renewed.
func (s *Sentinel) Deleted() bool { return s.deleted.Load() }

// Renew returns the row that is quickest to find, once the old one has shown that
// the table was not emptied meanwhile.
func (s *Sentinel) Renew(ctx context.Context) (state.Sentinel, error) {
	next, err := AnyRow(ctx, s.job)
	if old := s.row.Load(); old != nil && err == nil {
		err = s.expect(ctx, *old)
	}
	return next, err
}

// Check fails with ErrEmptied if the table was emptied since the pass began. It renews
// a sentinel that is not stored.
func (s *Sentinel) Check(ctx context.Context) error {
	next, err := s.Renew(ctx)
	if len(next.Key) > 0 && err == nil {
		s.row.Store(&next)
	}
	return err
}
