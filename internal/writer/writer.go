// Package writer commits a batch's rows together with its checkpoint. It is the only
// code that writes users' rows, so the fence, a commit whose answer is lost, refused
// rows and the order of writes are dealt with here, once.
package writer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"deltasync/checkpoint"
	"deltasync/internal/batch"
	"deltasync/internal/connector"
	"deltasync/internal/duplicates"
	"deltasync/internal/mode"
	"deltasync/internal/observe"
	"deltasync/internal/pause"
	"deltasync/internal/rejects"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/stored"
)

// Committer takes batches. A Writer is one, and a feed's handover wraps it.
type Committer interface {
	Commit(ctx context.Context, b *batch.Batch) error
}

// Writer commits the batches of one pass. Ranges may commit side by side, but steps
// only one at a time.
type Writer struct {
	Job     *resolve.Job
	Mode    mode.Mode
	Cache   *mode.Cache
	Plan    *checkpoint.Plan
	Rejects *rejects.File
	// RejectsTable is nil for a job that has none.
	RejectsTable *rejects.Table
	// Steps counts the plan's commits outside its ranges.
	Steps int64
	// Follows says that the pass is a turn at a feed, whose rows may be much newer than its plan.
	Follows bool
	// Sentinel and Duplicates may be nil.
	Sentinel   *stored.Sentinel
	Duplicates *duplicates.Check
	// AwaitParents, if set, has the jobs that fill the table's parents catch up, and
	// reports whether there are any. It ends early once taken says so.
	AwaitParents func(ctx context.Context, taken func() (bool, error)) (bool, error)

	refusals refusals
	scanning sync.Mutex
	// postponed counts the times that a refused row was put off.
	postponed atomic.Int64
}

// Commit writes what the mode finds to differ. It starts over without the rows that
// the destination refuses, so that another row with the same key gets its chance.
func (w *Writer) Commit(ctx context.Context, b *batch.Batch) error {
	unconverted, err := w.Mode.RejectUnconverted(ctx, b)
	if err == nil {
		err = w.checkRejected(b, unconverted)
	}
	search := &search{writer: w, batch: b, rejected: unconverted}
	for done := false; !done && err == nil; {
		done, err = w.attempt(ctx, b, search)
	}
	return err
}

// attempt reports false when it has learnt something that calls for a new diff.
func (w *Writer) attempt(ctx context.Context, b *batch.Batch, search *search) (done bool, err error) {
	diff, err := w.Mode.Diff(ctx, b)
	if err != nil {
		return false, err
	}
	defer diff.Release()
	search.diff, diff.UpdatesFirst, diff.Parts = diff, search.updatesFirst, search.parts
	diff.Rejected = slices.Concat(search.rejected, diff.Rejected)
	if err := w.check(ctx, b, diff); err != nil {
		return false, err
	}
	b.Sort(diff.Picks)
	diff.Counts.Inserted, diff.Counts.Rejected = int64(len(diff.Picks))-diff.Counts.Updated-diff.Counts.Deleted, int64(len(diff.Rejected))

	offers, release := w.Sentinel.Wanted(), w.alone(diff)
	err = w.commit(ctx, b, diff)
	release()
	if refused, ok := errors.AsType[*report.RefusedWriteError](err); ok {
		return false, search.explain(ctx, refused.Cause)
	}
	if err != nil {
		return false, err
	}
	diff.Learn()
	b.CountMisses(diff.Picks, diff.Rejected)
	if w.Job.Settings.Rights().Delete {
		for _, position := range b.Only(diff.Picks, batch.Delete) {
			w.Sentinel.Forget(b.Keys.At(position))
		}
	}
	if inserts := b.Only(diff.Picks, batch.Insert); len(inserts) > 0 && (offers || w.Sentinel.Wanted()) {
		err = w.Sentinel.Offer(ctx, b.Keys.At(inserts[0]), b.StateAt(inserts[0]).Number)
	}
	b.Rejected = len(diff.Rejected) > 0
	number := 0
	if b.Checkpoint.Range != nil {
		number = b.Checkpoint.Range.Number
	}
	w.Job.Log.DebugContext(ctx, "committed", "what", b.Checkpoint.String(), "keys_read", diff.Counts.KeysRead, "inserted", diff.Counts.Inserted)
	observe.From(ctx).Committed(ctx, number, diff.Counts, w.Cache.Size())
	return true, err
}

// check fails a diff that must not be written.
func (w *Writer) check(ctx context.Context, b *batch.Batch, diff *mode.Diff) error {
	if w.Duplicates != nil {
		if err := w.Duplicates.BeforeCommit(ctx, diff.Counts); err != nil {
			return err
		}
	}
	if err := w.checkRejected(b, diff.Rejected); err != nil || w.Sentinel == nil {
		return err
	}
	if slices.ContainsFunc(b.Only(diff.Picks, batch.Insert), func(i int) bool { return w.Sentinel.Is(b.Keys.At(i), b.StateAt(i).Number) }) {
		return stored.ErrEmptied
	}
	return nil
}

