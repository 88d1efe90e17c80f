package flatfile

import (
	"context"
	"fmt"
	"strconv"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// operand is a column as SQL sees it in one usage.
type operand struct {
	*cellReader
	affinity string
	// lenient lets a cell of another kind pass as its text, where that gives the right answer.
	lenient bool
}

func (d *folder) newOperand(ctx context.Context, f *file, r reference, scratch *table.Scratch) (o operand, err error) {
	kind, tally := table.Text, new(spelling.Tally)
	if position := f.position(r.name); position >= 0 && r.usage != asWritten {
		found, err := f.survey(ctx, true)
		if err != nil {
			return o, err
		}
		tally = &found.tallies[position]
		if kind, err = r.kindIn(tally); err != nil {
			return o, f.named(err)
		}
	}
	switch {
	case kind == table.Decimal && tally.Digits[0].Fraction+tally.Digits[1].Fraction > 0:
		// Otherwise 10.00 would be an integer, and 10.00 / 4 would be 2.
		o.affinity = "REAL"
	case kind == table.Decimal || kind == table.Bool:
		o.affinity = "INTEGER"
	default:
		o.affinity = "TEXT"
	}
	o.lenient = r.usage == asText || r.usage == equalToDigits || r.usage == orText
	o.cellReader, err = d.newCellReader(ctx, f, r.name, typeOf(kind), scratch)
	return o, err
}

// kindIn returns the kind to read a column as, from its usage and else from its values.
func (r reference) kindIn(t *spelling.Tally) (table.Kind, error) {
	usual := usualKind(t)
	codes := usual == table.Decimal && t.Code.Line > 0
	// Words such as yes and no, with no number among them but 1, 0 and -1.
	flags := t.TruthWords > 0 && t.Bits == t.Kinds[table.Decimal]
	switch r.usage {
	case asNumber, asTruth:
		if flags || r.usage == asTruth && t.Bits == t.Kinds[table.Decimal] {
			return table.Bool, nil
		}
		return table.Decimal, nil
	case asText, orderedByText:
		if usual == table.Decimal || usual == table.Bool {
			return table.Text, nil
		}
	case equalToDigits, orText:
		if codes || usual == table.Bool && r.usage == orText {
			return table.Text, nil
		}
		if flags && r.usage == equalToDigits && t.TruthWords+t.Bits == t.Values {
			return table.Bool, nil
		}
	default:
		if codes {
			return 0, r.unclear(t.Code, "a number", "NUMERIC")
		}
		if flags && usual != table.Bool && t.TruthWords+t.Bits == t.Values {
			return 0, r.unclear(t.TruthWord, "true or false", "BOOLEAN")
		}
	}
	return usual, nil
}

func (r reference) unclear(seen spelling.Sighting, meaning, cast string) error {
	return invalidCells("line %d: column %s: %q may be %s or text, and the job's SQL does not show which; write CAST([%[2]s] AS %[5]s) or CAST([%[2]s] AS TEXT), outside any subquery",
		seen.Line, r.name, seen.Text, meaning, cast)
}

// usualKind is that of most values, so that one stray word does not make text of them all.
func usualKind(t *spelling.Tally) table.Kind {
	most := func(n int64) bool { return n > 0 && 2*n >= t.Values }
	switch n := &t.Kinds; {
	case most(n[table.Decimal]):
		return table.Decimal
	case most(n[table.Bool]):
		return table.Bool
	case most(n[table.Time]):
		return table.Time
	case !most(n[table.Date]+n[table.Timestamp]+n[table.Instant]) && !t.NeedsFormat():
		return table.Text
	case n[table.Instant] > 0:
		return table.Instant
	case n[table.Timestamp] > 0:
		return table.Timestamp
	default:
		return table.Date
	}
}

var (
	integerType = typeOf(table.Int)
	floatType   = typeOf(table.Float)
)

// value gives a NULL, an Int, a Float or a Text, or the cell error of a cell that is
// none of its kind. rounded says that a Float has lost digits.
func (o operand) value(ctx context.Context, r *record.Record) (v table.Value, rounded bool, err error) {
	if err := o.read(ctx, r, &v); err != nil {
		return v, false, err
	}
	switch v.Kind {
	case table.Null, table.Text:
	case table.Faulty:
		switch cell := r.Cells[o.position]; {
		case cell.Form == record.Broken:
		case o.lenient:
			v = table.Value{Kind: table.Text, Bytes: cell.Text}
		default:
			v = o.cellError(r, fmt.Sprintf("the job's SQL reads %s, and %s is not %s (if it stands for NULL, list it in source.null_values)",
				o.file.names[o.position], table.Value{Kind: table.Text, Bytes: cell.Text}, o.expected(cell)))
		}
	case table.Bool:
		v.Kind = table.Int
	case table.Decimal:
		to := &floatType
		if o.affinity == "INTEGER" {
			to = &integerType
		}
		if number, err := table.Convert(v, &o.to, to, o.scratch); err == nil {
			return number, false, nil
		}
		nearest, _ := strconv.ParseFloat(string(v.Bytes), 64) // out of range, it is infinite
		return table.FloatValue(nearest), true, nil
	default:
		v = table.Value{Kind: table.Text, Bytes: o.scratch.Keep(table.AppendText(o.scratch.Tail(), v))}
	}
	return v, false, nil
}
