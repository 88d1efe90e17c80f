package sync

import (
	"bytes"
	"context"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// rowsMayMove reports whether an update can take a row from a range that is yet to be
// read into one that has been. A row whose key or primary key changes is a new row,
// and a cursor or feed that sees the update brings the row by itself.
func (p *pass) rowsMayMove() bool {
	return !p.plan.Streamed && len(p.plan.Ranges) > 1 && p.feed == nil && p.chunkInKey() < 0 && !p.chunk.Identity &&
		!slices.Contains(primaryKey(p.source.Shape()), p.chunk.Name) && (p.cursor == nil || p.cursor.Name != p.chunk.Name)
}

// syncMoved reads all the keys at once, and goes back for those that no range had.
func (p *pass) syncMoved(ctx context.Context) error {
	incomparable := slices.ContainsFunc(p.pairs.sourceKey(), func(c table.Column) bool { return c.Equality == table.Incomparable })
	if !p.rowsMayMove() || incomparable {
		return nil
	}
	misses := table.NewBuffer(len(p.pairs.sourceKey()), p.bufferLimit())
	defer misses.Close()
	converter := p.pairs.converter()
	if err := p.retry(ctx, func() error {
		misses.Close()
		cached := p.lookup.Cached()
		if p.job.Mode == Versions {
			cached = p.latest.Met
		}
		return p.inTurn(ctx, "read keys", &p.tally.source, func(ctx context.Context) error {
			return p.read(ctx, connector.Selection{Columns: p.pairs.sourceKey(), KeysOnly: true}, func(row table.Row) error {
				if !converter.encodeKey(row) || cached(converter.encoded) || p.rejectedKeys.count(string(converter.encoded)) > 0 {
					return nil
				}
				return misses.Append(row)
			})
		})
	}); err != nil {
		return err
	}
	for start := 0; start < misses.Len(); start += p.questionsAtOnce() {
		var questions []question
		for i := start; i < min(start+p.questionsAtOnce(), misses.Len()); i++ {
			row, err := misses.At(i)
			if err != nil {
				return err
			}
			converter.encodeKey(row)
			questions = append(questions, question{source: row.Clone(), key: bytes.Clone(converter.encoded)})
		}
		if err := p.syncAbsent(ctx, questions); err != nil {
			return err
		}
	}
	return nil
}

// syncAbsent copies the rows of those keys that the destination lacks. For Versions,
// buryMissing goes back for the live keys that no range had.
func (p *pass) syncAbsent(ctx context.Context, questions []question) error {
	var keys lookup.Keys
	for _, q := range questions {
		keys.Add(q.key)
	}
	present, err := p.areLive(ctx, &keys)
	if err != nil {
		return err
	}
	var absent []question
	for i, q := range questions {
		if !present[i] && p.suspects[string(q.key)] == 0 {
			absent = append(absent, q)
		}
	}
	if len(absent) == 0 {
		return nil
	}
	b, err := p.revisit(ctx, absent)
	if err != nil {
		return err
	}
	defer b.close()
	return p.deliver(ctx, destiny{}, b)
}

// areLive says for each key whether the destination has it, and not as deleted.
func (p *pass) areLive(ctx context.Context, keys *lookup.Keys) ([]bool, error) {
	live := make([]bool, keys.Len())
	if p.job.Mode == Versions {
		heads, err := p.fetchHeads(ctx, keys, false)
		for i := range heads {
			live[i] = heads[i].live()
		}
		return live, err
	}
	answer, err := p.lookup.Find(ctx, keys)
	for i, verdict := range answer.Verdicts {
		live[i] = verdict != lookup.New
	}
	return live, err
}
