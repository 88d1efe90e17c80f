package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/redact"
	"deltasync/internal/table"
)

// Refusal is why a row cannot be inserted.
type Refusal struct {
	// Column is empty when no one column is to blame.
	Column string
	Reason error
	// remedy is set when something other than correcting the row would help.
	remedy string
}

// Redacted is the reason as the log may show it. It has no class, since a row
// that ends the run is not to be looked into again.
func (r Refusal) Redacted() error {
	reason := r.Reason
	if cellError, ok := errors.AsType[table.CellError](reason); ok {
		reason = withoutCell(cellError)
	}
	return redact.Error(reason.Error(), errors.New(redact.Reveal(reason)))
}

// Fatal reports whether the row fails the run, rejects file or not.
func (r Refusal) Fatal() bool {
	cellError, ok := errors.AsType[table.CellError](r.Reason)
	return ok && cellError.Fatal
}

// Advice is what to do about a refused row, for a job that has no rejects file.
func (r Refusal) Advice() string { return cmp.Or(r.remedy, "correct the row") + " or set rejects.file" }

// At is the error for the refusal of the row with this label.
func (r Refusal) At(label, remedy string) error {
	column := ""
	if r.Column != "" {
		column = "column " + r.Column + ": "
	}
	if r.Fatal() {
		return fmt.Errorf("row %s: %s%w", label, column, r.Redacted())
	}
	return fmt.Errorf("row %s: %s%w; %s", label, column, r.Redacted(), remedy)
}

// leadingValue matches the value that an error of table.Convert starts with.
var leadingValue = regexp.MustCompile(`^(?:…|'.+?'|\S+(?: \d\d:\S+)?) (does not|would|holds|is|comes) `)

// withoutValue leaves the value out of why it does not convert.
func withoutValue(err error) error {
	text := redact.Quoted(err.Error())
	if !strings.HasPrefix(text, "NULL ") {
		text = leadingValue.ReplaceAllString(text, "the value $1 ")
	}
	return redact.Error(text, err)
}

// withoutCell leaves out of a cell error its cell, or the values that were looked up.
func withoutCell(cellError table.CellError) error {
	text := cellError.Reason
	for _, cell := range []string{cellError.Text, strings.TrimSpace(cellError.Text)} {
		text = strings.ReplaceAll(text, " "+table.TextValue(cell).String()+" ", " the value ")
	}
	return redact.Error(redact.Keys(text), cellError)
}

var ErrDuplicate = errors.New("the source has this key more than once")

// DuplicateRemedy allows for keys that only the destination's rounding makes equal.
func (p *Pairing) DuplicateRemedy() string {
	const usual = "correct the source, add columns to destination.key, or set duplicates: first to keep only one of the rows"
	for i, to := range p.Key {
		if Rounds(p.From[i].Type, to.Type) {
			return fmt.Sprintf("column %s (%s) rounds its times, so if they differ in the source, give it more digits of seconds; otherwise %s", to.Name, to.Type.Native, usual)
		}
	}
	return usual
}

// tooLong matches how every Fit reports a length.
var tooLong = regexp.MustCompile(`^\d+ (characters|bytes) .*do not fit `)

// Rounds reports whether one type may have times that are finer than the other's.
func Rounds(from, to table.Type) bool {
	timed := to.Kind == table.Time || to.Kind == table.Timestamp || to.Kind == table.Instant
	finer := from.Scale > to.Scale || to.Native == "datetime" && from.Native != to.Native
	return timed && !to.Loose && (from.Loose || from.Kind == table.Text || from.Kind != table.Date && finer)
}

// remedyFor says what would let a column take a value that it refused with err.
// It is empty when only another value would.
func remedyFor(v table.Value, from, to *table.Type, err error) string {
	const widen, anyDigits = "widen the column", 1000
	fits := func(t table.Type) bool {
		converted, err := table.Convert(v, from, &t, new(table.Scratch))
		return err == nil && converted.Finite()
	}
	if known, ok := errors.AsType[*connector.Error](err); ok {
		return known.Remedy
	}
	switch {
	case v.IsNull() || errors.Is(err, errOverLimit) || to.Loose:
	case tooLong.MatchString(err.Error()),
		to.Kind == table.Int && fits(table.Type{Kind: table.Decimal, Precision: anyDigits}),
		(to.Kind == table.Decimal || to.Kind == table.Float) && fits(table.Type{Kind: to.Kind}):
		return widen
	case to.Kind == table.Date && !fits(table.Type{Kind: table.Date}) && fits(table.Type{Kind: table.Timestamp}):
		return "give the column a type with a time of day, cast the value to a date with {sql: …},"
	case v.Kind == table.Text && to.Kind >= table.Date && to.Kind <= table.Instant && !fits(table.Type{Kind: table.Instant}) && !fits(table.Type{Kind: table.Time}):
		return "write it in ISO 8601, as in 2024-12-31 23:59:00,"
	}
	return ""
}
