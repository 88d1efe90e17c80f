package flatfile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// findings are the tallies of a file's cells, by position.
type findings struct {
	tallies []spelling.Tally
	// complete says that they cover the whole file, and not just its head.
	complete bool
}

// headCells is how much of a file is checked before its first row is handed out.
const headCells = 500_000

var errEnough = errors.New("enough rows")

// survey tallies the whole file, or at least its head. It reads neither twice.
func (f *file) survey(ctx context.Context, whole bool) (*findings, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.surveyed != nil && (f.surveyed.complete || !whole) {
		return f.surveyed, nil
	}
	if err := f.checkPacking(ctx); err != nil {
		return nil, err
	}
	var tallier spelling.Tallier
	if f.DecimalSeparator != "" {
		tallier.Numbers = &f.numbers
	}
	if f.DateFormat != "" {
		tallier.Dates = &f.dates
	}
	found, cells := &findings{tallies: make([]spelling.Tally, f.width)}, 0
	err := f.eachRow(ctx, func(r *record.Record) error {
		if cells += f.width; cells > headCells && !whole {
			return errEnough
		}
		if r.Fault != "" {
			return nil
		}
		for i, cell := range r.Cells[:f.width] {
			if cell.Text = record.Trim(cell.Text); len(cell.Text) > 0 && cell.Form != record.Broken && !f.isNull(cell.Text) {
				tallier.Add(&found.tallies[i], r.Line, cell)
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	found.complete, f.surveyed = err == nil, found
	return found, nil
}

// need is what a column must hold.
type need struct {
	// kind is Null while there has been no value, and Decimal for every number.
	kind        table.Kind
	digits      spelling.Digits
	nanoseconds bool
}

func (s *source) Survey(ctx context.Context, key ...string) error {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	for _, name := range key {
		s.keys = append(s.keys, foldName(name))
	}
	needs := map[string]need{}
	for _, f := range s.all {
		found, err := f.survey(ctx, true)
		if err != nil {
			return err
		}
		for i, name := range f.names {
			n := needs[foldName(name)]
			n.kind = wider(n.kind, kindOf(&found.tallies[i]))
			// As numbers, the versions 1.1 and 1.10 would be one key, be it in a later file.
			if n.kind == table.Decimal && found.tallies[i].Styled && slices.Contains(s.keys, foldName(name)) {
				n.kind = table.Text
			}
			n.nanoseconds = n.nanoseconds || found.tallies[i].Nanoseconds
			needs[foldName(name)] = n
		}
	}
	alike := func(name string, kind table.Kind) bool {
		return sameSort(needs[foldName(name)].kind, kind)
	}
	// Only a column that is no text in any file has a convention to settle.
	for _, f := range s.all {
		for i, name := range f.names {
			n := needs[foldName(name)]
			if name == "" || n.kind != table.Decimal && !isCalendar(n.kind) {
				continue
			}
			c, _, err := f.settle(ctx, i, n.kind, alike, true)
			if err != nil {
				return err
			}
			digits := f.surveyed.tallies[i].Digits[c]
			n.digits = spelling.Digits{Whole: max(n.digits.Whole, digits.Whole), Fraction: max(n.digits.Fraction, digits.Fraction)}
			needs[foldName(name)] = n
		}
	}
	typed := *s.shape
	typed.Columns = slices.Clone(typed.Columns)
	for i, column := range typed.Columns {
		typed.Columns[i].Type = needs[foldName(column.Name)].roomyType()
	}
	s.typed.Store(&typed)
	return nil
}

// kindOf returns the kind that holds all the values of a tally.
func kindOf(t *spelling.Tally) table.Kind {
	kind := table.Null
	for k, n := range t.Kinds {
		if n > 0 {
			kind = wider(kind, table.Kind(k))
		}
	}
	labels := t.Doubtful && t.Digits[0].Fraction+t.Digits[1].Fraction == 0
	if kind == table.Decimal && (t.Code.Line > 0 || t.Priced || labels || t.Numbers.Mixed()) || isCalendar(kind) && t.Dates.Mixed() {
		return table.Text
	}
	return kind
}

func wider(a, b table.Kind) table.Kind {
	switch low, high := min(a, b), max(a, b); {
	case low == table.Null || low == high || low == table.Date && high == table.Timestamp:
		return high
	default:
		return table.Text
	}
}

func isCalendar(k table.Kind) bool {
	return k == table.Date || k == table.Timestamp || k == table.Instant
}

func isNumber(k table.Kind) bool { return k >= table.Int && k <= table.Decimal }

// roomyType leaves room for larger values than today's.
func (n need) roomyType() table.Type {
	// SQLite stores up to 15 digits as a number, and SQL Server up to 38.
	const narrow, wide, spare, bigintDigits = 15, 38, 2, 19
	t := typeOf(n.kind)
	whole, fraction := n.digits.Whole, n.digits.Fraction
	switch {
	case n.kind == table.Null:
		return typeOf(table.Text)
	case n.nanoseconds && n.kind >= table.Time:
		t.Scale = 9
	case n.kind != table.Decimal:
	case fraction == 0 && whole <= bigintDigits:
		return typeOf(table.Int)
	case whole+spare+max(fraction, 4) <= narrow:
		t.Precision, t.Scale = narrow, max(fraction, 4)
	case whole+fraction <= wide:
		t.Precision, t.Scale = wide, max(fraction, min(max(fraction+spare, 4), wide-whole-spare))
	}
	if t.Precision > 0 {
		t.Native = fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return t
}
