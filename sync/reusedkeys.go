package sync

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"deltasync/internal/state"
	"deltasync/internal/table"
)

// keyMark is what shows that the numbering of a source's rows may have started again.
// It is part of the stored format.
type keyMark struct {
	Highest int64  `json:"highest"`
	Storage string `json:"storage,omitempty"`
}

// numberedKey returns the part of the key that the source numbers by itself, or nil.
func (s *session) numberedKey() *table.Column {
	if s.job.Mode == Versions {
		return nil
	}
	for i := range s.pairs.key {
		from := &s.pairs.from[i]
		_, indexed := keyIndex(s.source.Shape(), []string{from.Name})
		if from.Type.Kind == table.Int && (indexed && (from.Identity || from.HasDefault) || s.cursor != nil && s.cursor.Name == from.Name) {
			return from
		}
	}
	return nil
}

// checkReusedKeys fails if the source has given stored keys to other rows since the last run.
func (p *pass) checkReusedKeys(ctx context.Context, last []state.Run) error {
	key, err := p.reusedKey(ctx, last)
	if key == nil || err != nil {
		return err
	}
	return fmt.Errorf("row %s: %w, as it has most of the source's first keys, so keys are being used again, as after RESTART IDENTITY; "+
		"add a column that tells the rows apart to destination.key, or set duplicates: first to skip such rows", p.pairs.labelKey(key), errKeyReused)
}

// reusedKey takes the source's keyMark. If the highest key has fallen, or the table was
// emptied or rewritten, it compares some rows with the stored ones, and returns the key
// of one if they are other rows.
func (s *session) reusedKey(ctx context.Context, last []state.Run) ([]byte, error) {
	column := s.numberedKey()
	if s.keyMark = nil; column == nil {
		return nil, nil
	}
	var highest table.Value
	if err := s.retry(ctx, func() (err error) {
		highest, _, err = s.source.Highest(ctx, *column)
		return blame("source", err)
	}); err != nil {
		return nil, err
	}
	var record columnRecord
	if len(last) > 0 && json.Unmarshal([]byte(last[0].Columns), &record) != nil {
		record.Keys = nil
	}
	if highest.Kind != table.Int {
		// An empty source shows nothing yet.
		s.keyMark = record.Keys
		return nil, nil
	}
	s.keyMark = &keyMark{highest.Int, s.source.Shape().Storage}
	if old := record.Keys; old == nil || old.Highest <= highest.Int && old.Storage == s.keyMark.Storage || s.job.Duplicates == KeepFirst {
		return nil, nil
	}
	const sampled = 1000
	pairs := s.pairs.existing(true)
	rows, err := s.pairWithStored(ctx, pairs, sampled, func([]byte) bool { return true })
	if err != nil {
		return nil, err
	}
	return pairs.replacedRow(rows), nil
}

// replacedRow returns the key of a row that differs from the stored one, if most do and
// no column shows that they were only updated. Such a column has kept its values far
// more often than it agrees with a neighbouring row.
func (p *pairing) replacedRow(rows []rowPair) []byte {
	differs := make([]bool, len(rows))
	for _, column := range p.telling() {
		changed, unlikeNext := 0, 0
		for i, r := range rows {
			if !sameValue(r.source[column], r.stored[column], &p.to[column]) {
				changed, differs[i] = changed+1, true
			}
			if !sameValue(r.source[column], rows[(i+1)%len(rows)].stored[column], &p.to[column]) {
				unlikeNext++
			}
		}
		if 4*changed < unlikeNext {
			return nil
		}
	}
	first := slices.Index(differs, true)
	if same := slices.DeleteFunc(differs, func(d bool) bool { return d }); first < 0 || 2*len(same) >= len(rows) {
		return nil
	}
	return rows[first].key
}
