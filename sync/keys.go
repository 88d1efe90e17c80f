package sync

import (
	"context"

	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// decodedKeys shows encoded keys to a connector as rows.
type decodedKeys struct {
	*lookup.Keys
	key table.Key
	row table.Row
}

func (d decodedKeys) At(i int) (table.Row, error) {
	d.key.Decode(d.row, d.Keys.At(i))
	return d.row, nil
}

func (p *pairing) decode(keys *lookup.Keys) connector.Keys {
	return connector.Keys{Columns: p.key, Rows: decodedKeys{keys, p.key, make(table.Row, len(p.key))}}
}

// labelKey shows an encoded key.
func (p *pairing) labelKey(key []byte) string {
	row := make(table.Row, len(p.key))
	p.key.Decode(row, key)
	return p.label(row)
}

// probe asks the destination which of keys it has.
func (s *session) probe(ctx context.Context, keys *lookup.Keys) (found []bool, err error) {
	if keys.Len() == 0 {
		return nil, nil
	}
	err = s.retry(ctx, func() error {
		found, err = s.pairs.probeSpellings(keys, func(spelt connector.Keys) ([]bool, error) {
			return s.destination.Probe(ctx, spelt, s.pairs.scope)
		})
		return err
	})
	return found, err
}

// twins asks the destination which of keys are equal.
func (s *session) twins(ctx context.Context, keys *lookup.Keys) (first []int, err error) {
	err = s.retry(ctx, func() error {
		first, err = s.destination.Twins(ctx, s.pairs.decode(keys))
		return blame("destination", err)
	})
	return first, err
}

// lookupOptions describes the destination to a lookup that asks through probe.
func (s *session) lookupOptions(probe func(context.Context, *lookup.Keys) ([]bool, error)) lookup.Options {
	key := s.pairs.key
	options := lookup.Options{
		Memory: s.lookupMemory(), Integers: s.pairs.integerKey(), Probe: probe, Twins: s.twins,
		Scan: func(ctx context.Context, add func([]byte)) error {
			if !s.tableExists() {
				return nil
			}
			var encoded []byte
			return blame("destination", s.destination.Scan(ctx, key, s.pairs.scope, true, func(row table.Row) error {
				encoded = key.Append(encoded[:0], row)
				add(encoded)
				return nil
			}))
		},
	}
	if key.Equality() != table.Bytewise {
		options.Fold = key.Fold
	}
	return options
}

func (s *session) loadLookup(ctx context.Context, options lookup.Options) (l *lookup.Lookup, err error) {
	err = s.retry(ctx, func() error {
		l, err = lookup.Load(ctx, options)
		return err
	})
	return l, err
}
