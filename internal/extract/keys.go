package extract

import (
	"context"
	"slices"

	"deltasync/internal/batch"
	"deltasync/internal/connector"
	"deltasync/internal/mapping"
	"deltasync/internal/report"
	"deltasync/internal/table"
	"deltasync/internal/writer"
)

// fetch returns a batch of the rows that the source has for these keys, and of the
// deletes of those that it lacks.
func (r Reader) fetch(ctx context.Context, keys []mapping.KeyPair) (*batch.Batch, error) {
	b, present := r.NewBatch(), make(map[string]bool)
	b.Unfiltered = true
	var err error
	if match, add := mapping.SourceKeysOf(keys), r.Mode.Filter(b); len(match) > 0 {
		selection := connector.Selection{Columns: r.Job.Pairs.From, Match: &connector.Keys{Columns: r.Job.Pairs.SourceKey(), Rows: match}}
		err = r.read(ctx, "fetch", selection, func() { b.Reset(report.Counts{}); clear(present) }, func(row table.Row) error {
			err := add(row)
			present[string(b.Converter.Encoded)] = true
			return err
		})
	}
	if deletes := r.Mode.Deletes(); err == nil && deletes != nil {
		absent := slices.DeleteFunc(slices.Clone(keys), func(key mapping.KeyPair) bool { return key.Key == nil || present[string(key.Key)] })
		if absent, err = r.trulyAbsent(ctx, absent); err == nil {
			err = deletes.Add(ctx, b, absent)
		}
	}
	if err != nil {
		b.Close()
	}
	return b, err
}

// copyKeys commits what the source now has for these keys.
func (r Reader) copyKeys(ctx context.Context, keys []mapping.KeyPair, done batch.Checkpoint, to writer.Committer) error {
	b, err := r.fetch(ctx, keys)
	if err != nil {
		return err
	}
	defer b.Close()
	b.Checkpoint = done
	return to.Commit(ctx, b)
}

// CopySourceKeys commits what the source now has for its own keys, as they are
// encoded for the state tables.
func (r Reader) CopySourceKeys(ctx context.Context, encoded []string, done batch.Checkpoint, to writer.Committer) (err error) {
	converter, keys := r.Job.Pairs.Converter(), make([]mapping.KeyPair, len(encoded))
	for i, key := range encoded {
		if keys[i], err = converter.FromSource(key); err != nil {
			return err
		}
	}
	return r.copyKeys(ctx, keys, done, to)
}
