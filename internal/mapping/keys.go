package mapping

import (
	"bytes"
	"regexp"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/job"
	"deltasync/internal/reference"
	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// decodedKeys shows encoded keys to a connector as rows.
type decodedKeys struct {
	*lookup.Keys
	key table.Key
	row table.Row
}

func (d decodedKeys) At(i int) (table.Row, error) {
	d.key.Decode(d.row, d.Keys.At(i))
	return d.row, nil
}

func (p *Pairing) Decode(keys *lookup.Keys) connector.Keys {
	return connector.Keys{Columns: p.Key, Rows: decodedKeys{keys, p.Key, make(table.Row, len(p.Key))}}
}

// LabelKey shows an encoded key.
func (p *Pairing) LabelKey(key []byte) string {
	row := make(table.Row, len(p.Key))
	p.Key.Decode(row, key)
	return p.Label(row)
}

// IntegerKey reports whether the key ends in an integer, which bitmaps suit.
func (p *Pairing) IntegerKey() bool { return p.Key[len(p.Key)-1].Type.Kind == table.Int }

// KeyLookedUp reports whether a reference decides some part of the key.
func (p *Pairing) KeyLookedUp() bool {
	return slices.ContainsFunc(p.From[:len(p.Key)], reference.Virtual)
}

// SourceKey returns what is read for the key, and then the inputs of its lookups.
// The source finds a row again by these.
func (p *Pairing) SourceKey() []table.Column {
	return append(slices.Clip(p.From[:len(p.Key)]), p.From[len(p.To):len(p.From)-p.cursors]...)
}

// AppendSourceKey encodes the sourceKey of a whole row, for the state tables. A
// looked-up value is left NULL, since it may be another by the time it is read.
func (p *Pairing) AppendSourceKey(dst []byte, row table.Row) []byte {
	if len(row) == 0 || !p.KeyLookedUp() {
		return table.AppendRow(dst, row[:min(len(row), len(p.Key))])
	}
	for i := range p.Key {
		part := row[i : i+1]
		if reference.Virtual(p.From[i]) {
			part = table.Row{{}}
		}
		dst = table.AppendRow(dst, part)
	}
	return table.AppendRow(dst, row[len(p.To):min(len(row), len(p.From)-p.cursors)])
}

// KeyReverses reports whether a stored key converts back to the source's own.
func (p *Pairing) KeyReverses() bool {
	if p.KeyLookedUp() {
		return false
	}
	for i := range p.Key {
		from, to := &p.From[i].Type, &p.To[i].Type
		if !table.Unchanged(from, to) && (from.Kind != table.Int || to.Kind != table.Int) {
			return false
		}
	}
	return true
}

func (p *Pairing) KeyedByLine() bool {
	return slices.ContainsFunc(p.Fills[:len(p.Key)], func(f Fill) bool { return f.Generate == job.GenerateLine })
}

// KeyPair is a key to ask the source about.
type KeyPair struct {
	// Source is the key as the source has it, and nil if it cannot have it.
	Source table.Row
	// Key is as the destination has it, and nil if it does not convert or is yet to be looked up.
	Key []byte
}

// FromSource returns the KeyPair for an encoded key of the source.
func (c *Converter) FromSource(encoded string) (KeyPair, error) {
	pair := KeyPair{Source: make(table.Row, len(c.Pairs.SourceKey()))}
	if table.DecodeRow(pair.Source, []byte(encoded)) != nil {
		return pair, state.ErrDamagedRetry
	}
	if !c.Pairs.KeyLookedUp() && c.ConvertKey(pair.Source) == nil {
		pair.Key = bytes.Clone(c.Encoded)
	}
	return pair, nil
}

// FromDestination returns the KeyPair for a key of the destination.
func (p *Pairing) FromDestination(key []byte) KeyPair {
	if p.KeyLookedUp() {
		return KeyPair{Key: bytes.Clone(key)}
	}
	pair := KeyPair{Source: make(table.Row, len(p.Key)), Key: bytes.Clone(key)}
	p.Key.Decode(pair.Source, pair.Key)
	for i, v := range pair.Source {
		var err error
		if pair.Source[i], err = table.Convert(v, &p.To[i].Type, &p.From[i].Type, new(table.Scratch)); err != nil {
			return KeyPair{Key: pair.Key}
		}
	}
	return pair
}

func SourceKeysOf(pairs []KeyPair) (keys table.List) {
	for _, pair := range pairs {
		if pair.Source != nil {
			keys = append(keys, pair.Source)
		}
	}
	return keys
}

var fixedText = regexp.MustCompile(`(?i)^(n?char|character|bpchar)\(\d+\)$`)

// AllowSpellings lets the key match rows that another program stored: SQL's own
// INSERT drops the padding of a char(n), and SQLite keeps a time as it is spelt.
func (p *Pairing) AllowSpellings() {
	// A probe asks for every combination, so only so many parts may vary.
	const mostTimes, mostPadded = 2, 6
	isTime := func(t *table.Type) bool { return t.Kind == table.Timestamp || t.Kind == table.Instant }
	p.Key = slices.Clone(p.Key)
	times, padded := 0, 0
	for i := range p.Key {
		switch from, to := &p.From[i], &p.Key[i]; {
		case to.Type.Loose && (isTime(&from.Type) || isTime(&to.Type)) && times < mostTimes:
			to.Spelling.Time, times = new(table.TimeFormats), times+1
		case from.PadSpace && !to.PadSpace && fixedText.MatchString(from.Type.Native) && padded < mostPadded:
			to.Spelling.PadTo, padded = from.Type.Length, padded+1
		}
	}
}

func (p *Pairing) HasSpellings() bool {
	return slices.ContainsFunc(p.Key, func(c table.Column) bool { return c.Spelling != table.Spelling{} })
}

// Spellings returns keys in all the ways that the destination may have them, and
// for each of those the position of its key.
func (p *Pairing) Spellings(keys *lookup.Keys) (connector.Keys, func(int) int) {
	if !p.HasSpellings() {
		return p.Decode(keys), func(i int) int { return i }
	}
	var all table.List
	var origins []int
	row := make(table.Row, len(p.Key))
	for i := range keys.Len() {
		p.Key.Decode(row, keys.At(i))
		rows := table.List{nil}
		for part, v := range row {
			var longer table.List
			for _, spelt := range p.Key[part].Spelling.All(v) {
				for _, start := range rows {
					longer = append(longer, append(slices.Clip(start), spelt))
				}
			}
			rows = longer
		}
		all, origins = append(all, rows...), append(origins, slices.Repeat([]int{i}, len(rows))...)
	}
	return connector.Keys{Columns: p.Key, Rows: all}, func(i int) int { return origins[i] }
}

// ProbeSpellings says for each key whether probe finds any of its spellings.
func (p *Pairing) ProbeSpellings(keys *lookup.Keys, probe func(connector.Keys) ([]bool, error)) ([]bool, error) {
	spelt, origin := p.Spellings(keys)
	answers, err := probe(spelt)
	if err != nil {
		return nil, connector.Blame("destination", err)
	}
	found := make([]bool, keys.Len())
	for i, has := range answers {
		found[origin(i)] = found[origin(i)] || has
	}
	return found, nil
}

// Matchable reports whether the source can be asked for rows by their SourceKey.
func (p *Pairing) Matchable() bool {
	return !slices.ContainsFunc(p.SourceKey(), func(c table.Column) bool { return c.Equality == table.Incomparable })
}

// KeysOf returns the keys as the destination has them.
func KeysOf(pairs []KeyPair) *lookup.Keys {
	keys := new(lookup.Keys)
	for _, pair := range pairs {
		keys.Add(pair.Key)
	}
	return keys
}
