package sync

import (
	"context"

	"deltasync/internal/state"
)

// Status reads a job's last runs from its destination. It takes no lock, writes
// nothing, and asks the source only for the slot of a logical feed.
func Status(ctx context.Context, job Job) (History, error) {
	s := newSession(job, nil)
	defer s.close()
	history := History{Job: s.job.Name, Destination: s.job.Destination.Table, Runs: []PastRun{}, IndexesOwed: []string{}}
	err := s.reachDestination(ctx)
	if err == nil {
		err = history.read(ctx, s)
	}
	if err == nil && s.job.hasChanges() {
		var stored state.Changes
		stored, err = s.store.Changes(ctx)
		history.Position, history.SweptAt = stored.Text, stored.SweptAt
		if err == nil && s.job.Changes.Feed == LogicalFeed {
			err = history.readSlots(ctx, s, s.nameFeed(stored))
		}
	}
	return history, s.named(err)
}

// readSlots puts a source that cannot be asked in the Slot's Error.
func (h *History) readSlots(ctx context.Context, s *session, name string) error {
	err := s.connectSource(ctx)
	if err == nil {
		s.source, _, err = s.describeSource(ctx)
	}
	if err != nil {
		h.Slot = &Slot{Name: name, Error: err.Error()}
		return nil //nolint:nilerr // the runs are still worth showing
	}
	slot := s.slot(ctx, name)
	h.Slot = &slot
	h.OtherSlots, err = s.otherSlots(ctx)
	return err
}

func (h *History) read(ctx context.Context, s *session) error {
	const shown = 10
	runs, err := s.store.Runs(ctx, shown)
	if err != nil {
		return err
	}
	s.measurePast(runs)
	for _, run := range runs {
		past := PastRun{
			RunID: run.RunID, Pass: run.Pass, Status: run.Outcome, Error: run.Failure, AsOf: run.AsOf, EndedAt: run.EndedAt,
			Ranges: len(run.Ranges), RangesDone: len(run.Ranges) - len(run.Pending()),
			Inserted: run.Steps.Inserted, Rejected: run.Steps.Rejected,
		}
		if run.Streamed && run.Outcome != state.Finished {
			past.Ranges = 0
		}
		for _, r := range run.Ranges {
			past.Inserted, past.Rejected = past.Inserted+r.Inserted, past.Rejected+r.Rejected
		}
		h.Runs = append(h.Runs, past)
	}
	debts, err := s.store.Debts(ctx)
	for _, debt := range debts {
		h.IndexesOwed = append(h.IndexesOwed, debt.Name)
	}
	return err
}
