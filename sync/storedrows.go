package sync

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// rowPair is a row of the source, converted, and the stored row that has its key.
type rowPair struct {
	key            []byte
	source, stored table.Row
}

// pairWithStored returns the source's first rows that want accepts, at most so many or with -1 all,
// less those whose key the destination lacks. They have the columns of pairs.
func (s *session) pairWithStored(ctx context.Context, pairs *pairing, most int, want func(key []byte) bool) (rows []rowPair, err error) {
	converter := pairs.converter()
	err = s.retry(ctx, func() error {
		var keys lookup.Keys
		rows = nil
		err := s.read(ctx, connector.Selection{Columns: pairs.from}, func(row table.Row) error {
			if converter.convertKey(row) != nil || !want(converter.encoded) || converter.convertRest(row) != nil {
				return nil
			}
			keys.Add(converter.encoded)
			if rows = append(rows, rowPair{key: bytes.Clone(converter.encoded), source: converter.row.Clone()}); len(rows) == most {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) || len(rows) == 0 {
			return err
		}
		spelt, origin := pairs.spellings(&keys)
		return blame("destination", s.destination.Fetch(ctx, pairs.to, spelt, pairs.scope, func(key int, row table.Row) error {
			rows[origin(key)].stored = row.Clone()
			return nil
		}))
	})
	return slices.DeleteFunc(rows, func(r rowPair) bool { return r.stored == nil }), err
}

// telling returns the positions of the columns whose stored value says which source row
// it came from. A lookup, an expression or the server's parser may give another
// value for the same row, so expressions count only where there is nothing else.
func (p *pairing) telling() []int {
	var plain, computed []int
	for i := len(p.key); i < len(p.to); i++ {
		switch to := &p.to[i].Type; {
		case p.fills[i].Lookup != nil:
		case p.fills[i].Column == "" || to.Dialect == "postgres" && to.Kind == table.Text && to.Charset == "":
			computed = append(computed, i)
		default:
			plain = append(plain, i)
		}
	}
	if len(plain) == 0 {
		return computed
	}
	return plain
}

func sameValue(a, b table.Value, column *table.Column) bool {
	spelt := func(v table.Value) []byte {
		return table.AppendRow(nil, table.Row{table.Canonical(v, column.Type.Loose)})
	}
	return bytes.Equal(spelt(a), spelt(b))
}
