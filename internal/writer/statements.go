package writer

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"deltasync/internal/connector"
	"deltasync/internal/mode"
	"deltasync/internal/report"
)

var errUnchanged = errors.New("the destination left the stored row as it was, as a trigger or a rule may")

// apply runs the statements for some of a diff's picks.
func (s *search) apply(ctx context.Context, tx connector.Tx, picks []int) error {
	err := s.run(ctx, tx, picks)
	if class := connector.ClassOf(err); class == connector.Refused || class == connector.Duplicate {
		return &report.RefusedWriteError{Cause: err}
	}
	return connector.Blame("destination", err)
}

func (s *search) run(ctx context.Context, tx connector.Tx, picks []int) error {
	w := s.writer
	runID, err := uuid.Parse(w.Plan.RunID)
	if err != nil {
		return err
	}
	origin := mode.Origin{RunID: runID, AsOf: w.Plan.AsOf}
	if w.Follows {
		origin.AsOf = time.Now()
	}
	writes, err := s.diff.Writes(s.batch, picks, origin)
	if err != nil {
		return err
	}
	before, after := writes.Closes, writes.Updates
	if s.updatesFirst {
		before, after = writes.Updates, nil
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
func (s *search) alone() (done func()) {
	w := s.writer
	if !w.Job.Pairs.Edits || w.Job.KeyIndexed() || s.diff.OnlyNewKeys {
		return func() {}
	}
	w.scanning.Lock()
	return w.scanning.Unlock
}
