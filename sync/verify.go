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
	c := &census{destination: true, values: options.Values, each: func(key *keyCount) error {
		result.add(key, s.pairs)
		return nil
	}}
	err := s.takeCensus(ctx, c)
	result.SourceRows += c.unfit
	result.Missing += c.unfit
	result.Samples.Missing = append(result.Samples.Missing, c.unfitSamples...)[:min(result.Missing, mostSamples)]
	result.Seconds = roundSeconds(time.Since(started).Seconds())
	return result, s.named(err)
}

func (c *Comparison) add(key *keyCount, pairs *pairing) {
	note := func(count *int64, samples *[]string) {
		if *count++; *count <= mostSamples {
			*samples = append(*samples, pairs.labelKey(key.spellings[0]))
		}
	}
	c.SourceRows += key.source
	c.DestinationRows += key.destination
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
	r.tally.summary.AsOf, r.tally.summary.Columns = time.Now().UTC().Truncate(time.Millisecond), r.pairs.list()
	if r.tally.summary.WouldCreate = !r.tableExists(); r.tableExists() && len(r.pairs.lacking) > 0 {
		r.tally.summary.WouldAdd = namesOf(r.pairs.lacking)
	}
	r.tally.summary.Unpaired = r.pairs.unpaired
	var would counts
	versions := r.job.Mode == Versions
	c := &census{destination: true, values: versions, each: func(key *keyCount) error {
		if key.source > 1 && r.job.Duplicates == FailOnDuplicates {
			return r.duplicateError(key)
		}
		if would.keysRead += key.source; versions {
			would.rowsRead += key.source
		}
		if versions && key.source == 0 && key.live() {
			would.keysRead, would.inserted, would.tombstones = would.keysRead+1, would.inserted+1, would.tombstones+1
			return nil
		}
		if key.source == 0 || key.live() && !key.differs() {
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
		would.rejected = c.unfit
	}
	if r.job.Duplicates == RejectDuplicates {
		would.rejected += would.duplicates
	}
	r.tally.addRows(would)
	if err == nil && rejects.Max > 0 && would.rejected > rejects.Max {
		return errors.New(rejects.overMax())
	}
	return err
}
