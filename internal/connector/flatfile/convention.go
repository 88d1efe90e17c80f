package flatfile

import (
	"context"
	"regexp"

	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// question is one of the two things that a file may leave open.
type question struct {
	evidence func(*spelling.Tally) *spelling.Evidence
	// readings names each convention.
	readings [2]string
	remedy   string
}

var (
	whichMark = question{
		func(t *spelling.Tally) *spelling.Evidence { return &t.Numbers },
		[2]string{"a decimal point", "a decimal comma"}, `set source.decimal_separator to "." or ","`,
	}
	whichOrder = question{
		func(t *spelling.Tally) *spelling.Evidence { return &t.Dates },
		[2]string{"the day first", "the month first"}, "set source.date_format to DD/MM/YYYY or MM/DD/YYYY",
	}
)

// peers reports whether a column is read as the same sort of value as kind: as
// numbers, or as dates.
type peers func(name string, kind table.Kind) bool

// reading is a column, by its folded name, that the job reads as numbers or as dates.
type reading struct {
	name  string
	dates bool
}

// noteReading records that the job reads a column as this kind.
func (d *folder) noteReading(name string, kind table.Kind) {
	if isCalendar(kind) || isNumber(kind) {
		d.readings.Store(reading{foldName(name), isCalendar(kind)}, nil)
	}
}

func (d *folder) readAs(name string, kind table.Kind) bool {
	_, ok := d.readings.Load(reading{foldName(name), isCalendar(kind)})
	return ok
}

// dotted dates have the day first in every locale that writes them.
var dotted = regexp.MustCompile(`^\d+\. ?\d+\.`)

// settle finds the convention of the numbers or dates in one column. It is not
// settled while no value has needed one. Unless whole is set, it reads past the
// file's head only for a value there that could be read both ways.
func (f *file) settle(ctx context.Context, position int, kind table.Kind, others peers, whole bool) (c spelling.Convention, settled bool, err error) {
	q := whichMark
	switch {
	case isCalendar(kind) && f.DateFormat != "":
		return 0, true, nil
	case isCalendar(kind):
		q = whichOrder
	case f.DecimalSeparator != "":
		return f.numbers, true, nil
	}
	found, err := f.survey(ctx, whole)
	if err != nil {
		return 0, false, err
	}
	tally := &found.tallies[position]
	own := q.evidence(tally)
	if c, ok := own.Shown(); ok {
		return c, true, nil
	}
	switch {
	case own.Mixed():
		return 0, false, invalidCells("%s: column %s: %q in line %d has %s, but %q in line %d has %s; %s, and the others are refused", f.name, f.names[position],
			own.For[0].Text, own.For[0].Line, q.readings[0], own.For[1].Text, own.For[1].Line, q.readings[1], q.remedy)
	case isCalendar(kind) && tally.NeedsFormat():
		return 0, false, invalidCells("%s: line %d: column %s: %q has a year of two digits; set source.date_format, such as DD/MM/YY or MM/DD/YY",
			f.name, tally.ShortYear.Line, f.names[position], tally.ShortYear.Text)
	case own.Open.Line == 0:
		return 0, found.complete, nil
	case !found.complete:
		return f.settle(ctx, position, kind, others, true)
	}
	if c, ok := f.shownElsewhere(found, q, kind, others); ok {
		return c, true, nil
	}
	if isCalendar(kind) && dotted.MatchString(own.Open.Text) {
		return spelling.DayFirst, true, nil
	}
	return 0, false, invalidCells("%s: line %d: column %s: %q may have %s or %s, and no other value shows which; %s",
		f.name, own.Open.Line, f.names[position], own.Open.Text, q.readings[0], q.readings[1], q.remedy)
}

// shownElsewhere returns the convention of the file's other columns, if they agree.
// Those that hold text, or are read as text, have no say: there 2,5 may be a list.
func (f *file) shownElsewhere(found *findings, q question, kind table.Kind, others peers) (spelling.Convention, bool) {
	var all spelling.Evidence
	for i := range found.tallies {
		if t := &found.tallies[i]; t.Kinds[table.Text] == 0 && others(f.names[i], kind) {
			for c, seen := range q.evidence(t).For {
				all.For[c].Line += seen.Line
			}
		}
	}
	return all.Shown()
}
