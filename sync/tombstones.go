package sync

import (
	"context"
	"errors"
	"io"

	"deltasync/internal/spill"
	"deltasync/internal/state"
	"deltasync/internal/table"
)

// buryMissing ends a sweep of Versions. A live key that it did not see is only a
// candidate, and gets its tombstone once the source, asked for it, lacks it.
func (p *pass) buryMissing(ctx context.Context) error {
	if p.job.Mode != Versions || p.kind != state.Sweep {
		return nil
	}
	if p.job.Sweep.Never && p.cursor != nil && !p.options.Sweep {
		p.log.InfoContext(ctx, "this sweep writes no tombstones, since the job has sweep: never; run --sweep writes them")
		return nil
	}
	var live int64
	var candidates spill.File
	defer candidates.Close()
	if err := p.stage(ctx, "find deletes", &p.tally.lookup, func(ctx context.Context) (err error) {
		listed := false
		if !p.resumed && p.pairs.keyReverses() {
			listed, err = p.latest.Unseen(candidates.AppendRecord)
		} else if !p.resumed {
			// The source may spell a key otherwise than it is asked for, so only a
			// second look at all its keys shows that one is gone.
			some := false
			listed, _ = p.latest.Unseen(func([]byte) error { some = true; return errEnough })
			listed = listed && !some
		}
		if listed || err != nil {
			live = p.latest.Live()
			return err
		}
		live, err = p.listLive(ctx, &census{destination: true}, &candidates)
		return err
	}); err != nil {
		return err
	}
	if err := p.checkMissing(ctx, &candidates, live); err != nil {
		return err
	}
	started := false
	return p.inBatches(&candidates, func(questions []question) error {
		if started && p.timeIsUp() {
			return errPaused
		}
		started = true
		b, err := p.revisit(ctx, questions)
		if err != nil {
			return err
		}
		defer b.close()
		return p.deliverRead(ctx, destiny{}, b)
	})
}

// keyReverses reports whether a stored key converts back to the source's own.
func (p *pairing) keyReverses() bool {
	if p.keyLookedUp() {
		return false
	}
	for i := range p.key {
		from, to := &p.from[i].Type, &p.to[i].Type
		if !table.Unchanged(from, to) && (from.Kind != table.Int || to.Kind != table.Int) {
			return false
		}
	}
	return true
}

// buryAll follows a source that was truncated.
func (p *pass) buryAll(ctx context.Context) error {
	var live spill.File
	defer live.Close()
	keys, err := p.listLive(ctx, &census{destination: true, noSource: true}, &live)
	if err != nil {
		return err
	}
	if !p.mayDelete(keys, keys) {
		return p.tooManyDeletes("the source was truncated, which deletes", keys, keys)
	}
	return p.inBatches(&live, func(questions []question) error {
		b := p.newBatch()
		defer b.close()
		if err := p.addTombstones(ctx, b, questions); err != nil {
			return err
		}
		return p.deliver(ctx, destiny{}, b)
	})
}

// listLive writes out the live keys that a census finds in the destination alone,
// and returns how many are live in all.
func (p *pass) listLive(ctx context.Context, c *census, keys *spill.File) (live int64, err error) {
	c.each = func(key *keyCount) (err error) {
		if !key.live() {
			return nil
		}
		if live++; key.source == 0 {
			for _, spelling := range key.spellings {
				err = errors.Join(err, keys.AppendRecord(spelling))
			}
		}
		return err
	}
	err = p.takeCensus(ctx, c)
	return live, err
}

func (p *pass) inBatches(keys *spill.File, each func([]question) error) error {
	if keys.Size() == 0 {
		return nil
	}
	var questions []question
	for records := keys.Records(0, keys.Size()); ; {
		key, err := records.Next()
		if errors.Is(err, io.EOF) {
			return each(questions)
		}
		if err == nil && len(questions) == p.questionsAtOnce() {
			err, questions = each(questions), nil
		}
		if err != nil {
			return err
		}
		questions = append(questions, p.pairs.fromDestination(key))
	}
}
