package flatfile

import (
	"bytes"
	"context"
	"fmt"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// cellReader reads one column of one file as one kind.
type cellReader struct {
	file *file
	// peers says which of the file's other columns may show a convention.
	peers peers
	// position is -1 in a file from before the column was added.
	position int
	kind     table.Kind
	// to is the widest type of that kind.
	to     table.Type
	scale  int
	scaled bool
	// single says that the destination is a float of 32 bits.
	single   bool
	notation table.Notation
	// loose leaves a time with the zone that it is written with, or with none.
	loose   bool
	scratch *table.Scratch

	convention spelling.Convention
	settled    bool
}

func (d *folder) newCellReader(ctx context.Context, f *file, name string, as table.Type, scratch *table.Scratch) (*cellReader, error) {
	kind := as.Kind
	c := &cellReader{file: f, peers: d.readAs, position: f.position(name), kind: kind, to: typeOf(kind), single: kind == table.Float && as.Precision == 32, notation: as.Notation, loose: as.Loose, scratch: scratch}
	c.scale, c.scaled = scaleOf(as)
	var err error
	switch first := d.since[foldName(name)]; {
	case first == nil:
		err = invalid("%s has no column %s", d.shape.Name, name)
	case c.position < 0 && first.name < f.name:
		// NULLs in place of a column that was renamed could never be put right.
		err = invalid("%s lacks the column %s, which %s has; add it to the file, or narrow source.file", f.name, name, first.name)
	case c.position >= 0 && (isCalendar(kind) || isNumber(kind)):
		c.convention, c.settled, err = f.settle(ctx, c.position, kind, c.peers, false)
	}
	return c, err
}

// read gives the column's value in a row that is not ragged.
func (c *cellReader) read(ctx context.Context, r *record.Record, v *table.Value) error {
	if c.position < 0 {
		*v = table.Value{}
		return nil
	}
	cell := r.Cells[c.position]
	if c.kind != table.Text {
		cell.Text = record.Trim(cell.Text)
	}
	switch {
	case len(cell.Text) == 0 && !c.keepsEmpty(cell.Form), c.file.isNull(cell.Text):
		*v = table.Value{}
		return nil
	case cell.Form == record.Broken:
		*v = c.cellError(r, fmt.Sprintf("the cell holds %s, which is not in source.null_values", cell.Text))
		return nil
	case c.kind == table.Text:
		*v = table.Value{Kind: table.Text, Bytes: cell.Text}
		return nil
	}
	if c.notation != table.AnyNotation && spelling.LosesAsNumber(cell, c.notation, c.kind == table.Int) {
		*v = c.cellError(r, fmt.Sprintf("%s would lose its spelling as a number, so the job would have made its column text; "+
			"change the column to text, or remove destination.create and new_columns to store the number", table.Value{Kind: table.Text, Bytes: cell.Text}))
		return nil
	}
	if c.kind == table.Int {
		if n, ok := spelling.Integer(cell.Text); ok {
			*v = table.IntValue(n)
			return nil
		}
	}
	var ok bool
	*v, ok = c.parse(cell, c.convention)
	if ok && (c.settled || neutral(cell, c.kind)) {
		return nil
	}
	return c.reconsider(ctx, r, cell, v)
}

// keepsEmpty reports whether an empty cell of this form is a value, and not NULL.
func (c *cellReader) keepsEmpty(form record.Form) bool {
	return c.kind == table.Text && form != record.Bare || c.kind == table.Binary && form == record.Empty
}

// neutral is a quick test for most of the values that need no convention.
func neutral(cell record.Cell, kind table.Kind) bool {
	if isCalendar(kind) {
		return spelling.IsISO(cell.Text)
	}
	if !isNumber(kind) || cell.Form == record.Number {
		return true
	}
	_, ok := spelling.Integer(cell.Text)
	return ok
}

// reconsider handles a cell that cannot be read, or may depend on a convention
// that the file's head did not show.
func (c *cellReader) reconsider(ctx context.Context, r *record.Record, cell record.Cell, v *table.Value) (err error) {
	own, ok := c.parse(cell, c.convention)
	other, otherOK := c.parse(cell, c.convention.Other())
	if ok != otherOK && (otherOK || !c.settled) || ok && (own.Int != other.Int || !bytes.Equal(own.Bytes, other.Bytes)) {
		if c.convention, c.settled, err = c.file.settle(ctx, c.position, c.kind, c.peers, true); err != nil {
			return err
		}
		own, ok = c.parse(cell, c.convention)
	}
	if *v = own; !ok {
		*v = c.cellError(r, fmt.Sprintf("%s is not %s", table.Value{Kind: table.Text, Bytes: cell.Text}, c.expected(cell)))
	}
	return nil
}

func (c *cellReader) expected(cell record.Cell) string {
	f := c.file
	switch _, whole := spelling.Integer(cell.Text); {
	case isCalendar(c.kind) && !f.serials && (whole || cell.Form == record.Number):
		return "a date; if it is Excel's count of days, set source.date_format to excel"
	case isCalendar(c.kind) && f.DateFormat != "":
		return fmt.Sprintf("a %s in source.date_format %s", c.kind, f.DateFormat)
	case c.kind == table.Date:
		return "a date with no time of day, such as 2026-01-31 or one in source.date_format"
	case isCalendar(c.kind):
		return "a date and time, such as 2026-01-31 14:30:00 or one in source.date_format"
	case c.kind == table.Int && len(cell.Text) > 18:
		return "a whole number of up to 64 bits"
	case c.kind == table.Decimal && f.DecimalSeparator != "":
		return fmt.Sprintf("a number with source.decimal_separator %q", f.DecimalSeparator)
	}
	return map[table.Kind]string{
		table.Bool: "true or false, yes or no, 1 or 0", table.Int: "a whole number", table.Decimal: "a number", table.Float: "a number that a float holds",
		table.Time: "a time of day, such as 14:30:00", table.UUID: "a UUID", table.Binary: "pairs of hex digits",
	}[c.kind]
}

// cellError names the cell by its number, since the engine puts a column's name before it.
func (c *cellReader) cellError(r *record.Record, cause string) table.Value {
	return table.CellError{
		Text:   string(r.Cells[c.position].Text),
		Reason: fmt.Sprintf("%s: line %d, cell %d: %s", c.file.name, r.Line, c.position+1, cause),
	}.Value()
}
