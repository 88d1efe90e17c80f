package state

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// The outcomes that the store itself gives a meaning. Any other is resumable.
const (
	Unfinished = "unfinished"
	Abandoned  = "abandoned"
	Finished   = "ok"
)

// keptRuns is how many runs of a job stay in the tables.
const keptRuns = 20

// Run is a plan and what became of it.
type Run struct {
	checkpoint.Plan
	Outcome, Failure string
	// EndedAt is zero while the outcome is Unfinished.
	EndedAt time.Time
	Intent
	// Steps sums up the run's steps, and has the number of the last.
	Steps Step
}

// Intent is what a run stores beside its plan.
type Intent struct {
	// Pass is Sweep, Cursor or Feed.
	Pass string
	// Target is where the cursor will stand once the run has finished.
	Target []byte
	// Columns records the run's column pairs, for the next run to compare.
	Columns string
}

// NoColumns is the Intent.Columns of a job that has never had a file to read.
const NoColumns = "{}"

// The kinds of pass.
const (
	Sweep  = "sweep"
	Cursor = "cursor"
	Feed   = "feed"
	// Slice is what reports call the sweep of a slice. It is never stored.
	Slice = "slice"
)

// Resumable reports whether the run has work left that no later plan replaced.
func (r *Run) Resumable() bool { return r.Outcome != Finished && r.Outcome != Abandoned }

// Ahead reports whether a stored time is later than two clocks can explain, so that
// it says nothing of how current the table is.
func Ahead(stored, now time.Time) bool { return stored.Sub(now) > time.Minute }

func timeText(t time.Time) table.Value { return text(t.UTC().Format(time.RFC3339Nano)) }

// runsQueries give up to this many of the job's last runs, and their ranges. A run with
// no ranges has one row of NULLs.
func (s *Store) runsQueries(most int) []statement {
	const numbered = `(SELECT r.*, ROW_NUMBER() OVER (ORDER BY run_no DESC, run_id) AS n FROM {runs} r WHERE table_key = ? AND job = ?) numbered`
	args := []table.Value{s.key, s.job, integer(int64(most))}
	return []statement{
		{`SELECT run_id, outcome, failure, as_of, ended_at, fingerprint, table_id, rows_before, streamed, column_types, pass,
			cursor_target, steps, step_inserted, step_rejected FROM ` + numbered + ` WHERE n <= ? ORDER BY n`, args},
		{`SELECT range_no, null_range, done, inserted_rows, rejected_rows, low_bound, high_bound, witness, numbered.run_id
			FROM ` + numbered + ` LEFT JOIN {ranges} g ON g.run_id = numbered.run_id WHERE n <= ? ORDER BY range_no`, args},
	}
}

