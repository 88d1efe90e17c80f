package spelling

import (
	"bytes"
	"slices"

	"github.com/google/uuid"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/table"
)

// Sighting is a value and its line, which is 0 if there was none.
type Sighting struct {
	Line int64
	Text string
}

func (s *Sighting) note(line int64, text []byte) {
	if s.Line == 0 {
		*s = Sighting{line, string(text)}
	}
}

// Evidence is what a column's values show about their convention.
type Evidence struct {
	// For holds the first value that only that convention can read.
	For [2]Sighting
	// Open is the first value that the two read differently.
	Open Sighting
}

func (e *Evidence) note(line int64, text []byte, first, second, alike bool) {
	switch {
	case first && second && !alike:
		e.Open.note(line, text)
	case first && !second:
		e.For[0].note(line, text)
	case second && !first:
		e.For[1].note(line, text)
	}
}

// Shown returns the convention, if the values show one and not the other.
func (e *Evidence) Shown() (Convention, bool) {
	if e.For[0].Line > 0 {
		return 0, e.For[1].Line == 0
	}
	return 1, e.For[1].Line > 0
}

// Mixed reports whether the values show both conventions.
func (e *Evidence) Mixed() bool { return e.For[0].Line > 0 && e.For[1].Line > 0 }

// Digits is the most digits that numbers have before and after the decimal mark.
type Digits struct{ Whole, Fraction int }

func (d *Digits) note(number []byte) {
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(number, []byte("-")), []byte("."))
	d.Whole, d.Fraction = max(d.Whole, len(whole)), max(d.Fraction, len(fraction))
}

// Tally sums up the values of one column of one file.
type Tally struct {
	// Values counts all that are not NULL, and Kinds those that are each kind.
	// Every number counts as a Decimal.
	Values int64
	Kinds  [table.Any]int64
	// Code is the first that reads as a number but would lose by it, as 00123 would.
	Code Sighting
	// Bits counts the numbers that spell true or false, and TruthWords the words,
	// of which TruthWord is the first.
	Bits, TruthWords int64
	TruthWord        Sighting
	// Styled says that some are not bare whole numbers, so that another spelling
	// could have the same value.
	Styled bool
	// Priced says that some have a currency sign.
	Priced bool
	// Doubtful says that some are as likely a label, a telephone number or an
	// address, as are (1), 12-, 555 123 456 and 192.168.100.200.
	Doubtful bool
	// Digits are those of the numbers, under each convention.
	Digits [2]Digits
	// Nanoseconds says that a time is finer than a microsecond.
	Nanoseconds bool

	Numbers, Dates Evidence
	// ShortYear is the first value, if it is a date that cannot be read without a format.
	ShortYear  Sighting
	shortYears int64
}

// NeedsFormat reports whether all the values are dates with a year of two digits.
func (t *Tally) NeedsFormat() bool { return t.Values > 0 && t.shortYears == t.Values }

// Tallier adds values to tallies.
type Tallier struct {
	// Numbers and Dates are set where the job names its convention.
	Numbers *Convention
	Dates   *DateFormat
	scratch table.Scratch
}

// Add counts a cell that is trimmed and not empty.
func (a *Tallier) Add(t *Tally, line int64, cell record.Cell) {
	const longestFigure = 400
	t.Values++
	kind := table.Text
	switch text := cell.Text; {
	case len(text) > longestFigure:
	case bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")):
		kind = table.Bool
	case len(text) == 36 && text[8] == '-' && isUUID(text):
		kind = table.UUID
	case a.Dates != nil && a.Dates.packed && cell.Form != record.Moment && a.Dates.reads(text):
		kind = a.addTime(t, line, cell)
	case a.addNumber(t, line, cell):
		kind = table.Decimal
	default:
		kind = a.addTime(t, line, cell)
	}
	t.Kinds[kind]++
	const longestTruth = 6
	if len(cell.Text) > longestTruth || kind == table.Decimal && len(cell.Text) > len("-1") {
		return
	}
	if _, ok := Truth(cell.Text); ok && kind == table.Decimal {
		t.Bits++
	} else if ok {
		t.TruthWords++
		t.TruthWord.note(line, cell.Text)
	}
}

func isUUID(text []byte) bool {
	_, err := uuid.ParseBytes(text)
	return err == nil
}

func (f DateFormat) reads(text []byte) bool {
	_, ok := f.Read(text)
	return ok
}

