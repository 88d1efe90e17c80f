package sync

import (
	"context"
	"errors"
	"time"
)

// Verify compares a job's source with its destination, and writes nothing. It
// reads both afresh, and uses neither the lookup nor the checkpoints.
func Verify(ctx context.Context, job Job, options VerifyOptions) (Comparison, error) {
	started := time.Now()
	s := newSession(job, nil)
	defer s.close()
	result := Comparison{Job: s.job.Name, Destination: s.job.Destination.Table}
	if err := s.resolve(ctx, false); err != nil {
		return result, s.named(err)
	}
	values, err := s.verifiesValues(ctx, options)
	if err != nil {
		return result, s.named(err)
	}
	result.Unpaired = s.pairs.unpaired
	c := &census{destination: true, values: values, each: func(key *keyCount) error {
		result.add(key, s.pairs)
		return nil
	}}
	err = s.takeCensus(ctx, c)
	if err == nil && result.Repeated > 0 && s.job.Duplicates != KeepFirst {
		err = s.takeCensus(ctx, &census{values: true, each: func(key *keyCount) error {
			if key.conflicts() || s.stopsAt(key) {
				s.pairs.noteKey(key, &result.Conflicting, &result.Samples.Conflicting)
			}
			return nil
		}})
	}
	result.SourceRows += c.unfit
	result.Missing += c.unfit
	result.Samples.Missing = append(result.Samples.Missing, c.unfitSamples...)[:min(result.Missing, mostSamples)]
	result.Seconds = roundSeconds(time.Since(started).Seconds())
	return result, s.named(err)
}

// verifiesValues adds the values where equal keys do not show that the rows are the same.
func (s *session) verifiesValues(ctx context.Context, options VerifyOptions) (bool, error) {
	switch {
	case options.Values || s.job.Duplicates == KeepFirst:
		return options.Values, nil
	case s.pairs.keyedByLine():
		return true, nil
	case s.numberedKey() == nil || !s.tableExists():
		return false, nil
	}
	last, err := s.store.Runs(ctx, 1)
	if err != nil {
		return false, err
	}
	reused, err := s.reusedKey(ctx, last)
	return reused != nil, err
}

func (p *pairing) noteKey(key *keyCount, count *int64, samples *[]string) {
	if *count++; *count <= mostSamples {
		*samples = append(*samples, p.labelKey(key.spellings[0]))
	}
}

func (c *Comparison) add(key *keyCount, pairs *pairing) {
	note := func(count *int64, samples *[]string) { pairs.noteKey(key, count, samples) }
	c.SourceRows += key.source
	c.DestinationRows += key.destination
	c.Repeated += max(key.source-1, 0)
	if key.versions != nil {
		if c.History += key.destination; key.live() {
			c.History--
		}
	}
	if key.doubled() {
		note(&c.Duplicated, &c.Samples.Duplicated)
	}
	switch live := key.live(); {
	case !live && key.source == 0:
	case !live:
		note(&c.Missing, &c.Samples.Missing)
	case key.source == 0:
		note(&c.Extra, &c.Samples.Extra)
	case key.differs():
		note(&c.Different, &c.Samples.Different)
	}
}

// rehearse counts what a sweep would do, from the keys alone unless it keeps versions.
func (r *run) rehearse(ctx context.Context) error {
	r.tally.summary.AsOf, r.tally.summary.Columns = time.Now().UTC().Truncate(time.Millisecond), r.shownPairs()
	if r.tally.summary.WouldCreate = !r.tableExists(); r.tableExists() && len(r.pairs.lacking) > 0 {
		r.tally.summary.WouldAdd = namesOf(r.pairs.lacking)
	}
	r.tally.summary.Unpaired = r.pairs.unpaired
	var would counts
	var live int64
	versions := r.job.Mode == Versions
	c := &census{destination: true, values: versions || r.job.Duplicates != KeepFirst && !r.uniqueInSource(), each: func(key *keyCount) error {
		if r.stopsAt(key) {
			return r.duplicateError(ctx, r.source, key.spellings[0])
		}
		if key.source > 0 || key.live() {
			live++
		}
		if key.conflicts() && r.rejectsConflicts() {
			would.rejected += key.source - 1
		}
		if would.keysRead += key.source; versions {
			would.rowsRead += key.source
		}
		if versions && key.source == 0 && key.live() {
			would.keysRead, would.inserted, would.tombstones = would.keysRead+1, would.inserted+1, would.tombstones+1
			return nil
		}
		if key.source == 0 || key.live() && (!versions || !key.differs()) {
			would.skipped += key.source
			return nil
		}
		would.inserted++
		if would.duplicates += key.source - 1; key.source > 1 && would.duplicate == "" {
			would.duplicate = r.pairs.labelKey(key.spellings[0])
		}
		return nil
	}}
	rejects := r.job.Rejects
	c.refused = func(label string, why *refusal) error {
		if rejects.File == "" || why.fatal() {
			return why.at(label, why.advice())
		}
		return nil
	}
	err := r.stage(ctx, "read keys", &r.tally.source, func(ctx context.Context) error { return r.takeCensus(ctx, c) })
	if would.keysRead += c.unfit; rejects.File != "" {
		would.rejected += c.unfit
	}
	r.tally.addRows(would)
	if err == nil && !r.mayDelete(would.tombstones, live) {
		return r.tooManyDeletes("the source lacks", would.tombstones, live)
	}
	if err == nil && rejects.Max > 0 && would.rejected > rejects.Max {
		return errors.New(rejects.overMax())
	}
	return err
}
