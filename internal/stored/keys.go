// Package stored asks the destination what it holds for given keys.
package stored

import (
	"context"

	"deltasync/internal/connector"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// Probe asks the destination which of keys it has.
func Probe(ctx context.Context, j *resolve.Job, keys *lookup.Keys) (found []bool, err error) {
	if keys.Len() == 0 {
		return nil, nil
	}
	err = retry.Do(ctx, func() error {
		found, err = j.Pairs.ProbeSpellings(keys, func(spelt connector.Keys) ([]bool, error) {
			return j.Destination.Probe(ctx, spelt, j.Pairs.Scope)
		})
		return err
	})
	return found, err
}

// EqualKeys asks the destination which of keys are equal.
func EqualKeys(ctx context.Context, j *resolve.Job, keys *lookup.Keys) (first []int, err error) {
	err = retry.Do(ctx, func() error {
		first, err = j.Destination.EqualKeys(ctx, j.Pairs.Decode(keys))
		return connector.Blame("destination", err)
	})
	return first, err
}

// LookupOptions describes the destination to a lookup that asks through probe.
func LookupOptions(j *resolve.Job, probe func(context.Context, *lookup.Keys) ([]bool, error)) lookup.Options {
	key := j.Pairs.Key
	options := lookup.Options{
		Memory: j.LookupMemory(), Integers: j.Pairs.IntegerKey(), Probe: probe,
		EqualKeys: func(ctx context.Context, keys *lookup.Keys) ([]int, error) { return EqualKeys(ctx, j, keys) },
		Scan: func(ctx context.Context, add func([]byte)) error {
			if !j.TableExists() {
				return nil
			}
			var encoded []byte
			err := j.Destination.Scan(ctx, key, j.Pairs.Scope, true, func(row table.Row) error {
				encoded = key.Append(encoded[:0], row)
				add(encoded)
				return nil
			})
			for _, column := range key {
				if formats := column.Spelling.Time; formats != nil && err == nil {
					formats.Scanned()
				}
			}
			return connector.Blame("destination", err)
		},
	}
	if key.Equality() != table.Bytewise {
		options.Fold = key.Fold
	}
	return options
}

func LoadLookup(ctx context.Context, options lookup.Options) (l *lookup.Lookup, err error) {
	err = retry.Do(ctx, func() error {
		l, err = lookup.Load(ctx, options)
		return err
	})
	return l, err
}

// SameKeys returns for each key the position of the first that the destination
// holds equal to it.
func SameKeys(ctx context.Context, j *resolve.Job, keys *lookup.Keys) ([]int, error) {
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
		if j.Pairs.Key.Equality() != table.Bytewise {
			folded, known := j.Pairs.Key.Fold(nil, key)
			alike, folds[string(folded)] = alike || !known || folds[string(folded)], true
			distinct.Add(key)
			positions = append(positions, i)
		}
	}
	if !alike {
		return first, nil
	}
	equals, err := EqualKeys(ctx, j, &distinct)
	for n, equal := range equals {
		first[positions[n]] = positions[equal]
	}
	for i := range first {
		first[i] = first[first[i]]
	}
	return first, err
}

// Prober returns Probe as a lookup takes it.
func Prober(j *resolve.Job) func(context.Context, *lookup.Keys) ([]bool, error) {
	return func(ctx context.Context, keys *lookup.Keys) ([]bool, error) { return Probe(ctx, j, keys) }
}
