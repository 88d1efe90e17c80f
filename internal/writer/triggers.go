package writer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"deltasync/internal/batch"
	"deltasync/internal/connector"
)

// checkStoredKeys fails a write whose rows the table's triggers have stored under other
// keys, since every run would insert them again. With no index each check is a scan.
func (w *Writer) checkStoredKeys(ctx context.Context, tx connector.Tx, b *batch.Batch, picks []int) error {
	if len(picks) == 0 || !w.Job.Pairs.Triggers || w.Job.Settings.Destination.SkipTriggers {
		return nil
	}
	keys := b.KeysAt(picks)
	found, err := w.Job.Pairs.ProbeSpellings(keys, func(spelt connector.Keys) ([]bool, error) { return tx.Probe(ctx, spelt, w.Job.Pairs.Scope) })
	if lost := slices.Index(found, false); lost >= 0 {
		return fmt.Errorf("row %s: the destination does not have this key after the insert, so one of its triggers (%s) changes the key or moves the row; "+
			"make the same change with {sql: …} in destination.map, or set destination.key to columns that the triggers leave alone",
			w.Job.Pairs.LabelKey(keys.At(lost)), strings.Join(w.Job.Destination.Shape().Triggers, ", "))
	}
	return err
}
