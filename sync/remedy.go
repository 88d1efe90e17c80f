package sync

import (
	"errors"
	"regexp"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// tooLong matches how every Fit reports a length.
var tooLong = regexp.MustCompile(`^\d+ (characters|bytes) .*do not fit `)

// rounds reports whether one type may have times that are finer than the other's.
func rounds(from, to table.Type) bool {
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
