package mapping

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"deltasync/internal/job"
	"deltasync/internal/table"
)

// Converter turns source rows into destination rows, one at a time.
type Converter struct {
	Pairs   *Pairing
	scratch table.Scratch
	// unchanged marks the columns that need no conversion.
	unchanged []bool
	// Row and Encoded are the last row and its key, valid until the next.
	Row     table.Row
	Encoded []byte
}

// ConvertKey starts a row.
func (c *Converter) ConvertKey(source table.Row) *Refusal {
	c.scratch.Reset()
	if refused := c.Convert(source, 0, len(c.Pairs.Key)); refused != nil {
		return refused
	}
	if c.Encoded = c.Pairs.Key.Append(c.Encoded[:0], c.Row); len(c.Encoded) > job.LongestKey {
		return &Refusal{Column: c.Pairs.Key[0].Name, Reason: overLimit("a key", len(c.Encoded), job.LongestKey)}
	}
	return nil
}

// EncodeKey is convertKey for a row that goes no further. It reports whether the
// key converts.
func (c *Converter) EncodeKey(source table.Row) bool {
	if len(c.Pairs.Key) == 1 && c.unchanged[0] && source[0].Kind != table.Null && source[0].Kind != table.Faulty {
		c.Encoded = c.Pairs.Key.Append(c.Encoded[:0], source)
		return len(c.Encoded) <= job.LongestKey
	}
	return c.ConvertKey(source) == nil
}

// ConvertRest completes the row that convertKey started.
func (c *Converter) ConvertRest(source table.Row) *Refusal {
	return c.Convert(source, len(c.Pairs.Key), len(c.Pairs.To))
}

func (c *Converter) Convert(source table.Row, start, end int) *Refusal {
	for i := start; i < end; i++ {
		to := &c.Pairs.To[i]
		var err error
		switch v := &source[i]; {
		case v.Kind == table.Faulty:
			return &Refusal{Column: to.Name, Reason: v.CellError()}
		case len(v.Bytes) > job.LargestValue:
			err = overLimit("a value", len(v.Bytes), job.LargestValue)
		case v.Kind == table.Null && (to.Identity || to.NotNull && !c.Pairs.Triggers):
			err = errNull
		case c.unchanged[i]:
			// Field by field: the reader has just stored them so, and a wide load would stall.
			out := &c.Row[i]
			out.Kind, out.Offset, out.Nanos, out.Int, out.Bytes = v.Kind, v.Offset, v.Nanos, v.Int, v.Bytes
		case c.Pairs.Fills[i].localize != nil:
			if c.Row[i], err = c.Pairs.Fills[i].localize(*v); err == nil {
				c.Row[i], err = table.Convert(c.Row[i], &c.Pairs.From[i].Type, &to.Type, &c.scratch)
			}
		default:
			c.Row[i], err = table.Convert(*v, &c.Pairs.From[i].Type, &to.Type, &c.scratch)
		}
		if err != nil {
			return &Refusal{to.Name, withoutValue(err), remedyFor(source[i], &c.Pairs.From[i].Type, &to.Type, err)}
		}
	}
	return nil
}

func (p *Pairing) Converter() *Converter {
	c := &Converter{Pairs: p, Row: make(table.Row, len(p.To)), unchanged: make([]bool, len(p.To))}
	for i := range p.To {
		c.unchanged[i] = table.Unchanged(&p.From[i].Type, &p.To[i].Type) && p.Fills[i].localize == nil
	}
	return c
}

var errNull = errors.New("NULL does not fit a NOT NULL column")

var errOverLimit = errors.New("over deltasync's limit")

func overLimit(what string, size int, limit uint64) error {
	return fmt.Errorf("%s of %s bytes is %w of %s", what, humanize.Comma(int64(size)), errOverLimit, humanize.IBytes(limit))
}
