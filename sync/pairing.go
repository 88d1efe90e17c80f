package sync

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// pairing is what fills each column of the destination.
type pairing struct {
	// from[i] is read for to[i]. The key comes first. from ends with the inputs of
	// the key's lookups, which fill nothing.
	from, to []table.Column
	fills    []fill
	// key is the start of to: the business key without its constants, which are
	// in scope. keyNames has both.
	key      table.Key
	scope    []connector.Constant
	keyNames []string
	made     []madeColumn

	// lacking are the columns that must be made before a write.
	lacking  []table.Column
	unpaired Unpaired
	// zone is nil unless some time may gain or lose a zone.
	zone *timeZone
	// storedZone is that of the last run, if it is known.
	storedZone *string
	// triggers says that the destination may fill in a NULL by itself.
	triggers bool
}

// written returns the columns of an insert: to, and then made.
func (p *pairing) written() []table.Column {
	columns := slices.Clone(p.to)
	for _, made := range p.made {
		columns = append(columns, made.to)
	}
	return columns
}

// sourceName is the name under which users know value i of a row.
func (p *pairing) sourceName(i int) string { return cmp.Or(p.from[i].Name, p.to[i].Name) }

// label shows the key of a row, as read or as converted.
func (p *pairing) label(row table.Row) string {
	named := make([]table.Column, len(p.key))
	for i := range named {
		named[i].Name = p.sourceName(i)
	}
	return table.Label(named, row[:len(named)])
}

func (p *pairing) list() []Pair {
	var pairs []Pair
	for i, to := range p.to {
		pairs = append(pairs, Pair{to.Name, to.Type.Native, p.fills[i].String(), p.from[i].Type.Native, i < len(p.key)})
	}
	for _, made := range p.made {
		pairs = append(pairs, Pair{made.to.Name, made.to.Type.Native, made.String(), "", slices.Contains(p.keyNames, made.to.Name)})
	}
	return pairs
}

// refusal is why a row cannot be inserted.
type refusal struct {
	// column is empty when no one column is to blame.
	column string
	reason error
	// remedy is set when something other than correcting the row would help.
	remedy string
}

// converter turns source rows into destination rows, one at a time.
type converter struct {
	*pairing
	scratch table.Scratch
	// unchanged marks the columns that need no conversion.
	unchanged []bool
	// row and encoded are the last row and its key, valid until the next.
	row     table.Row
	encoded []byte
}

func (p *pairing) converter() *converter {
	c := &converter{pairing: p, row: make(table.Row, len(p.to)), unchanged: make([]bool, len(p.to))}
	for i := range p.to {
		c.unchanged[i] = table.Unchanged(&p.from[i].Type, &p.to[i].Type) && p.fills[i].localize == nil
	}
	return c
}

// convertKey starts a row.
func (c *converter) convertKey(source table.Row) *refusal {
	c.scratch.Reset()
	if refused := c.convert(source, 0, len(c.key)); refused != nil {
		return refused
	}
	if c.encoded = c.key.Append(c.encoded[:0], c.row); len(c.encoded) > longestKey {
		return &refusal{column: c.key[0].Name, reason: overLimit("a key", len(c.encoded), longestKey)}
	}
	return nil
}

// encodeKey is convertKey for a row that goes no further. It reports whether the
// key converts.
func (c *converter) encodeKey(source table.Row) bool {
	if len(c.key) == 1 && c.unchanged[0] && source[0].Kind != table.Null && source[0].Kind != table.Flawed {
		c.encoded = c.key.Append(c.encoded[:0], source)
		return len(c.encoded) <= longestKey
	}
	return c.convertKey(source) == nil
}

// convertRest completes the row that convertKey started.
func (c *converter) convertRest(source table.Row) *refusal {
	return c.convert(source, len(c.key), len(c.to))
}

var errNull = errors.New("NULL does not fit a NOT NULL column")

func (c *converter) convert(source table.Row, start, end int) *refusal {
	for i := start; i < end; i++ {
		to := &c.to[i]
		var err error
		switch v := &source[i]; {
		case v.Kind == table.Flawed:
			return &refusal{column: to.Name, reason: v.Flaw()}
		case len(v.Bytes) > largestValue:
			err = overLimit("a value", len(v.Bytes), largestValue)
		case v.Kind == table.Null && (to.Identity || to.NotNull && !c.triggers):
			err = errNull
		case c.unchanged[i]:
			// Field by field: the reader has just stored them so, and a wide load would stall.
			out := &c.row[i]
			out.Kind, out.Offset, out.Nanos, out.Int, out.Bytes = v.Kind, v.Offset, v.Nanos, v.Int, v.Bytes
		case c.fills[i].localize != nil:
			if c.row[i], err = c.fills[i].localize(*v); err == nil {
				c.row[i], err = table.Convert(c.row[i], &c.from[i].Type, &to.Type, &c.scratch)
			}
		default:
			c.row[i], err = table.Convert(*v, &c.from[i].Type, &to.Type, &c.scratch)
		}
		if err != nil {
			return &refusal{to.Name, withoutValue(err), remedyFor(source[i], &c.from[i].Type, &to.Type, err)}
		}
	}
	return nil
}

var errOverLimit = errors.New("over deltasync's limit")

func overLimit(what string, size int, limit uint64) error {
	return fmt.Errorf("%s of %s bytes is %w of %s", what, humanize.Comma(int64(size)), errOverLimit, humanize.IBytes(limit))
}

// integerKey reports whether the key ends in an integer, which bitmaps suit.
func (p *pairing) integerKey() bool { return p.key[len(p.key)-1].Type.Kind == table.Int }
