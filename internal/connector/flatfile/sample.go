package flatfile

import (
	"cmp"
	"errors"
	"io"

	"deltasync/internal/connector/flatfile/delimited"
	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// sample is what the first rows of a file show of its layout. They never decide a type.
type sample struct {
	layout  layout
	dialect delimited.Dialect
	// rows is how many were looked at, and agreeing how many of them fit the layout.
	rows, agreeing int
	bytes          int64
	err            error
}

// takeSample reads the first rows below line after.
func (f *file) takeSample(records record.Reader, after int64) (s sample) {
	const mostRows, mostBytes = 60, 1 << 20
	var rows []record.Record
	for len(rows) < mostRows && (s.bytes < mostBytes || len(rows) < 2) {
		r, err := records.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.err = err
			}
			rows = rows[:max(len(rows)-f.FooterRows, min(len(rows), 1))]
			break
		}
		if r.Line <= after || r.Line < int64(f.HeaderRow) || r.Blank() {
			continue
		}
		rows = append(rows, record.Record{})
		r.CopyTo(&rows[len(rows)-1])
		for _, cell := range r.Cells {
			s.bytes += int64(len(cell.Text)) + 1
		}
	}
	switch s.rows = len(rows); {
	case len(f.Columns) > 0:
		if f.ruler != nil {
			after = f.ruler.Line
		}
		s.layout = givenLayout(f.Columns, max(after, int64(f.HeaderRow)), f.inWorkbook)
	case f.HeaderRow > 0 && (len(rows) > 0 && rows[0].Line != int64(f.HeaderRow) || len(rows) == 0 && f.info.Size() > 0):
		s.err = cmp.Or(s.err, invalid("source.header_row: line %d holds no header; count the lines from 1, empty ones too", f.HeaderRow))
		return s
	case len(rows) == 0:
		return s
	default:
		if f.HeaderRow == 0 && f.ruler == nil {
			n := countTitles(rows)
			s.err, rows = cmp.Or(s.err, f.checkTitles(rows[:n], rows[n:])), rows[n:]
		}
		s.err = cmp.Or(s.err, f.checkHeader(&rows[0], rows[1:]))
		s.layout = headedLayout(&rows[0], rows[1:], f.inWorkbook)
	}
	for i := range rows {
		if rows[i].Fault == "" && s.layout.ragged(&rows[i]) == "" {
			s.agreeing++
		}
	}
	return s
}

// compare ranks two readings of one file. Any delimiter that the file lacks
// gives one column that all rows agree with, so that comes last.
func (s sample) compare(other sample) int {
	return cmp.Or(
		cmp.Compare(min(s.layout.width, 2), min(other.layout.width, 2)),
		cmp.Compare(s.agreeing, other.agreeing),
		cmp.Compare(s.layout.width, other.layout.width),
	)
}

func filled(c record.Cell) bool { return !c.Blank() }

// reach is the number of the last cell that holds anything.
func reach(r *record.Record) int {
	n := len(r.Cells)
	for n > 0 && r.Cells[n-1].Blank() {
		n--
	}
	return n
}

func isFigure(c record.Cell) bool { return kindOfCell(c) != table.Text }

func kindOfCell(c record.Cell) table.Kind { return spelling.KindOf(record.Trim(c.Text)) }
