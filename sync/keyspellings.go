package sync

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/lookup"
)

var fixedText = regexp.MustCompile(`(?i)^(n?char|character|bpchar)\(\d+\)$`)

// allowSpellings lets the key match rows that another program stored: SQL's own
// INSERT drops the padding of a char(n), and SQLite keeps a time as it is spelt.
func (p *pairing) allowSpellings() {
	// A probe asks for every combination, so only so many parts may vary.
	const mostTimes, mostPadded = 2, 6
	isTime := func(t *table.Type) bool { return t.Kind == table.Timestamp || t.Kind == table.Instant }
	p.key = slices.Clone(p.key)
	times, padded := 0, 0
	for i := range p.key {
		switch from, to := &p.from[i], &p.key[i]; {
		case to.Type.Loose && (isTime(&from.Type) || isTime(&to.Type)) && times < mostTimes:
			to.Spelling.Time, times = true, times+1
		case from.PadSpace && !to.PadSpace && fixedText.MatchString(from.Type.Native) && padded < mostPadded:
			to.Spelling.PadTo, padded = from.Type.Length, padded+1
		}
	}
}

func (p *pairing) hasSpellings() bool {
	return slices.ContainsFunc(p.key, func(c table.Column) bool { return c.Spelling != table.Spelling{} })
}

// checkAdoptedSpellings precedes the first run of Versions. All the versions of a key
// must be spelt alike, or queries of the history would take them for two keys.
func (s *session) checkAdoptedSpellings(ctx context.Context) error {
	lenient := *s.pairs
	if lenient.allowSpellings(); s.job.Mode != Versions || !lenient.hasSpellings() {
		return nil
	}
	var first table.Row
	if err := s.retry(ctx, func() (err error) {
		first, err = s.destination.First(ctx, s.pairs.key, s.pairs.scope)
		return blame("destination", err)
	}); first == nil || err != nil {
		return err
	}
	// unmatched holds the keys that only one side has, and whether that is the source.
	unmatched, row := make(map[string]bool), make(table.Row, len(s.pairs.key))
	return s.takeCensus(ctx, &census{destination: true, each: func(key *keyCount) error {
		inSource := key.source > 0
		if inSource == key.live() {
			return nil
		}
		s.pairs.key.Decode(row, key.spellings[0])
		plain := string(lenient.key.Append(nil, row))
		if other, met := unmatched[plain]; met && other != inSource {
			return fmt.Errorf("row %s: the source and the destination pad or spell this key differently, which would split its history; "+
				"give it the destination's spelling with {sql: …} in destination.map, such as rtrim for a char(n)", s.pairs.label(row))
		}
		unmatched[plain] = inSource
		return nil
	}})
}

// spellings returns keys in all the ways that the destination may have them, and
// for each of those the position of its key.
func (p *pairing) spellings(keys *lookup.Keys) (connector.Keys, func(int) int) {
	if !p.hasSpellings() {
		return p.decode(keys), func(i int) int { return i }
	}
	var all table.List
	var origins []int
	row := make(table.Row, len(p.key))
	for i := range keys.Len() {
		p.key.Decode(row, keys.At(i))
		rows := table.List{nil}
		for part, v := range row {
			var longer table.List
			for _, spelt := range p.key[part].Spelling.All(v) {
				for _, start := range rows {
					longer = append(longer, append(slices.Clip(start), spelt))
				}
			}
			rows = longer
		}
		all, origins = append(all, rows...), append(origins, slices.Repeat([]int{i}, len(rows))...)
	}
	return connector.Keys{Columns: p.key, Rows: all}, func(i int) int { return origins[i] }
}

// probeSpellings says for each key whether probe finds any of its spellings.
func (p *pairing) probeSpellings(keys *lookup.Keys, probe func(connector.Keys) ([]bool, error)) ([]bool, error) {
	spelt, origin := p.spellings(keys)
	answers, err := probe(spelt)
	if err != nil {
		return nil, blame("destination", err)
	}
	found := make([]bool, keys.Len())
	for i, has := range answers {
		found[origin(i)] = found[origin(i)] || has
	}
	return found, nil
}