func (a *Tallier) addNumber(t *Tally, line int64, cell record.Cell) bool {
	text := cell.Text
	if (text[0]|0x20)-'a' < 26 {
		return false
	}
	a.scratch.Reset()
	var digits [2][]byte
	var ok [2]bool
	switch {
	case cell.Form == record.Number || plain(text, DecimalComma):
		digits[0], ok[0] = Number(text, DecimalPoint, &a.scratch)
		digits[1] = digits[0]
	case a.Numbers != nil:
		digits[0], ok[0] = Number(text, *a.Numbers, &a.scratch)
		digits[1] = digits[0]
	default:
		digits[0], ok[0] = Number(text, DecimalPoint, &a.scratch)
		digits[1], ok[1] = Number(text, DecimalComma, &a.scratch)
		t.Numbers.note(line, text, ok[0], ok[1], bytes.Equal(digits[0], digits[1]))
	}
	if !ok[0] && !ok[1] {
		return false
	}
	t.Digits[0].note(digits[0])
	t.Digits[1].note(digits[1])
	t.Styled = t.Styled || !plain(text, DecimalComma)
	text = bytes.TrimPrefix(text, []byte("-"))
	if isCode(text) || pastBigint(digits[0]) || pastBigint(digits[1]) {
		t.Code.note(line, cell.Text)
	}
	if !plain(text, DecimalPoint) {
		t.Priced = t.Priced || bytes.ContainsFunc(text, isCurrency)
		t.Doubtful = t.Doubtful || bytes.ContainsAny(text, "( ") || text[len(text)-1] == '-' || bytes.Count(text, []byte(".")) > 2
	}
	return true
}

// isCode reports whether a number's spelling holds more than its value: zeros or
// a plus in front, or a bare E as in 12E3.
func isCode(text []byte) bool {
	switch n := countDigits(text); {
	case n == 0:
		return text[0] == '+'
	case n > 1 && text[0] == '0':
		return true
	default:
		return n+1 < len(text) && text[n]|0x20 == 'e' && isDigit(text[n+1])
	}
}

// pastBigint reports whether a whole number is so long that it is surely an identifier.
func pastBigint(digits []byte) bool {
	const largest = "9223372036854775807"
	digits = bytes.TrimPrefix(digits, []byte("-"))
	return len(digits) >= len(largest) && countDigits(digits) == len(digits) && (len(digits) > len(largest) || string(digits) > largest)
}

func (a *Tallier) addTime(t *Tally, line int64, cell record.Cell) table.Kind {
	text := cell.Text
	v, ok := Clock(text)
	switch {
	case ok:
	case cell.Form == record.Moment:
		v, ok = DayFirst.Format().Read(text)
	case a.Dates != nil:
		v, ok = a.Dates.Read(text)
	case countDigits(text) == 4:
		v, ok = DayFirst.Format().Read(text)
	default:
		v, ok = DayFirst.Format().Read(text)
		other, otherOK := MonthFirst.Format().Read(text)
		t.Dates.note(line, text, ok, otherOK, v.Int == other.Int)
		if !ok {
			v, ok = other, otherOK
		}
		if !ok && t.shortYears == t.Values-1 && hasShortYear(text) {
			t.shortYears++
			t.ShortYear.note(line, text)
		}
	}
	if !ok {
		return table.Text
	}
	t.Nanoseconds = t.Nanoseconds || v.Nanos%1000 != 0
	return v.Kind
}

// KindOf returns what text is in any convention: Decimal for a number, and Text for no figure.
func KindOf(text []byte) table.Kind {
	var t Tally
	if len(text) > 0 {
		new(Tallier).Add(&t, 1, record.Cell{Text: text})
	}
	if i := slices.Index(t.Kinds[:], 1); i >= 0 {
		return table.Kind(i)
	}
	return table.Text
}

// LosesAsNumber reports whether a cell that is trimmed reads as a number, and yet
// would keep a column that is made for it text. (12) does so only among
// whole numbers. In a key, all but bare whole numbers do.
func LosesAsNumber(cell record.Cell, notation table.Notation, whole bool) bool {
	key := notation == table.KeyNotation
	if plain(cell.Text, DecimalComma) || !key && plain(bytes.TrimPrefix(cell.Text, []byte("-")), DecimalPoint) {
		return false
	}
	var t Tally
	return new(Tallier).addNumber(&t, 1, cell) && (key || t.Code.Line > 0 || t.Priced || whole && t.Doubtful)
}
