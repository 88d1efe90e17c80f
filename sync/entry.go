package sync

import (
	"context"
	"errors"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/state"
)

// entry is what the state tables learn in the transaction of a delivery.
type entry struct {
	*delivery
	step    state.Step
	witness []byte
	// refused and unsettled are the source keys to go back to.
	refused, unsettled []string
	rejected           []rejection
}

func (d *delivery) newEntry(chosen choice) *entry {
	e := &entry{delivery: d, step: state.Step{Inserted: int64(len(chosen.picks)), Rejected: int64(len(chosen.rejected)), Position: d.to.position}}
	if e.rejected = chosen.rejected; d.to.rng == nil {
		e.step.Number = d.steps + 1
	}
	if len(chosen.picks) > 0 {
		e.witness = d.batch.keys.At(chosen.picks[0])
	}
	if d.changes == nil {
		return e
	}
	e.unsettled = slices.Concat(d.batch.unsettled, chosen.unsettled)
	for _, r := range chosen.rejected {
		switch {
		case errors.Is(r.reason, errDuplicate):
		case r.rows != d.batch.rows:
			e.refused = append(e.refused, d.batch.refusals[r.position].sourceKey)
		case d.job.Mode == Versions && d.batch.stamps[r.position].role >= departed:
			// The key's last stored values may still make a tombstone.
			e.unsettled = append(e.unsettled, string(d.batch.sourceKeys.At(r.position)))
		case len(d.batch.sourceKeys.At(r.position)) > 0:
			e.refused = append(e.refused, string(d.batch.sourceKeys.At(r.position)))
		}
	}
	return e
}

// empty reports whether there is nothing to commit.
func (e *entry) empty() bool {
	return e.to.rng == nil && e.to.position == nil && e.step.Inserted+e.step.Rejected == 0 && len(e.to.retried)+len(e.unsettled) == 0
}

func (e *entry) record(ctx context.Context, tx connector.Tx) (err error) {
	if e.to.rng == nil {
		err = e.store.Step(ctx, tx, e.plan.RunID, e.step)
	} else {
		r := *e.to.rng
		r.Inserted, r.Rejected, r.Witness = e.step.Inserted, e.step.Rejected, e.witness
		err = e.store.Checkpoint(ctx, tx, e.plan, r)
	}
	if err != nil {
		return err
	}
	return e.store.ChangeRetries(ctx, tx, e.to.retried, slices.Concat(e.refused, e.unsettled))
}

// committed settles a commit whose answer was lost.
func (e *entry) committed(ctx context.Context) (bool, error) {
	if e.to.rng == nil {
		return e.store.Stepped(ctx, e.plan.RunID, e.step.Number)
	}
	return e.store.Done(ctx, e.plan.RunID, e.to.rng.Number)
}

// settle follows the commit.
func (e *entry) settle() {
	if e.to.rng == nil {
		e.steps = e.step.Number
	}
	for _, r := range e.rejected {
		if r.rows == e.batch.rows {
			e.rejectedKeys.add(e.batch.keys.At(r.position))
		} else {
			e.rejectedKeys.add(e.batch.refusals[r.position].key)
		}
	}
	for _, key := range e.refused {
		e.refusedNow.Store(key, true)
	}
	for _, key := range e.unsettled {
		e.refusedNow.Delete(key)
	}
}
