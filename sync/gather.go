package sync

import (
	"context"
	"slices"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// syncRange reads what a range has that the destination lacks, and writes it.
// Every read has ended before the write begins.
func (p *pass) syncRange(ctx context.Context, r checkpoint.Range) error {
	span, err := p.span(r)
	if err != nil {
		return err
	}
	b := p.newBatch()
	defer b.close()
	g := gatherer{p, span, p.guest.seat(placeOf(r))}
	err = p.retry(ctx, func() error { return g.gather(ctx, b) })
	if g.seat.leave(); err != nil {
		return err
	}
	return p.deliverRead(ctx, destiny{rng: &r}, b)
}

// gatherer reads one range, with other destinations if it has a seat.
type gatherer struct {
	*pass
	span *connector.Span
	seat *seat
}

func (p gatherer) readRange(ctx context.Context, stage string, selection connector.Selection, each func(table.Row) error) error {
	selection.Span = p.span
	if p.seat == nil {
		return p.inTurn(ctx, stage, &p.tally.source, func(ctx context.Context) error { return p.read(ctx, selection, each) })
	}
	// To hold a turn while it waits could keep a range that the others wait for from its own.
	return p.stage(ctx, stage, &p.tally.source, func(ctx context.Context) error {
		return p.withReferences(p.seat.reader(p.source, p.guest.source))(ctx, selection, each)
	})
}

// mostly reports whether part is so much of whole that picking it out gains nothing.
func mostly(part, whole int64) bool {
	const leastRows = 1000
	return whole >= leastRows && part*10 >= whole*9
}

// gather fills b with the rows of a range that may be new: keys first, and whole
// rows only for the misses.
func (p gatherer) gather(ctx context.Context, b *batch) error {
	b.reset(counts{})
	matchable := !slices.ContainsFunc(p.pairs.sourceKey(), func(c table.Column) bool { return c.Equality == table.Incomparable })
	if matchable && p.job.Mode != Versions && !p.mostlyNew.Load() {
		complete, err := p.gatherMisses(ctx, b)
		if complete || err != nil {
			return err
		}
		b.reset(counts{rowsRead: b.counts.rowsRead})
	}
	return p.readRange(ctx, "fetch", connector.Selection{Columns: p.pairs.from}, b.add)
}

// gatherMisses reports false when the range must be read whole after all: most
// of it is new, a key does not convert, or a key's rows did not come back. So no
// quirk in how the source compares keys can hide a row.
func (p gatherer) gatherMisses(ctx context.Context, b *batch) (complete bool, err error) {
	misses := keyMisses{source: table.NewBuffer(len(p.pairs.sourceKey()), p.bufferLimit())}
	defer misses.source.Close()
	if err := p.readKeys(ctx, &misses, &b.counts); err != nil || misses.unfit {
		return false, err
	}
	picks, err := p.pickMisses(ctx, &misses.keys, &b.counts)
	if err != nil || len(picks) == 0 || mostly(int64(len(picks)), b.counts.keysRead+int64(len(picks))) {
		return len(picks) == 0, err
	}

	b.wanted = make(map[string]bool, len(picks))
	for _, i := range picks {
		b.wanted[string(misses.keys.At(i))] = false
	}
	match := &connector.Keys{Columns: p.pairs.sourceKey(), Rows: &load{rows: misses.source, picks: picks}}
	err = p.readRange(ctx, "fetch", connector.Selection{Columns: p.pairs.from, Match: match}, b.add)
	return b.arrived == len(b.wanted), err
}

// keyMisses are the keys of a range that the cache does not hold, both encoded
// and as the source has them.
type keyMisses struct {
	keys   lookup.Keys
	source *table.Buffer
	// unfit says that some key did not convert.
	unfit bool
}

func (p gatherer) readKeys(ctx context.Context, misses *keyMisses, c *counts) error {
	converter, known := p.pairs.converter(), p.lookup.Cached()
	return p.readRange(ctx, "read keys", connector.Selection{Columns: p.pairs.sourceKey(), KeysOnly: true}, func(row table.Row) error {
		if !converter.encodeKey(row) {
			misses.unfit = true
			return nil
		}
		if known(converter.encoded) {
			c.skipCached()
			return nil
		}
		misses.keys.Add(converter.encoded)
		return misses.source.Append(row)
	})
}

// pickMisses returns the positions of the keys whose rows must be fetched, and
// counts the others.
func (p *pass) pickMisses(ctx context.Context, keys *lookup.Keys, c *counts) (picks []int, err error) {
	var answer lookup.Answer
	if err := p.stage(ctx, "lookup", &p.tally.lookup, func(ctx context.Context) error {
		answer, err = p.lookup.Find(ctx, keys)
		return err
	}); err != nil {
		return nil, err
	}
	answer.BloomNew = 0 // counted when the fetched rows are claimed
	c.note(answer)
	for i, verdict := range answer.Verdicts {
		if p.drops(keys.At(i), verdict, c) {
			c.keysRead++
		} else {
			picks = append(picks, i)
		}
	}
	return picks, nil
}