// Runs returns up to this many of the job's last runs, the newest first.
func (s *Store) Runs(ctx context.Context, most int) (runs []Run, err error) {
	format, err := s.StoredFormat(ctx)
	if format == 0 || err != nil {
		return nil, err
	}
	answers, err := s.read(ctx, 1, s.runsQueries(most)...)
	if err != nil {
		return nil, err
	}
	ranges := map[string]table.List{}
	for _, row := range answers[1] {
		ranges[string(row[8].Bytes)] = append(ranges[string(row[8].Bytes)], row)
	}
	for _, row := range answers[0] {
		run, err := decodeRun(row)
		if ranges[run.RunID] == nil {
			// A run has started between the two queries.
			return s.Runs(ctx, most)
		}
		if err == nil {
			run.Ranges, err = decodeRanges(ranges[run.RunID])
		}
		if err != nil {
			return nil, explain(fmt.Errorf("run %s: %w", run.RunID, err))
		}
		if format == 1 && run.Failure != "" {
			run.Failure = withheldFailure
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func decodeRun(row table.Row) (run Run, err error) {
	field := func(i int) string { return string(row[i].Bytes) }
	run.RunID, run.Outcome, run.Failure, run.Columns = field(0), field(1), field(2), field(9)
	run.Basis = checkpoint.Basis{Fingerprint: field(5), TableID: field(6), Rows: row[7].Int}
	run.Streamed, run.Pass = row[8].Int != 0, field(10)
	run.Steps = Step{Number: row[12].Int, Inserted: row[13].Int, Rejected: row[14].Int}
	if run.Target, err = hex.DecodeString(field(11)); err != nil {
		return run, err
	}
	if run.AsOf, err = time.Parse(time.RFC3339Nano, field(3)); err == nil && field(4) != "" {
		run.EndedAt, err = time.Parse(time.RFC3339Nano, field(4))
	}
	return run, err
}

// Start stores a new plan in place of any unfinished one, and prunes old runs.
// changes is nil for a job that has none. Start may be repeated after a lost answer.
func (s *Store) Start(ctx context.Context, plan *checkpoint.Plan, intent Intent, changes *Changes) error {
	return s.fenced(ctx, func(t *transaction) error {
		earlier, err := t.query(ctx, `SELECT run_id, run_no FROM {runs} WHERE table_key = ? AND job = ? ORDER BY run_no DESC`, s.key, s.job)
		if err != nil {
			return err
		}
		number := int64(1)
		if len(earlier) > 0 {
			if string(earlier[0][0].Bytes) == plan.RunID {
				return nil
			}
			number += earlier[0][1].Int
			t.add(`UPDATE {runs} SET outcome = ? WHERE run_id = ? AND outcome <> ?`, text(Abandoned), earlier[0][0], text(Finished))
		}
		for _, old := range earlier[min(len(earlier), keptRuns-1):] {
			t.add(`DELETE FROM {ranges} WHERE run_id = ?`, old[0])
			t.add(`DELETE FROM {runs} WHERE run_id = ?`, old[0])
		}
		t.add(`INSERT INTO {runs} (run_id, table_key, job, run_no, outcome, failure, as_of, ended_at,
			fingerprint, table_id, rows_before, streamed, column_types, pass, cursor_target, steps, step_inserted, step_rejected)
			VALUES (?, ?, ?, ?, ?, '', ?, '', ?, ?, ?, ?, ?, ?, ?, 0, 0, 0)`,
			text(plan.RunID), s.key, s.job, integer(number), text(Unfinished), timeText(plan.AsOf), text(plan.Basis.Fingerprint),
			text(plan.Basis.TableID), integer(plan.Basis.Rows), flag(plan.Streamed),
			text(intent.Columns), text(intent.Pass), hexText(intent.Target))
		// A job that drops its feed forgets the position, which its sweeps will overtake.
		if intent.Pass == Sweep {
			s.saveChanges(t, changes)
			t.add(`DELETE FROM {retries} WHERE table_key = ? AND job = ?`, s.key, s.job)
		}
		insertRanges(t, plan.RunID, plan.Ranges)
		return nil
	})
}

// Resume marks a run as at work again.
func (s *Store) Resume(ctx context.Context, runID string) error {
	return s.writeFenced(ctx, func(t *transaction) { setOutcome(t, runID, Unfinished, "", text("")) })
}

// ErrCheckpointsLost says that commits which the destination had confirmed are
// gone, as after a failover to a replica that lagged.
var ErrCheckpointsLost = errors.New("the destination lost committed ranges")

// Finish marks a run as done, if this many ranges and steps are, and stores
// changes unless that is nil.
func (s *Store) Finish(ctx context.Context, runID string, ranges int, steps int64, changes *Changes) error {
	return s.finish(ctx, runID, ranges, steps, changes, false)
}

// FinishCopy is Finish for a run that has more to do. Suspend gives it its outcome.
func (s *Store) FinishCopy(ctx context.Context, runID string, ranges int, steps int64, changes *Changes) error {
	return s.finish(ctx, runID, ranges, steps, changes, true)
}

func (s *Store) finish(ctx context.Context, runID string, ranges int, steps int64, changes *Changes, stayOpen bool) error {
	return s.fenced(ctx, func(t *transaction) error {
		// A run's last question is whether it must restore any.
		t.readAhead(newStatement(droppedIndexesQuery, s.key))
		rows, err := t.query(ctx, `SELECT (SELECT COUNT(*) FROM {ranges} WHERE run_id = ? AND done = 1), steps
			FROM {runs} WHERE run_id = ?`, text(runID), text(runID))
		if err != nil {
			return err
		}
		if len(rows) != 1 || rows[0][0].Int != int64(ranges) || rows[0][1].Int != steps {
			return &connector.Error{Class: connector.Transient, Err: ErrCheckpointsLost}
		}
		if changes != nil {
			s.saveChanges(t, changes)
		}
		if !stayOpen {
			setOutcome(t, runID, Finished, "", timeText(time.Now()))
		}
		return nil
	})
}

// Suspend records why a run stopped short. The next run resumes it.
func (s *Store) Suspend(ctx context.Context, runID, outcome, failure string) error {
	return s.writeFenced(ctx, func(t *transaction) { setOutcome(t, runID, outcome, storable(failure), timeText(time.Now())) })
}

// NoteFailure tells the owner of a run that is at work why a helper of its failed.
// The first note stays.
func (s *Store) NoteFailure(ctx context.Context, runID, failure string) error {
	return s.writeFenced(ctx, func(t *transaction) {
		t.add(`UPDATE {runs} SET failure = ? WHERE run_id = ? AND outcome = ? AND failure = ''`, text(storable(failure)), text(runID), text(Unfinished))
	})
}

func storable(failure string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(failure, "?"), "\x00", "?")
}

func setOutcome(t *transaction, runID, outcome, failure string, endedAt table.Value) {
	t.add(`UPDATE {runs} SET outcome = ?, failure = ?, ended_at = ? WHERE run_id = ?`, text(outcome), text(failure), endedAt, text(runID))
}
