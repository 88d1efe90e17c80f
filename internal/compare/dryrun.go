package compare

import (
	"context"
	"errors"
	"time"

	"deltasync/internal/job"
	"deltasync/internal/mapping"
	"deltasync/internal/observe"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
	"deltasync/internal/table"
)

// DryRun counts what a sweep would do, from the keys alone unless it keeps versions.
func DryRun(ctx context.Context, j *resolve.Job) error {
	observe.From(ctx).Note(func(s *report.Summary) {
		s.AsOf, s.Columns, s.Unpaired = time.Now().UTC().Truncate(time.Millisecond), j.Pairs.List(), j.Pairs.Unpaired
		for i := range s.Columns {
			s.Columns[i].Source = j.Settings.ShowMapping(s.Columns[i].Source)
		}
		if s.WouldCreate = !j.TableExists(); j.TableExists() && len(j.Pairs.Lacking) > 0 {
			s.WouldAdd = table.Names(j.Pairs.Lacking)
		}
	})
	var would report.Counts
	var live int64
	versions := j.Settings.Mode.ComparesRows()
	c := &Count{Destination: true, Values: versions || j.Settings.Duplicates != job.KeepFirst && !j.UniqueInSource(), Each: func(key *KeyCount) error {
		if StopsAt(j, key) {
			return DuplicateError(ctx, j, j.Source, key.Spellings[0])
		}
		if key.Source > 0 || key.Live() {
			live++
		}
		if key.Conflicts() && j.Settings.RejectsConflicts() {
			would.Rejected += key.Source - 1
		}
		if would.KeysRead += key.Source; versions {
			would.RowsRead += key.Source
		}
		if versions && key.Source == 0 && key.Live() {
			would.KeysRead, would.Inserted, would.Tombstones = would.KeysRead+1, would.Inserted+1, would.Tombstones+1
			return nil
		}
		if key.Source == 0 || key.Live() && (!versions || !key.differs()) {
			would.Skipped += key.Source
			return nil
		}
		would.Inserted++
		if would.Duplicates += key.Source - 1; key.Source > 1 && would.Duplicate == "" {
			would.Duplicate = j.Pairs.LabelKey(key.Spellings[0])
		}
		return nil
	}}
	rejects := j.Settings.Rejects
	c.refused = func(label string, why *mapping.Refusal) error {
		if rejects.File == "" || why.Fatal() {
			return why.At(label, why.Advice())
		}
		return nil
	}
	err := observe.Stage(ctx, "read keys", observe.Source, func(ctx context.Context) error { return Keys(ctx, j, c) })
	if would.KeysRead += c.unfit; rejects.File != "" {
		would.Rejected += c.unfit
	}
	observe.From(ctx).Count(would)
	if err == nil {
		err = j.Settings.CheckDeletes("the source lacks", would.Tombstones, live)
	}
	if err == nil && rejects.Max > 0 && would.Rejected > rejects.Max {
		return errors.New(rejects.OverMax())
	}
	return err
}
