// Package record is what the readers of delimited text and of workbooks give:
// rows of cells, before any header or type is applied to them.
package record

import "bytes"

// The limits of a record, which keep a damaged file from filling the memory.
const (
	MaxBytes = 32 << 20
	MaxCells = 16384
)

// Form is what a file itself says about a cell.
type Form uint8

// The forms of a cell. Those from Number on come from workbooks, and their text
// is spelt in one way whatever the user's locale.
const (
	// Bare text is NULL when it is empty.
	Bare Form = iota
	// Quoted text may be the empty text.
	Quoted
	// Empty is the empty text or binary value, which bcp writes as one NUL.
	Empty
	// Number is plain digits with a decimal point.
	Number
	// Moment is a date or time in ISO 8601.
	Moment
	// Broken has no value. Its text says why, as in "#DIV/0!".
	Broken
)

// Cell is one field of a record.
type Cell struct {
	Text []byte
	Form Form
}

// Blank reports whether the cell holds nothing but white space.
func (c Cell) Blank() bool { return len(Trim(c.Text)) == 0 }

// Trim is bytes.TrimSpace, made quick for text that needs none.
func Trim(text []byte) []byte {
	if n := len(text); n > 0 && text[0]-'!' <= '~'-'!' && text[n-1]-'!' <= '~'-'!' {
		return text
	}
	return bytes.TrimSpace(text)
}

// Record is one row of a file.
type Record struct {
	// Line is where it starts, counted from 1.
	Line  int64
	Cells []Cell
	// Fault says why its cells cannot be told apart, if they cannot.
	Fault string
}

// Blank reports whether r is an empty row. A lone "" is a value, and so is an Empty cell.
func (r *Record) Blank() bool {
	for _, c := range r.Cells {
		if !c.Blank() || c.Form == Empty {
			return false
		}
	}
	return len(r.Cells) != 1 || r.Cells[0].Form != Quoted
}

// CopyTo makes to a copy of r, reusing the room that it has.
func (r *Record) CopyTo(to *Record) {
	to.Line, to.Fault = r.Line, r.Fault
	to.Cells = append(to.Cells[:cap(to.Cells)], make([]Cell, max(len(r.Cells)-cap(to.Cells), 0))...)[:len(r.Cells)]
	for i, c := range r.Cells {
		to.Cells[i] = Cell{Text: append(to.Cells[i].Text[:0], c.Text...), Form: c.Form}
	}
}

// Reader gives the records of a file in order.
type Reader interface {
	// Next returns a record that is valid until the next call, or io.EOF.
	Next() (*Record, error)
}
