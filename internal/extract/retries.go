package extract

import (
	"context"
	"slices"

	"deltasync/internal/batch"
	"deltasync/internal/retry"
	"deltasync/internal/writer"
)

// Retries goes back to the refused rows that a cursor or a feed has passed.
type Retries struct {
	// Reader reads the whole source.
	Reader Reader
	// Deferred reports whether this pass has refused a key's row already.
	Deferred func(sourceKey string) bool
	// BeforeReads is called if there is any row to go back to.
	BeforeReads func(context.Context) error
}

// Produce forgets each key in the commit that deals with it.
func (p Retries) Produce(ctx context.Context, to writer.Committer) error {
	j := p.Reader.Job
	if !j.Settings.HasChanges() {
		return nil
	}
	keys, err := retry.Get(ctx, func() ([]string, error) { return j.Store.Retries(ctx) })
	if keys = slices.DeleteFunc(keys, p.Deferred); len(keys) == 0 || err != nil {
		return err
	}
	p.Reader.Cache.ExpectRepeats()
	if err := p.BeforeReads(ctx); err != nil {
		return err
	}
	for some := range slices.Chunk(keys, j.KeysAtOnce()) {
		if err := p.Reader.CopySourceKeys(ctx, some, batch.Checkpoint{Retried: some}, to); err != nil {
			return err
		}
	}
	return nil
}
