package table

import (
	"bytes"
	"encoding/binary"
	"math"
)

// Key is the columns of a business key in the destination. It encodes their
// values so that equal bytes are always equal keys there. Under Bytewise
// equality the reverse holds too. A range's sentinel is stored in this encoding.
type Key []Column

// Append appends the encoding of the first len(k) values of row. Each part is
// its kind and its value, and all but the last carry their length.
func (k Key) Append(dst []byte, row Row) []byte {
	for i := range k {
		v := &row[i]
		if v.Kind == Int {
			dst = binary.BigEndian.AppendUint64(append(dst, byte(Int)), uint64(v.Int))
			continue
		}
		if i == len(k)-1 && (v.Kind == UUID || v.Kind == Text && !k[i].PadSpace && k[i].Spelling == Spelling{}) {
			return append(append(dst, byte(v.Kind)), v.Bytes...)
		}
		dst = appendPart(dst, normalize(*v, &k[i]), i == len(k)-1)
	}
	return dst
}

func appendPart(dst []byte, v Value, last bool) []byte {
	if last && v.Kind >= Decimal && v.Kind <= UUID {
		return append(append(dst, byte(v.Kind)), v.Bytes...)
	}
	return AppendRow(dst, Row{v})
}

// normalize picks one spelling among those that a column holds equal.
func normalize(v Value, column *Column) Value {
	switch {
	case v.Kind == Text && column.PadSpace:
		v.Bytes = bytes.TrimRight(v.Bytes, " ")
	case v.Kind == Text:
		v.Bytes = column.Spelling.plain(v.Bytes)
	case v.Kind == Binary && column.PadSpace && !column.Type.Loose:
		v.Bytes = bytes.TrimRight(v.Bytes, "\x00")
	case v.Kind == Instant:
		v.Offset = 0
	default:
		return Canonical(v, column.Type.Loose)
	}
	return v
}

// Canonical picks one spelling of a number: no trailing zeros, one zero and one
// NaN. In a loose column a whole float is the integer.
func Canonical(v Value, loose bool) Value {
	switch f := v.Float(); {
	case v.Kind == Decimal && v.Finite():
		if bytes.IndexByte(v.Bytes, '.') >= 0 {
			v.Bytes = bytes.TrimSuffix(bytes.TrimRight(v.Bytes, "0"), []byte("."))
		}
		if string(v.Bytes) == "-0" {
			v.Bytes = v.Bytes[1:]
		}
	case v.Kind != Float:
	case loose && f == math.Trunc(f) && f >= -(1<<63) && f < 1<<63:
		return IntValue(int64(f))
	case f == 0:
		return FloatValue(0)
	case math.IsNaN(f):
		return FloatValue(math.NaN())
	}
	return v
}

// nextPart splits the first part off a key that Append wrote. Anything else
// gives an Unsupported value.
func nextPart(key []byte, last bool) (Value, []byte) {
	if len(key) == 0 {
		return Value{Kind: Unsupported}, nil
	}
	kind := Kind(key[0])
	size := 1
	switch {
	case kind == Null:
	case kind <= Float:
		size += 8
	case kind > UUID:
		size += timeBytes
	case last:
		return Value{Kind: kind, Bytes: key[1:]}, nil
	default:
		length, n := binary.Uvarint(key[1:])
		size += n + int(length)
	}
	var part [1]Value
	if DecodeRow(part[:], key) != nil {
		return Value{Kind: Unsupported}, nil
	}
	return part[0], key[size:]
}

// Valid reports whether a stored key has one value for each column.
func (k Key) Valid(key []byte) bool {
	for i := range k {
		var v Value
		if v, key = nextPart(key, i == len(k)-1); v.Kind == Unsupported {
			return false
		}
	}
	return len(key) == 0
}

// Decode fills row with values that equal those that key was made from.
func (k Key) Decode(row Row, key []byte) {
	for i := range k {
		row[i], key = nextPart(key, i == len(k)-1)
	}
}

// Equality returns the loosest rule among the columns.
func (k Key) Equality() Equality {
	loosest := Bytewise
	for i := range k {
		loosest = max(loosest, k[i].Equality)
	}
	return loosest
}

// Fold appends a form of key that is the same for all keys that the destination
// may hold equal to it. It reports false for a key that may equal any other.
func (k Key) Fold(dst, key []byte) ([]byte, bool) {
	for i := range k {
		var v Value
		v, key = nextPart(key, i == len(k)-1)
		switch rule := k[i].Equality; {
		case rule == Opaque:
		case rule == Bytewise || v.Kind != Text:
			dst = appendPart(dst, v, false)
		case rule == ASCIICase:
			dst = append(foldASCII(dst, v.Bytes), 0)
		default:
			var known bool
			if dst, known = foldLinguistic(dst, v.Bytes); !known {
				return dst, false
			}
			dst = append(dst, 0)
		}
	}
	return dst, true
}
