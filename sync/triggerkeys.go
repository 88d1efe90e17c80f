package sync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/lookup"
)

// checkStoredKeys fails a write whose rows the table's triggers have stored under other
// keys, since every run would insert them again. With no index each check is a scan,
// so a pass stops checking once a write has passed.
func (d *delivery) checkStoredKeys(ctx context.Context, tx connector.Tx, picks []int) error {
	if !d.pairs.triggers || d.job.Destination.SkipTriggers || d.keysSurvive.Load() {
		return nil
	}
	var keys lookup.Keys
	for _, position := range picks {
		keys.Add(d.batch.keys.At(position))
	}
	found, err := d.pairs.probeSpellings(&keys, func(spelt connector.Keys) ([]bool, error) { return tx.Probe(ctx, spelt, d.pairs.scope) })
	if lost := slices.Index(found, false); lost >= 0 {
		return fmt.Errorf("row %s: the destination does not have this key after the insert, so one of its triggers (%s) changes the key or moves the row; "+
			"make the same change with {sql: …} in destination.map, or set destination.key to columns that the triggers leave alone",
			d.pairs.labelKey(keys.At(lost)), strings.Join(d.destination.Shape().Triggers, ", "))
	}
	d.keysSurvive.Store(err == nil && !d.keyIndexed())
	return err
}
