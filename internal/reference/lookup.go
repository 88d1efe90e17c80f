package reference

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"deltasync/internal/table"
)

// Lookup is one value to fetch for each source row.
type Lookup struct {
	// Name tells the lookup from the others in TakeMisses.
	Name  string
	Table *Table
	// Match has an input for each column of the table's Match.
	Match []Input
	// At is the source's column, for a table with Between.
	At   Input
	Take table.Column

	Missing Missing
	// Value is for Substitute.
	Value table.Value
	// First takes the first of several rows. Without it they fail the run.
	First bool
	// MatchNulls lets a row whose inputs are all NULL match the rows that have NULL there.
	MatchNulls bool

	// position is that of Take in a record.
	position int
	// marks lists the lookups that the bits of a value's Missed stand for: this one,
	// and those nested in it.
	marks []*Lookup
}

// Input is a Constant if that is set, and otherwise a Column of the source or of the Set.
type Input struct {
	Column   table.Column
	Constant *table.Value
	// Localize, if set, takes a time to or from the zone of the reference's column.
	Localize func(table.Value) (table.Value, error)
}

// Missing is what becomes of a row that the reference has nothing for.
type Missing uint8

// The ways to treat such a row.
const (
	Fail Missing = iota
	Reject
	Skip
	Substitute
	// Insert leaves the miss to the table's Infer.
	Insert
)

// operand is where a value comes from: a step, a constant or the source's row.
type operand struct {
	step     *step
	constant *table.Value
	position int
	from     table.Type
	// unchanged says that the value needs no conversion.
	unchanged bool
	localize  func(table.Value) (table.Value, error)
	// local is the value of the last row, once localized.
	local table.Value
}

func (o *operand) in(row table.Row) *table.Value {
	switch {
	case o.step != nil:
		return &o.step.value
	case o.constant != nil:
		return o.constant
	}
	return &row[o.position]
}

// step is a Lookup at work on the rows of one read.
type step struct {
	*Lookup
	asker *asker
	// operands are Match, and then At.
	operands []operand
	// depth counts the lookups that must be answered one after another, this one included.
	depth int

	// value is for the last row, unless the step waits.
	value                table.Value
	waits, skips, misses bool
	// missed counts the rows that it has skipped.
	missed int64
	// marks are the steps of the Lookup's.
	marks []*step

	key, record table.Row
	encoded     []byte
	scratch     table.Scratch
}

func (s *step) run(row table.Row) {
	s.waits, s.skips, s.misses = false, false, false
	for i := range s.operands {
		o := &s.operands[i]
		if s.waits = o.step != nil && o.step.waits; s.waits {
			return
		}
		if v := o.in(row); v.Kind == table.Faulty {
			s.value = *v
			return
		}
		if o.localize == nil {
			continue
		}
		var err error
		if o.local, err = o.localize(*o.in(row)); err != nil {
			s.value = refusedTime(*o.in(row), err)
			return
		}
	}
	var found answer
	unknown := !s.MatchNulls && s.allNull(row)
	if point, fits := s.question(row); fits && !unknown {
		var sure bool
		found, sure = s.asker.ask(s.encoded, point)
		s.waits = !sure
	}
	s.misses = !s.waits && found.rows == 0
	switch {
	case s.waits:
	case found.rows == 1 || found.rows > 1 && s.First:
		decode(s.record, found.record)
		s.value = s.record[s.position]
	case found.rows > 1:
		s.value = s.cellError(row, fmt.Sprint(found.rows, " rows"), "remove all but one, narrow the lookup with where or between, or set its multiple to first")
	case s.Missing == Substitute:
		s.value = s.Value
	case (s.Missing == Fail || s.Missing == Insert) && unknown:
		s.value = s.cellError(row, "no row", "NULL matches nothing, so set the lookup's missing to reject, skip or {value: …}, or its match_nulls to true")
	case s.Missing == Fail:
		s.value = s.cellError(row, "no row", "add the row, or set the lookup's missing to reject, skip or {value: …}")
	case s.Missing == Insert && s.Table.Infer != nil:
		s.value = s.cellError(row, "no row", "the value does not fit the reference, or it has such a row and the lookup's where or between, or a delete, hides it; correct the value or that row")
	case s.Missing == Reject || s.Missing == Insert:
		s.value = s.cellError(row, "no row", "")
	default:
		s.value, s.skips = skipped, true
	}
}

// allNull reports whether the row gives the match nothing but NULLs. Constants do not count.
func (s *step) allNull(row table.Row) (null bool) {
	for i := range s.Table.Match {
		if o := &s.operands[i]; o.constant == nil {
			if null = o.in(row).IsNull(); !null {
				return false
			}
		}
	}
	return null
}

// refusedTime is the cell error of a time that Localize has refused.
func refusedTime(v table.Value, err error) table.Value {
	if cellError, ok := errors.AsType[table.CellError](err); ok {
		return cellError.Value()
	}
	text := string(table.AppendText(nil, v))
	return table.CellError{Text: text, Reason: "the time to look up is skipped or comes twice in time_zone, when the clocks change"}.Value()
}

// sought is the value of an operand that the reference is asked for.
func (o *operand) sought(row table.Row) table.Value {
	if o.localize != nil {
		return o.local
	}
	return *o.in(row)
}

var skipped = table.CellError{Reason: "the reference has no such row"}.Value()

// question encodes the row's key. It reports false for values that no reference row can have.
func (s *step) question(row table.Row) (point table.Value, fits bool) {
	s.scratch.Reset()
	match := s.Table.Match
	for i := range match {
		o := &s.operands[i]
		v := o.sought(row)
		if !o.unchanged {
			if v.Kind == table.Text && match[i].PadSpace {
				// Spaces that do not count must not make the text too long.
				v.Bytes = bytes.TrimRight(v.Bytes, " ")
			}
			var err error
			if v, err = table.Convert(v, &o.from, &match[i].Type, &s.scratch); err != nil {
				return point, false
			}
		}
		s.key[i] = v
	}
	if s.encoded = match.Append(s.encoded[:0], s.key); len(s.operands) == len(match) {
		return point, true
	}
	return pointOf(s.operands[len(match)].sought(row))
}

// cellError says what the reference has for a row. With a remedy it is fatal.
func (s *step) cellError(row table.Row, has, remedy string) table.Value {
	values, texts := make(table.Row, len(s.operands)), make([]string, len(s.operands))
	for i := range values {
		values[i] = *s.operands[i].in(row)
		texts[i] = string(table.AppendText(nil, values[i]))
	}
	match, reason := s.Table.Match, s.Table.Name+" has "+has
	if len(match) > 0 {
		reason += " with " + table.Label(match, values[:len(match)])
	}
	if len(values) > len(match) {
		reason += " valid at " + table.Label([]table.Column{s.At.Column}, values[len(match):])
	}
	if remedy != "" {
		reason += "; " + remedy
	}
	return table.CellError{Text: strings.Join(texts, ", "), Reason: reason, Fatal: remedy != ""}.Value()
}
