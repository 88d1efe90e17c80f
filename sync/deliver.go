package sync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/state"
	"deltasync/lookup"
)

// destiny is what commits with the rows of a batch. With no range it is a step.
type destiny struct {
	rng *checkpoint.Range
	// position is where a feed stands after the rows.
	position *state.Position
	// retried are the stored keys that the batch has gone back to.
	retried []string
}

func (to destiny) String() string {
	if to.rng == nil {
		return "a batch of changes"
	}
	return fmt.Sprint("range ", to.rng.Number)
}

// delivery is the writing of one batch.
type delivery struct {
	*pass
	to    destiny
	batch *batch
	// live are the positions of the rows that nobody has refused, and keys theirs.
	live []int
	keys *lookup.Keys
	// rejected are the rows that have been refused so far.
	rejected []rejection
	// unexplained counts the refused inserts that no row was found for.
	unexplained int
	// entangled says that whether a row is refused depends on the others.
	entangled bool
}

// choice is what one attempt does with the live rows.
type choice struct {
	picks    []int
	rejected []rejection
	// unsettled are source keys to go back to.
	unsettled []string
	// learn tells the cache that the picks have committed.
	learn func()
}

// deliver commits the new rows of b with their checkpoint.
func (p *pass) deliver(ctx context.Context, to destiny, b *batch) error {
	return p.newDelivery(to, b).write(ctx)
}

func (p *pass) newDelivery(to destiny, b *batch) *delivery {
	d := &delivery{pass: p, to: to, batch: b, keys: &b.keys, live: make([]int, b.keys.Len())}
	for i := range d.live {
		d.live[i] = i
	}
	return d
}

func (d *delivery) leaveOut(leave func(position int) bool) {
	d.live, d.keys = slices.DeleteFunc(d.live, leave), new(lookup.Keys)
	for _, i := range d.live {
		d.keys.Add(d.batch.keys.At(i))
	}
}

// write starts over without the rows that the destination refuses, so that another
// row with the same key gets its chance.
func (d *delivery) write(ctx context.Context) error {
	if err := d.rejectUnfit(ctx); err != nil {
		return err
	}
	for {
		var claim *lookup.Claim
		if err := d.stage(ctx, "lookup", &d.tally.lookup, func(ctx context.Context) (err error) {
			claim, err = d.lookup.Claim(ctx, d.keys)
			return err
		}); err != nil {
			return err
		}
		done, err := d.attempt(ctx, claim)
		claim.Release()
		if done || err != nil {
			return err
		}
	}
}

// attempt reports false when it has learnt something that calls for a new claim.
func (d *delivery) attempt(ctx context.Context, claim *lookup.Claim) (done bool, err error) {
	var chosen choice
	c := d.batch.counts
	if d.job.Mode != Versions {
		chosen = d.pickNew(claim, &c)
		chosen.rejected, err = d.secondInserts(ctx, claim)
		// They were counted as skipped.
		c.skipped, c.duplicates = c.skipped-int64(len(chosen.rejected)), c.duplicates+int64(len(chosen.rejected))
	} else {
		chosen, err = d.pickVersions(ctx, claim, &c)
	}
	if err != nil {
		return false, err
	}
	if d.files != nil {
		if err := d.checkSkipped(ctx, c.duplicates > 0 || c.skipped > 0 && !d.skippedKeys.distinct()); err != nil {
			return false, err
		}
	}
	chosen.rejected = slices.Concat(d.rejected, chosen.rejected)
	if err := d.checkRejected(chosen.rejected); err != nil {
		return false, err
	}
	if err := d.spareWitness(chosen.picks); err != nil {
		return false, err
	}
	d.batch.sort(chosen.picks)
	c.inserted, c.rejected = int64(len(chosen.picks)), int64(len(chosen.rejected))

	err = d.commit(ctx, chosen, &c)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return false, d.explain(ctx, claim, chosen.picks, refused.error)
	}
	if err != nil {
		return false, err
	}
	chosen.learn()
	d.noteWitness(chosen.picks)
	d.batch.rejected = c.rejected > 0
	d.observeCommit(ctx, d.to, c)
	d.tellCommit(ctx, c)
	if d.to.rng == nil {
		d.tally.addStep(c)
		return true, nil
	}
	if c.keysRead > 0 {
		d.mostlyNew.Store(mostly(c.inserted, c.keysRead) || c.inserted == c.keysRead && d.mostlyNew.Load())
	}
	d.tally.add(c)
	return true, nil
}

