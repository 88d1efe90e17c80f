package stored

import (
	"bytes"
	"context"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// Kept returns those of keys that keep_where saves from deletes, as they are stored.
func Kept(ctx context.Context, j *resolve.Job, keys *lookup.Keys) (map[string]bool, error) {
	if j.Kept == nil || keys.Len() == 0 {
		return nil, nil
	}
	kept, match := make(map[string]bool), j.Pairs.Decode(keys)
	return kept, retry.Do(ctx, func() error {
		return EachKept(ctx, j, &match, func(key []byte) error {
			kept[string(key)] = true
			return nil
		})
	})
}

// EachKept gives the key of each row that keep_where holds for. match may be nil.
func EachKept(ctx context.Context, j *resolve.Job, match *connector.Keys, each func(key []byte) error) error {
	if j.Kept == nil {
		return nil
	}
	var scope table.Key
	var constants table.Row
	for _, constant := range j.Pairs.Scope {
		scope, constants = append(scope, constant.Column), append(constants, constant.Value)
	}
	folded := func(row table.Row) []byte {
		form, _ := scope.Fold(nil, scope.Append(nil, row))
		return form
	}
	own, key := folded(constants), j.Pairs.Key
	return connector.Blame("destination", j.Kept.Read(ctx, connector.Selection{Columns: slices.Concat(key, scope), Match: match}, func(row table.Row) error {
		if !bytes.Equal(folded(row[len(key):]), own) {
			return nil
		}
		return each(key.Append(nil, row))
	}))
}
