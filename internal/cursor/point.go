package cursor

import (
	"encoding/binary"
	"math"
	"time"

	"deltasync/internal/table"
)

// Suits reports whether a column of this type can be a cursor.
func Suits(t *table.Type) bool {
	switch t.Kind {
	case table.Int, table.Date, table.Timestamp, table.Instant:
		return true
	case table.Decimal:
		return t.Scale == 0 && t.Precision > 0 || t.Loose
	case table.Binary:
		return t.Length == rowversionBytes
	}
	return t.Loose || t.Kind == table.Any
}

const (
	rowversionBytes = 8
	// clockText is the part of a time in text that all ISO 8601 spellings share.
	clockText = "2006-01-02 15:04:05"
)

// point is a value of a cursor in a form that can be counted with.
type point struct {
	// read is as the source gave it. at is an Int, a Binary or a finite time.
	read, at table.Value
	timed    bool
	column   *table.Type
}

func pointOf(v table.Value, column *table.Type) (point, bool) {
	p := point{read: v, at: v, column: column}
	var err error
	switch v.Kind {
	case table.Int:
	case table.Binary:
		return p, len(v.Bytes) == rowversionBytes
	case table.Decimal:
		p.at, err = table.Convert(v, column, &table.Type{Kind: table.Int, Min: math.MinInt64, Max: math.MaxInt64}, new(table.Scratch))
	case table.Text:
		// The source compares the text, so a fraction or a zone after it does not count.
		v.Bytes = v.Bytes[:min(len(v.Bytes), len(clockText))]
		p.at, err = table.Convert(v, column, &table.Type{Kind: table.Timestamp}, new(table.Scratch))
		p.timed = true
	case table.Date, table.Timestamp, table.Instant:
		p.timed = true
	default:
		return p, false
	}
	return p, err == nil
}

// value returns a bound that the source takes, at or just below the point. Text has
// a space after its date, which sorts before a T, so that it holds for both spellings.
func (p point) value() table.Value {
	switch p.read.Kind {
	case table.Text:
		text := []byte(p.at.Time().Format(clockText))
		return table.Value{Kind: table.Text, Bytes: text[:min(len(text), max(len(p.read.Bytes), len(time.DateOnly)))]}
	case table.Decimal:
		return table.Value{Kind: table.Decimal, Bytes: table.AppendText(nil, p.at)}
	}
	return p.at
}

// fitted returns value, or NULL if the column cannot hold it.
func (p point) fitted() table.Value {
	if p.read.Kind == table.Text {
		return p.value()
	}
	v, err := table.Convert(p.value(), p.column, p.column, new(table.Scratch))
	if err != nil {
		return table.Value{}
	}
	return v
}

// step is the distance between neighbouring times of the column.
func (p point) step() time.Duration {
	switch {
	case p.at.Kind == table.Date || p.read.Kind == table.Text && len(p.read.Bytes) <= len(time.DateOnly):
		return 24 * time.Hour
	case p.column.Scale < 0 || p.read.Kind == table.Text && len(p.read.Bytes) < len(clockText):
		return time.Minute
	}
	return time.Second / time.Duration(math.Pow10(p.column.Scale))
}

// resolution is how long rows may go on being given one time.
func (p point) resolution() time.Duration { return max(p.step(), time.Second) }

// settling is how long the point must have been the highest before no row can
// sort below it. Text with a T sorts after all of its day that has a space.
func (p point) settling() time.Duration {
	if p.read.Kind == table.Text && len(p.read.Bytes) > len(time.DateOnly) && p.read.Bytes[len(time.DateOnly)] != ' ' {
		return 25 * time.Hour
	}
	return p.resolution() + p.repeat()
}

func (p point) shifted(by time.Duration) point {
	p.at = table.TimeValue(p.at.Kind, p.at.Time().Add(by))
	return p
}

// back moves a time by at least overlap, to a whole second, minute or day.
func (p point) back(overlap time.Duration) point {
	if overlap > 0 {
		p.at = table.TimeValue(p.at.Kind, p.at.Time().Add(-overlap).Truncate(p.resolution()))
	}
	return p
}

// successor returns a bound that leaves out the point and no value above it, or
// the point itself where there is none.
func (p point) successor() table.Value {
	next := p
	switch {
	case p.read.Kind == table.Text:
		return table.TextValue(string(p.read.Bytes) + " ")
	case p.at.Kind == table.Binary:
		return table.Value{Kind: table.Binary, Bytes: binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(p.at.Bytes)+1)}
	case p.timed:
		// A column with uneven steps rounds a small one away, but never skips its next value.
		for range 3 {
			next = next.shifted(p.step())
			if v, ok := pointOf(next.fitted(), p.column); ok && v.compare(p) > 0 {
				return v.read
			}
		}
	case p.at.Int < math.MaxInt64:
		if next.at.Int++; !next.fitted().IsNull() {
			return next.fitted()
		}
	}
	return p.read
}

// firstGuess stands in for the value of an overlap ago, which a first run lacks.
func (p point) firstGuess() table.Value {
	const values = 1000
	if p.at.Kind == table.Binary {
		n := binary.BigEndian.Uint64(p.at.Bytes)
		return table.Value{Kind: table.Binary, Bytes: binary.BigEndian.AppendUint64(nil, n-min(n, values))}
	}
	p.at.Int = max(p.at.Int, math.MinInt64+values) - values
	return p.fitted()
}
