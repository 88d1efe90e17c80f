package extract

import (
	"context"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/mapping"
	"deltasync/internal/reference"
	"deltasync/internal/table"
)

// trulyAbsent drops from absent each key that a row of the source may still have.
// A row that a lookup skips has not left the source. Nor has one whose key cannot
// be looked up today, which may have had any key that agrees in the other columns.
func (r Reader) trulyAbsent(ctx context.Context, absent []mapping.KeyPair) ([]mapping.KeyPair, error) {
	if len(absent) == 0 || !r.Job.Pairs.KeyLookedUp() && (r.Job.Pairs.References == nil || !r.Job.Pairs.References.Skips()) {
		return absent, nil
	}
	selection := connector.Selection{Columns: append(slices.Clip(r.Job.Pairs.From[:len(r.Job.Pairs.Key)]), reference.Skipped)}
	if r.Job.Pairs.KeyReverses() {
		selection.Match = &connector.Keys{Columns: r.Job.Pairs.SourceKey(), Rows: mapping.SourceKeysOf(absent)}
	}
	s := newPresence(r.Job.Pairs, absent)
	if err := r.read(ctx, "find deletes", selection, func() {}, s.add); err != nil {
		return nil, err
	}
	asked := len(absent)
	if absent = slices.DeleteFunc(absent, func(key mapping.KeyPair) bool { return s.mayHave(key.Key) }); len(absent) < asked && s.anyUnknown && r.Job.Pairs.KeyLookedUp() {
		r.Job.Log.WarnContext(ctx, "some keys get no tombstone, since rows that could not be looked up may have them", "keys", asked-len(absent))
	}
	return absent, nil
}

// presence notes which of some keys the source's rows may have.
type presence struct {
	converter *mapping.Converter
	// whole is by key, and partial by the folded columns that are not looked up.
	whole, partial map[string]bool
	// anyUnknown says that some key could not be looked up, and anyLoose that its
	// other columns could not be folded either.
	anyUnknown, anyLoose bool
	row                  table.Row
}

func newPresence(pairs *mapping.Pairing, keys []mapping.KeyPair) *presence {
	s := &presence{converter: pairs.Converter(), whole: map[string]bool{}, partial: map[string]bool{}, row: make(table.Row, len(pairs.Key))}
	for _, key := range keys {
		pairs.Key.Decode(s.row, key.Key)
		rest, _ := s.rest()
		s.whole[string(key.Key)], s.partial[rest] = false, false
	}
	return s
}

// rest folds the parts of s.row that are not looked up.
func (s *presence) rest() (folded string, known bool) {
	c := s.converter
	for i := range s.row {
		if reference.Virtual(c.Pairs.From[i]) {
			s.row[i] = table.Value{}
		}
	}
	form, known := c.Pairs.Key.Fold(nil, c.Pairs.Key.Append(nil, s.row))
	return string(form), known
}

func (s *presence) add(row table.Row) error {
	c := s.converter
	skipped := row[len(c.Pairs.Key)].Int != 0
	if c.ConvertKey(row) == nil && !skipped {
		mark(s.whole, string(c.Encoded))
		return nil
	}
	for i := range s.row {
		if s.row[i] = (table.Value{}); reference.Virtual(c.Pairs.From[i]) {
			continue
		}
		if c.Convert(row, i, i+1) != nil {
			return nil // no stored key has such a value
		}
		s.row[i] = c.Row[i]
	}
	rest, known := s.rest()
	s.anyUnknown, s.anyLoose = true, s.anyLoose || !known
	mark(s.partial, rest)
	return nil
}

func mark(seen map[string]bool, key string) {
	if _, wanted := seen[key]; wanted {
		seen[key] = true
	}
}

func (s *presence) mayHave(key []byte) bool {
	s.converter.Pairs.Key.Decode(s.row, key)
	rest, known := s.rest()
	return s.whole[string(key)] || s.partial[rest] || s.anyLoose || s.anyUnknown && !known
}