// pickNew picks the rows whose keys the destination lacks, and counts the others.
func (d *delivery) pickNew(claim *lookup.Claim, c *counts) choice {
	c.note(claim.Answer)
	chosen := choice{picks: make([]int, 0, len(d.live)), learn: claim.Commit}
	for n, verdict := range claim.Verdicts {
		if !d.drops(d.keys.At(n), verdict, c) {
			chosen.picks = append(chosen.picks, d.live[n])
		}
	}
	return chosen
}

// refusedError is the error of an insert that the destination refused a row of.
type refusedError struct{ error }

// commit writes rows and checkpoint in one transaction, however many tries it takes.
func (d *delivery) commit(ctx context.Context, chosen choice, c *counts) error {
	entry := d.newEntry(chosen)
	if entry.empty() {
		return nil
	}
	inDoubt, noted := false, false
	err := d.retry(ctx, func() error {
		if inDoubt {
			if done, err := entry.committed(ctx); done || err != nil {
				return err
			}
			inDoubt = false
		}
		return d.transact(ctx, func(ctx context.Context, tx connector.Tx) error {
			started := time.Now()
			if err := d.insert(ctx, tx, chosen.picks); err != nil {
				return err
			}
			c.writing = time.Since(started)
			if !noted {
				if err := d.noteRejected(chosen.rejected); err != nil {
					return err
				}
				noted = true
			}
			return d.stage(ctx, "commit", nil, func(ctx context.Context) error {
				if err := entry.record(ctx, tx); err != nil {
					return err
				}
				// A stop waits for the answer, so that the summary counts these rows.
				ctx, cancel := withGrace(ctx)
				defer cancel()
				inDoubt = true
				return blame("destination", tx.Commit(ctx))
			})
		})
	})
	if err == nil {
		entry.settle()
	}
	return err
}

// transact gives work a transaction, and rolls it back unless work commits it.
func (d *delivery) transact(ctx context.Context, work func(context.Context, connector.Tx) error) error {
	if err := d.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.turns.Release(1)
	defer func(started time.Time) { d.tally.destination.Add(int64(time.Since(started))) }(time.Now())
	tx, err := d.destination.Begin(ctx, true)
	if err != nil {
		return blame("destination", err)
	}
	defer tx.Rollback()
	return work(ctx, tx)
}

func (d *delivery) insert(ctx context.Context, tx connector.Tx, picks []int) error {
	if len(picks) == 0 {
		return nil
	}
	return d.stage(ctx, "bulk copy", nil, func(ctx context.Context) error {
		if err := d.copyRows(ctx, tx, picks); err != nil {
			return err
		}
		return d.checkStoredKeys(ctx, tx, picks)
	})
}

func (d *delivery) copyRows(ctx context.Context, tx connector.Tx, picks []int) error {
	rows, err := d.pairs.newLoad(d.batch.rows, picks, d.runID)
	if err != nil {
		return err
	}
	rows.stamps = d.batch.stamps
	err = tx.Insert(ctx, connector.Load{Columns: d.pairs.written(), Rows: rows, SkipTriggers: d.job.Destination.SkipTriggers, NoTableLock: d.job.Destination.NoTableLock})
	if class := connector.ClassOf(err); class == connector.Refused || class == connector.Duplicate {
		return &refusedError{err}
	}
	return blame("destination", err)
}
