package sync

import (
	"context"
	"slices"

	"deltasync/internal/latest"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// head is the latest version of a key. Its number is 0 when there is none.
type head struct {
	number int64
	// stored is the hash that was written, and actual that of the row by today's columns.
	stored, actual latest.Hash
	// completed is stored as it would be written today, if it lacks the exact names.
	completed latest.Hash
	deleted   bool
	// filled counts the values that are not NULL, unless a trigger may have set them.
	filled int
	// tied says that different rows have the number, as in an adopted table.
	tied bool
	// row is kept only when asked for.
	row table.Row
}

func (h *head) live() bool { return h.number > 0 && !h.deleted }

// holds reports whether a row is the key's current one. The stored hash allows for
// a destination that respells values, but misses a column that was filled in later.
func (h *head) holds(s *stamp) bool {
	return h.live() && !h.tied && (s.hash == h.actual || (s.hash == h.stored || s.hash == h.completed) && s.filled >= h.filled)
}

func filled(row table.Row) (n int) {
	for i := range row {
		if row[i].Kind != table.Null {
			n++
		}
	}
	return n
}

// fetchHeads asks the destination for the latest version of each key.
func (s *session) fetchHeads(ctx context.Context, keys *lookup.Keys, keepRows bool) (heads []head, err error) {
	if keys.Len() == 0 {
		return nil, nil
	}
	stamps, hasher := s.pairs.stampReader(), s.pairs.hasher()
	columns := slices.Concat(s.pairs.to, stamps.columns)
	err = s.retry(ctx, func() error {
		heads = make([]head, keys.Len())
		return blame("destination", s.destination.Fetch(ctx, columns, s.pairs.decode(keys), s.pairs.scope, func(key int, row table.Row) error {
			old, stored := &heads[key], stamps.read(row)
			h := head{number: max(stored.number, 1), stored: stored.hash, deleted: stored.deleted}
			if h.number < old.number {
				return nil
			}
			if !s.pairs.triggers {
				h.filled = filled(row[:len(s.pairs.to)])
			}
			h.completed = hasher.withExactNames(h.stored, row)
			if h.actual = hasher.hash(row); keepRows {
				h.row = row[:len(s.pairs.to)].Clone()
			}
			if h.number == old.number {
				h.tied = old.tied || h.actual != old.actual || h.deleted != old.deleted
				h.deleted = h.deleted && old.deleted
			}
			*old = h
			return nil
		}))
	})
	return heads, err
}

// sameKeys returns for each key the position of the first that the destination
// holds equal to it.
func (s *session) sameKeys(ctx context.Context, keys *lookup.Keys) ([]int, error) {
	first, spellings := make([]int, keys.Len()), make(map[string]int, keys.Len())
	var distinct lookup.Keys
	var positions []int
	folds, alike := make(map[string]bool), false
	for i := range first {
		key := keys.At(i)
		if earlier, met := spellings[string(key)]; met {
			first[i] = earlier
			continue
		}
		first[i], spellings[string(key)] = i, i
		if s.pairs.key.Equality() != table.Bytewise {
			folded, known := s.pairs.key.Fold(nil, key)
			alike, folds[string(folded)] = alike || !known || folds[string(folded)], true
			distinct.Add(key)
			positions = append(positions, i)
		}
	}
	if !alike {
		return first, nil
	}
	twins, err := s.twins(ctx, &distinct)
	for n, twin := range twins {
		first[positions[n]] = positions[twin]
	}
	for i := range first {
		first[i] = first[first[i]]
	}
	return first, err
}
