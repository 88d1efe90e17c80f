package flatfile

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// checkHeader fails if taking a row for the header would lose a row, or add one that is none.
func (f *file) checkHeader(header *record.Record, below []record.Record) error {
	switch {
	case f.ruler != nil:
	case f.Format == "" && !f.inWorkbook && len(f.Widths) == 0 && len(below) > 0 && underlines(&below[0], header):
		return invalid("line %d is dashes under the header, as sqlcmd prints them; set source.format to sqlcmd, or to csv if that line is a row", below[0].Line)
	case f.HeaderRow == 0 && f.likeData(header, below):
		return invalid("line %d looks like a row of data, and not like a header; name the columns in source.columns, or set source.header_row to %[1]d if it is the header", header.Line)
	}
	return nil
}

// underlines reports whether a row is dashes that reach as far as the names above them.
func underlines(row, header *record.Record) bool {
	if row.Line != header.Line+1 || len(row.Cells) != len(header.Cells) {
		return false
	}
	for i, cell := range row.Cells {
		if cell.Form != record.Bare || !bytes.HasPrefix(cell.Text, []byte("-")) || len(bytes.Trim(cell.Text, "- ")) > 0 ||
			len(cell.Text) < utf8.RuneCount(record.Trim(header.Cells[i].Text)) {
			return false
		}
	}
	return true
}

// likeData reports whether a row has figures, and nothing sets it apart from the rows below.
func (f *file) likeData(row *record.Record, below []record.Record) bool {
	named := *row
	named.Cells = slices.Clone(row.Cells)
	like := false
	for i, cell := range row.Cells {
		if text := record.Trim(cell.Text); f.isNull(text) || string(text) == "NULL" {
			named.Cells[i] = record.Cell{}
			continue
		}
		if !isFigure(cell) {
			continue
		}
		var column []record.Cell
		for _, r := range below {
			if i < len(r.Cells) && filled(r.Cells[i]) {
				column = append(column, r.Cells[i])
			}
		}
		// Headers such as Product, 2025, 2026 hold figures too.
		year := isYear(cell) && !isFigure(row.Cells[0])
		like = like || len(column) == 0 && !year ||
			slices.ContainsFunc(column, func(c record.Cell) bool { return sameSort(kindOfCell(c), kindOfCell(cell)) && (!year || isYear(c)) })
	}
	return like && !headsFigures(&named, below)
}

func sameSort(a, b table.Kind) bool { return a == b || isCalendar(a) && isCalendar(b) }

func isYear(c record.Cell) bool {
	n, ok := spelling.Integer(record.Trim(c.Text))
	return ok && n >= 1900 && n <= 2100
}
