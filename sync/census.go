package sync

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"deltasync/internal/connector"
	"deltasync/internal/spill"
	"deltasync/internal/table"
)

// census counts the rows of each business key by sorting them on disk. It shares
// nothing with the lookup, so it can check the lookup's work.
type census struct {
	// destination adds the destination's rows to the source's, unless noSource.
	destination, noSource bool
	// source, if set, is read in place of the session's, and match narrows it.
	source connector.Source
	match  *connector.Keys
	// values also hashes the columns outside the key.
	values bool
	each   func(*keyCount) error
	// refused, if set, hears of each key that does not convert, once it is counted.
	refused func(label string, why *refusal) error

	// unfit counts the source rows whose key does not convert, with a few samples.
	unfit        int64
	unfitSamples []string

	sorter         *spill.Sorter
	record, folded []byte
}

const (
	mostSamples = 10
	// A record is the hash of the folded key, the key's length, the key, the side
	// and the hash of the values, so that keys which may be equal sort together.
	// A version adds its number and whether it is a tombstone.
	recordHead, recordTail  = 8 + 4, 1 + 8
	inSource, inDestination = 0, 1
	// unfoldable stands for the hash of a key that may equal any other. It sorts first.
	unfoldable = 0
)

func (s *session) takeCensus(ctx context.Context, c *census) error {
	defer func() { c.sorter.Close() }()
	c.sorter = new(spill.Sorter)
	if err := s.retry(ctx, func() error {
		c.sorter.Close()
		c.sorter, c.unfit, c.unfitSamples = &spill.Sorter{Memory: min(s.rangeMemory(), 32<<20)}, 0, nil
		if err := s.countSource(ctx, c); err != nil {
			return err
		}
		return s.countDestination(ctx, c)
	}); err != nil {
		return err
	}
	merger := &merger{session: s, census: c}
	if err := c.sorter.Each(func(record []byte) error { return merger.add(ctx, record) }); err != nil {
		return err
	}
	return merger.finish(ctx)
}

func (s *session) countSource(ctx context.Context, c *census) error {
	if c.noSource {
		return nil
	}
	pairs := s.pairs.existing(c.values)
	converter := pairs.converter()
	read := s.withReferences(s.paced(cmp.Or(c.source, s.source)))
	return read(ctx, connector.Selection{Columns: pairs.from, Match: c.match, KeysOnly: !c.values}, func(row table.Row) error {
		if why := converter.convertKey(row); why != nil {
			if c.unfit++; c.unfit <= mostSamples {
				c.unfitSamples = append(c.unfitSamples, pairs.label(row))
			}
			if c.refused != nil {
				return c.refused(pairs.label(row), why)
			}
			return nil
		}
		var hash uint64 // 0 for a row that does not convert, and so is like no other
		if c.values && converter.convertRest(row) == nil {
			hash = c.hashValues(pairs, converter.row)
		}
		return c.add(pairs.key, converter.encoded, inSource, hash, nil)
	})
}

func (s *session) countDestination(ctx context.Context, c *census) error {
	if !c.destination || !s.tableExists() {
		return nil
	}
	pairs, stamps, versions := s.pairs.existing(c.values), s.pairs.stampReader(), s.job.Mode == Versions
	var key, version []byte
	return blame("destination", s.destination.Scan(ctx, slices.Concat(pairs.to, stamps.columns), pairs.scope, !c.values && !versions, func(row table.Row) error {
		var hash uint64
		if c.values {
			hash = c.hashValues(pairs, row[:len(pairs.to)])
		}
		if versions {
			stored := stamps.read(row)
			version = append(binary.BigEndian.AppendUint64(version[:0], uint64(stored.number)), byte(table.BoolValue(stored.deleted).Int))
		}
		key = pairs.key.Append(key[:0], row)
		return c.add(pairs.key, key, inDestination, hash, version)
	}))
}

// existing returns the pairing cut down to the key and, with values, the other
// copied columns that the destination has today.
func (p *pairing) existing(values bool) *pairing {
	cut := &pairing{key: p.key, scope: p.scope, triggers: p.triggers}
	for i, to := range p.to {
		if i < len(p.key) || values && p.fills[i].Generate == "" && !slices.Contains(namesOf(p.lacking), to.Name) {
			cut.from, cut.to, cut.fills = append(cut.from, p.from[i]), append(cut.to, to), append(cut.fills, p.fills[i])
		}
	}
	return cut
}

func (c *census) hashValues(pairs *pairing, row table.Row) uint64 {
	c.record = c.record[:0]
	for i := len(pairs.key); i < len(row); i++ {
		c.record = table.AppendRow(c.record, table.Row{table.Canonical(row[i], pairs.to[i].Type.Loose)})
	}
	return xxh3.Hash(c.record) | 1
}

func (c *census) add(columns table.Key, key []byte, side byte, hash uint64, version []byte) error {
	folded, known := key, true
	if columns.Equality() != table.Bytewise {
		c.folded, known = columns.Fold(c.folded[:0], key)
		folded = c.folded
	}
	var group uint64 = unfoldable
	if known {
		group = xxh3.Hash(folded) | 1
	}
	c.record = binary.BigEndian.AppendUint64(c.record[:0], group)
	c.record = binary.BigEndian.AppendUint32(c.record, uint32(len(key)))
	c.record = binary.BigEndian.AppendUint64(append(append(c.record, key...), side), hash)
	c.record = append(c.record, version...)
	return c.sorter.Add(c.record)
}
