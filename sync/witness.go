package sync

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// A cursor or a feed passes each row once, so it must notice a destination that
// was emptied. It keeps a witness for that: one stored row, which it looks for
// before each pass and never writes a second time.

// errEmptied ends a pass that finds its witness gone. The next one sweeps.
var errEmptied = errors.New("the destination lost rows during the run")

// witnessColumns are the key and, for Versions, the columns of a stamp.
func (s *session) witnessColumns() (columns []table.Column, version func(table.Row) int64) {
	if s.job.Mode != Versions {
		return s.pairs.key, func(table.Row) int64 { return 0 }
	}
	stamps := s.pairs.stampReader()
	return slices.Concat(s.pairs.key, stamps.columns), func(row table.Row) int64 { return max(stamps.read(row).number, 1) }
}

// anyRow returns a row that the destination has. Its key is nil if there is none.
func (s *session) anyRow(ctx context.Context) (w state.Witness, err error) {
	columns, version := s.witnessColumns()
	err = s.retry(ctx, func() error {
		row, err := s.destination.First(ctx, columns, s.pairs.scope)
		if row != nil {
			w = state.Witness{Key: s.pairs.key.Append(nil, row), Version: version(row)}
		}
		return blame("destination", err)
	})
	return w, err
}

// stillHas looks for a witness, which is most often still the first row.
func (s *session) stillHas(ctx context.Context, w state.Witness) (has bool, err error) {
	if len(w.Key) == 0 {
		return true, nil
	}
	first, err := s.anyRow(ctx)
	if first.Key == nil || bytes.Equal(first.Key, w.Key) && first.Version == w.Version || err != nil {
		return first.Key != nil, err
	}
	if !s.pairs.key.Valid(w.Key) {
		return false, state.ErrDamagedPosition
	}
	var keys lookup.Keys
	keys.Add(w.Key)
	if w.Version == 0 {
		found, err := s.probe(ctx, &keys)
		return err == nil && found[0], err
	}
	columns, version := s.witnessColumns()
	err = s.retry(ctx, func() error {
		return blame("destination", s.destination.Fetch(ctx, columns, s.pairs.decode(&keys), s.pairs.scope, func(_ int, row table.Row) error {
			has = has || version(row) == w.Version
			return nil
		}))
	})
	return has, err
}

// callWitness gives a pass the job's witness, or finds one.
func (p *pass) callWitness(ctx context.Context) (err error) {
	w := &p.changes.Witness
	if len(w.Key) == 0 || p.job.Mode == Versions && w.Version == 0 {
		*w, err = p.anyRow(ctx)
	}
	if len(w.Key) > 0 {
		p.witness.Store(w)
	}
	return err
}

func (d *delivery) rowAt(position int) state.Witness {
	w := state.Witness{Key: d.batch.keys.At(position)}
	if d.job.Mode == Versions {
		w.Version = d.batch.stamps[position].number
	}
	return w
}

// spareWitness fails if the picks would write the witness again, which would hide that it was gone.
func (d *delivery) spareWitness(picks []int) error {
	if w := d.witness.Load(); w != nil && slices.ContainsFunc(picks, func(position int) bool {
		row := d.rowAt(position)
		return row.Version <= w.Version && bytes.Equal(row.Key, w.Key)
	}) {
		return errEmptied
	}
	return nil
}

// noteWitness makes a row that has committed the witness of a table that was empty.
func (d *delivery) noteWitness(picks []int) {
	if d.changes != nil && len(picks) > 0 && d.witness.Load() == nil {
		w := d.rowAt(picks[0])
		w.Key = bytes.Clone(w.Key)
		d.witness.CompareAndSwap(nil, &w)
	}
}

// renewWitness returns the witness that a finished pass leaves. A sweep takes the
// row that is quickest to find, but the old one must vouch for the sweep first.
func (p *pass) renewWitness(ctx context.Context) (state.Witness, error) {
	if p.kind != state.Sweep && len(p.changes.Witness.Key) > 0 {
		return p.changes.Witness, nil
	}
	next, err := p.anyRow(ctx)
	if old := p.witness.Load(); old != nil && err == nil {
		var has bool
		if has, err = p.stillHas(ctx, *old); !has && err == nil {
			err = errEmptied
		}
	}
	return next, err
}
