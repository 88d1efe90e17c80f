// Package table holds what every database shares: column types, values, exact
// conversion between them, row buffers and the encoding of business keys.
package table

import (
	"math"
	"time"
)

// Kind is a family of values. The numbers are part of the stored format,
// because range bounds are stored with them.
type Kind uint8

// The kinds of value, and the fields of Value that each one uses.
const (
	Null      Kind = 0
	Bool      Kind = 1  // Int is 0 or 1
	Int       Kind = 2  // Int
	Float     Kind = 3  // Int holds the bits of a float64
	Decimal   Kind = 4  // Bytes is plain digits such as -12.50, or NaN, Infinity or -Infinity
	Text      Kind = 5  // Bytes is UTF-8
	Binary    Kind = 6  // Bytes
	UUID      Kind = 7  // Bytes is 16 bytes in the order of the text form
	Date      Kind = 8  // Int is the Unix time of its midnight
	Time      Kind = 9  // Int is seconds since midnight; Nanos
	Timestamp Kind = 10 // Int is the wall clock read as Unix time; Nanos
	Instant   Kind = 11 // Int is Unix time; Nanos; Offset

	// Any describes a column whose values may be of any kind.
	Any Kind = 12
	// Unsupported describes a column that can be neither read nor written.
	Unsupported Kind = 13
	// Faulty is a cell that could not be read or looked up. Bytes holds a CellError.
	Faulty Kind = 14
)

// Value.Int of a Date, Timestamp or Instant that is infinite.
const (
	Forever     int64 = math.MaxInt64
	Immemorial  int64 = math.MinInt64
	secondsADay       = 86400
)

var kindNames = [...]string{
	"NULL", "boolean", "integer", "float", "decimal", "text", "binary", "UUID",
	"date", "time", "timestamp", "timestamp with time zone", "any", "unsupported", "flawed",
}

func (k Kind) String() string { return kindNames[k] }

// Value is one cell. The zero Value is NULL.
type Value struct {
	Kind Kind
	// Missed marks a looked-up value with the lookups behind it that found no row. It
	// is no part of the value, and no encoding keeps it.
	Missed uint8
	Offset int16 // minutes east of UTC
	Nanos  int32 // 0 to 999,999,999
	Int    int64
	Bytes  []byte
}

// Row is one value per column. A Row handed to a callback, and the bytes of its
// values, are valid only until the callback returns.
type Row []Value

// IntValue returns n as a value.
func IntValue(n int64) Value { return Value{Kind: Int, Int: n} }

// FloatValue returns f as a value.
func FloatValue(f float64) Value { return Value{Kind: Float, Int: int64(math.Float64bits(f))} }

// TextValue returns a copy of s as a value.
func TextValue(s string) Value { return Value{Kind: Text, Bytes: []byte(s)} }

// BoolValue returns b as a value.
func BoolValue(b bool) Value {
	if b {
		return Value{Kind: Bool, Int: 1}
	}
	return Value{Kind: Bool}
}

// TimeValue returns t as a Date, Time, Timestamp or Instant. The first three
// take the wall clock of t in its own zone.
func TimeValue(kind Kind, t time.Time) Value {
	_, offset := t.Zone()
	v := Value{Kind: kind, Int: t.Unix() + int64(offset), Nanos: int32(t.Nanosecond())}
	switch kind {
	case Instant:
		v.Int, v.Offset = t.Unix(), int16(offset/60)
	case Date:
		v.Int, v.Nanos = v.Int-sinceMidnight(v.Int), 0
	case Time:
		v.Int = sinceMidnight(v.Int)
	}
	return v
}

func sinceMidnight(unix int64) int64 { return (unix%secondsADay + secondsADay) % secondsADay }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.Kind == Null }

// Float returns the number in a Float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.Int)) }

// Time returns a finite Date, Time, Timestamp or Instant: an Instant at its
// own offset, the others in UTC, a Time on 1 January 1970.
func (v Value) Time() time.Time {
	t := time.Unix(v.Int, int64(v.Nanos))
	if v.Offset != 0 {
		return t.In(time.FixedZone("", int(v.Offset)*60))
	}
	return t.UTC()
}

// Finite reports whether v is anything but NaN or an infinite number or date.
func (v Value) Finite() bool {
	switch v.Kind {
	case Float:
		return !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	case Decimal:
		return v.Bytes[len(v.Bytes)-1] <= '9'
	case Date, Timestamp, Instant:
		return v.Int != Forever && v.Int != Immemorial
	}
	return true
}

// Clone returns v with its own copy of the bytes.
func (v Value) Clone() Value {
	v.Bytes = append([]byte(nil), v.Bytes...)
	return v
}

// Clone returns a copy of r that shares nothing with it.
func (r Row) Clone() Row {
	out := make(Row, len(r))
	for i, v := range r {
		out[i] = v.Clone()
	}
	return out
}

// Rows is a numbered list of rows. A Row is valid until the next call of At.
type Rows interface {
	Len() int
	At(i int) (Row, error)
}

// List is Rows held as a slice.
type List []Row

// Len returns the number of rows.
func (l List) Len() int { return len(l) }

// At returns row i.
func (l List) At(i int) (Row, error) { return l[i], nil }

// Scratch is room for the bytes of converted values. They stay valid until
// Reset, which its owner calls between rows.
type Scratch struct{ buf []byte }

// Reset makes the room free again.
func (s *Scratch) Reset() { s.buf = s.buf[:0] }

// Tail returns an empty slice to append one value to. Pass the result to Keep.
func (s *Scratch) Tail() []byte { return s.buf[len(s.buf):] }

// Keep protects b, which was appended to Tail, until Reset, and returns it.
func (s *Scratch) Keep(b []byte) []byte {
	const worthKeeping = 1 << 20
	switch {
	case len(b) <= cap(s.buf)-len(s.buf):
		s.buf = s.buf[:len(s.buf)+len(b)]
	case len(b) < worthKeeping:
		s.buf = make([]byte, 0, 2*(cap(s.buf)+len(b)))
	}
	return b[:len(b):len(b)]
}
