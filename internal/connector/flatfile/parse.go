package flatfile

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// parse reads a cell that is trimmed and not empty.
func (c *cellReader) parse(cell record.Cell, convention spelling.Convention) (table.Value, bool) {
	text := cell.Text
	switch c.kind {
	case table.Int, table.Decimal, table.Float:
		if cell.Form == record.Number {
			text, convention = c.shown(text), spelling.DecimalPoint
		}
		return c.number(text, convention)
	case table.Date, table.Timestamp, table.Instant:
		format := convention.Format()
		if c.file.DateFormat != "" && cell.Form != record.Moment {
			format = c.file.dates
		}
		if v, ok := format.Read(text); ok {
			return c.convert(v)
		}
		if c.file.serials {
			return c.serial(text)
		}
	case table.Time:
		return spelling.Clock(text)
	case table.Bool:
		return spelling.Truth(text)
	case table.Binary:
		if len(text) >= 2 && (text[0] == '0' || text[0] == '\\') && text[1]|0x20 == 'x' {
			text = text[2:]
		}
		decoded, err := hex.AppendDecode(c.scratch.Tail(), text)
		return table.Value{Kind: table.Binary, Bytes: c.scratch.Keep(decoded)}, err == nil
	}
	if c.kind == table.UUID || bytes.HasSuffix(text, []byte("infinity")) {
		return c.convert(table.Value{Kind: table.Text, Bytes: text})
	}
	return table.Value{}, false
}

// shown takes the noise off a workbook's number where it would not fit with it.
func (c *cellReader) shown(digits []byte) []byte {
	if point := bytes.IndexByte(digits, '.'); c.scaled && point >= 0 && len(digits)-point-1 > c.scale {
		if f, err := strconv.ParseFloat(string(digits), 64); err == nil {
			return c.scratch.Keep(strconv.AppendFloat(c.scratch.Tail(), withoutNoise(table.FloatValue(f), c.scale).Float(), 'f', -1, 64))
		}
	}
	return digits
}

func (c *cellReader) serial(text []byte) (table.Value, bool) {
	days, err := strconv.ParseFloat(strings.Replace(string(text), ",", ".", 1), 64)
	if v, ok := spelling.Serial(days, c.file.from1904); ok && err == nil {
		return c.convert(v)
	}
	return table.Value{}, false
}

func (c *cellReader) number(text []byte, convention spelling.Convention) (table.Value, bool) {
	digits, ok := spelling.Number(text, convention, c.scratch)
	if !ok {
		digits = text
		if s := string(text); s != "NaN" && s != "Infinity" && s != "-Infinity" {
			return table.Value{}, false
		}
	}
	// Programs print a float with up to 17 digits, which need not be its shortest spelling.
	const floatDigits = 17
	if c.kind == table.Float && bytes.IndexByte(digits, '.') >= 0 && len(bytes.Trim(digits, "-0.")) <= floatDigits+1 {
		if f, err := strconv.ParseFloat(string(digits), 64); err == nil && f != 0 {
			return table.FloatValue(c.narrowed(f, digits)), true
		}
	}
	return c.convert(table.Value{Kind: table.Decimal, Bytes: digits})
}

// narrowed returns, for a column of them, the float of 32 bits that prints as these
// digits. bcp writes the real 0.9996002 as 0.99960017.
func (c *cellReader) narrowed(f float64, digits []byte) float64 {
	if !c.single {
		return f
	}
	narrow, decimals := float64(float32(f)), len(digits)-bytes.IndexByte(digits, '.')-1
	if bytes.Equal(strconv.AppendFloat(c.scratch.Tail(), narrow, 'f', decimals, 64), digits) {
		return narrow
	}
	return f
}

func (c *cellReader) convert(v table.Value) (table.Value, bool) {
	if v.Kind == c.kind || c.loose && isCalendar(v.Kind) && (v.Kind == table.Instant) != (c.kind == table.Instant) {
		return v, true
	}
	v, err := table.Convert(v, &c.to, &c.to, c.scratch)
	return v, err == nil
}
