package table

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

// AppendText appends the text form of v: plain digits for a number, ISO 8601
// with a space and no trailing zeros for a time, lower case for a UUID, 0x and
// hex digits for binary.
func AppendText(dst []byte, v Value) []byte {
	switch v.Kind {
	case Null:
		return append(dst, "NULL"...)
	case Bool:
		return strconv.AppendBool(dst, v.Int != 0)
	case Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case Float:
		return appendFloat(dst, v.Float(), 64)
	case Binary:
		return hex.AppendEncode(append(dst, "0x"...), v.Bytes)
	case UUID:
		return append(dst, uuid.UUID(v.Bytes).String()...)
	case Date, Time, Timestamp, Instant:
		return appendTime(dst, v)
	case Faulty:
		return append(dst, v.CellError().Text...)
	}
	return append(dst, v.Bytes...)
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	// Unlike Go's +Inf, these spellings convert back to a number.
	switch {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	if size := max(f, -f); size == 0 || size >= 1e-6 && size < 1e21 {
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'g', -1, bits)
}

func appendTime(dst []byte, v Value) []byte {
	const date, clock = "2006-01-02", "15:04:05.999999999"
	switch {
	case v.Int == Forever:
		return append(dst, "infinity"...)
	case v.Int == Immemorial:
		return append(dst, "-infinity"...)
	case v.Kind == Date:
		return v.Time().AppendFormat(dst, date)
	case v.Kind == Time && v.Int == secondsADay:
		return append(dst, "24:00:00"...)
	case v.Kind == Time:
		return v.Time().AppendFormat(dst, clock)
	case v.Kind == Timestamp:
		return v.Time().AppendFormat(dst, date+" "+clock)
	}
	return v.Time().AppendFormat(dst, date+" "+clock+"-07:00")
}

// String shows v in a message: on one line, text in quotes, long values cut.
func (v Value) String() string {
	const longest = 80
	if v.Kind == Faulty {
		v = TextValue(v.CellError().Text)
	}
	more := ""
	if len(v.Bytes) > longest {
		end := longest
		for v.Kind == Text && end > longest-utf8.UTFMax && !utf8.RuneStart(v.Bytes[end]) {
			end--
		}
		v.Bytes, more = v.Bytes[:end], "…"
	}
	if v.Kind == Text {
		return strconv.Quote(string(v.Bytes)) + more
	}
	return string(AppendText(nil, v)) + more
}

// Label shows the values of a key with their names, as in A=1, B="x".
func Label(columns []Column, key Row) string {
	parts := make([]string, len(key))
	for i, v := range key {
		parts[i] = columns[i].Name + "=" + v.String()
	}
	return strings.Join(parts, ", ")
}