// commit writes rows and checkpoint in one transaction, however many tries it takes.
func (w *Writer) commit(ctx context.Context, b *batch.Batch, diff *mode.Diff) error {
	entry := w.newEntry(b, diff)
	if entry.empty() {
		return nil
	}
	inDoubt, noted := false, false
	var rejected rejects.Appended
	var tableChange *rejects.Change
	err := retry.Do(ctx, func() error {
		if inDoubt {
			if done, err := w.committed(ctx, entry); done || err != nil {
				return err
			}
			inDoubt = false
		}
		return w.transact(ctx, func(tx connector.Tx) (err error) {
			started := time.Now()
			if err := w.write(ctx, tx, b, diff); err != nil {
				return err
			}
			diff.Counts.Writing = time.Since(started)
			if !noted {
				if rejected, err = w.noteRejected(b, diff.Rejected); err != nil {
					return err
				}
				noted = true
			}
			if tableChange, err = w.writeRejectsTable(ctx, tx, b, diff, entry); err != nil {
				return err
			}
			return observe.Stage(ctx, "commit", observe.Untimed, func(ctx context.Context) error {
				if err := w.record(ctx, tx, entry); err != nil {
					return err
				}
				// A stop waits for the answer, so that the summary counts these rows.
				ctx, cancel := pause.WithGrace(ctx)
				defer cancel()
				inDoubt = true
				return connector.Blame("destination", tx.Commit(ctx))
			})
		})
	})
	if err != nil {
		return err
	}
	w.settle(entry)
	w.Rejects.Committed(rejected.Rows)
	tableChange.Committed()
	observe.From(ctx).Note(func(s *report.Summary) { s.Add(report.Summary{RejectReasons: rejected.Reasons}) })
	// An earlier pass of the run has counted the others.
	repeats := diff.Counts.Rejected - int64(len(rejected.Rows))
	diff.Counts.Rejected, diff.Counts.KeysRead = int64(len(rejected.Rows)), max(diff.Counts.KeysRead-repeats, 0)
	return nil
}

// transact gives work a transaction, and rolls it back unless work commits it.
func (w *Writer) transact(ctx context.Context, work func(connector.Tx) error) error {
	return w.Job.InTurn(ctx, func() error {
		defer func(started time.Time) { observe.Spend(ctx, observe.Destination, time.Since(started)) }(time.Now())
		tx, err := w.Job.Destination.Begin(ctx, true)
		if err != nil {
			return connector.Blame("destination", err)
		}
		defer tx.Rollback()
		return work(tx)
	})
}

func (w *Writer) write(ctx context.Context, tx connector.Tx, b *batch.Batch, diff *mode.Diff) error {
	picks := diff.Picks
	if len(picks) == 0 {
		return nil
	}
	return observe.Stage(ctx, "bulk copy", observe.Untimed, func(ctx context.Context) error {
		for _, part := range inParts(picks, diff.Parts) {
			if err := w.apply(ctx, tx, b, diff, part); err != nil {
				return err
			}
		}
		return w.checkStoredKeys(ctx, tx, b, b.Only(picks, batch.Insert))
	})
}

// apply runs the statements for some of a diff's picks, and tells a refusal from a failure.
func (w *Writer) apply(ctx context.Context, tx connector.Tx, b *batch.Batch, diff *mode.Diff, picks []int) error {
	writes, err := w.statements(b, diff, picks)
	if err == nil {
		err = w.execute(ctx, tx, writes, diff.UpdatesFirst)
	}
	if class := connector.ClassOf(err); class == connector.Refused || class == connector.Duplicate {
		return &report.RefusedWriteError{Cause: err}
	}
	return connector.Blame("destination", err)
}

func (w *Writer) statements(b *batch.Batch, diff *mode.Diff, picks []int) (*mode.Writes, error) {
	runID, err := uuid.Parse(w.Plan.RunID)
	if err != nil {
		return nil, err
	}
	origin := mode.Origin{RunID: runID, AsOf: w.Plan.AsOf}
	if w.Follows {
		origin.AsOf = time.Now()
	}
	inserts, err := b.Load(b.Only(picks, batch.Insert), origin.RunID, origin.AsOf)
	writes := &mode.Writes{Inserts: inserts}
	if err != nil || diff.AddEdits == nil {
		return writes, err
	}
	return writes, diff.AddEdits(writes, picks, origin)
}

func (w *Writer) execute(ctx context.Context, tx connector.Tx, writes *mode.Writes, updatesFirst bool) error {
	before, after := writes.Closes, writes.Updates
	if updatesFirst {
		before, after = slices.Concat(before, after), nil
	}
	if err := edit(ctx, tx.Delete, writes.Deletes); err != nil {
		return err
	}
	if err := edit(ctx, tx.Update, before); err != nil {
		return err
	}
	if settings := w.Job.Settings.Destination; writes.Inserts.Len() > 0 {
		load := connector.Load{Columns: w.Job.Pairs.Written(), Rows: writes.Inserts, SkipTriggers: settings.SkipTriggers, NoTableLock: settings.NoTableLock}
		if err := tx.Insert(ctx, load); err != nil {
			return err
		}
	}
	return edit(ctx, tx.Update, after)
}

var errUnchanged = errors.New("the destination left the stored row as it was, as a trigger or a rule may")

// edit refuses an edit that missed some of its rows.
func edit(ctx context.Context, statement func(context.Context, connector.Edit) (int64, error), edits []connector.Edit) error {
	for _, e := range edits {
		changed, err := statement(ctx, e)
		if err != nil {
			return err
		}
		if changed < int64(e.Rows.Len()) {
			return &connector.Error{Class: connector.Refused, Err: errUnchanged}
		}
	}
	return nil
}

// alone keeps apart the transactions of a job whose updates scan the table, since each
// would wait for the rows that the other has locked. Call what it returns when done.
func (w *Writer) alone(diff *mode.Diff) (done func()) {
	if !w.Job.Pairs.Edits || w.Job.KeyIndexed() || diff.OnlyNewKeys {
		return func() {}
	}
	w.scanning.Lock()
	return w.scanning.Unlock
}
