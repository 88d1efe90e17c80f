package flatfile

import (
	"bytes"
	"slices"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
)

// countTitles returns how many rows stand above the header: those that are
// narrower than the table, if the first that is not reads like a header.
func countTitles(rows []record.Record) int {
	margin := record.MaxCells
	for i := range rows {
		margin = min(margin, max(slices.IndexFunc(rows[i].Cells, filled), 0))
	}
	counts, usual := map[int]int{}, 0
	for i := range rows {
		n := reach(&rows[i])
		if counts[n]++; counts[n] > counts[usual] || counts[n] == counts[usual] && n > usual {
			usual = n
		}
	}
	// Where most rows leave the last columns empty, a title may be as wide as they are.
	if widest := slices.MaxFunc(rows, func(a, b record.Record) int { return reach(&a) - reach(&b) }); usual-margin == 1 &&
		!slices.ContainsFunc(rows, func(r record.Record) bool { return len(r.Cells) != len(widest.Cells) }) {
		usual = reach(&widest)
	}
	first := slices.IndexFunc(rows, func(r record.Record) bool { return reach(&r) >= usual })
	cells := rows[first].Cells
	switch {
	case !slices.ContainsFunc(cells, isFigure):
		return first
	case isFigure(cells[slices.IndexFunc(cells, filled)]):
		return firstOfSeveralCells(rows[:first])
	}
	// Headers such as Product, 2025, 2026 hold figures too.
	if i := slices.IndexFunc(rows[:first], func(r record.Record) bool { return 2*(reach(&r)-margin) > usual-margin }); i >= 0 {
		return i
	}
	return first
}

// firstOfSeveralCells finds a header that is narrower than its ragged rows.
func firstOfSeveralCells(rows []record.Record) int {
	return max(slices.IndexFunc(rows, func(r record.Record) bool { return reach(&r) > slices.IndexFunc(r.Cells, filled)+1 }), 0)
}

// checkTitles fails if the rows above a table could be data, which skipping them would lose.
func (f *file) checkTitles(titles, rows []record.Record) error {
	if len(titles) == 0 || !likeTable(titles) && f.setApart(titles, rows) {
		return nil
	}
	first, header := titles[0].Line, rows[0].Line
	return invalid("line %d is wider than the lines above it, which may be titles or data; set source.header_row to %d to skip them, or to %d if the table starts there",
		header, header, first)
}

// likeTable reports whether rows have the make of a header with data below it.
func likeTable(rows []record.Record) bool {
	const mostLines = 5
	var lines, tabular, numbers int
	for i := range rows {
		cells := values(&rows[i])
		// "Printed:" starts a remark, however many there are.
		if bytes.HasSuffix(record.Trim(cells[0].Text), []byte(":")) {
			continue
		}
		_, number := spelling.Integer(record.Trim(cells[0].Text))
		if number {
			numbers++
		}
		// The comma of "Stock, May" parts no cells.
		if slices.ContainsFunc(cells[1:], func(c record.Cell) bool { return c.Text[0] != ' ' }) || number && tabular > 0 {
			tabular++
		}
		lines++
	}
	return lines > mostLines || tabular > 1 || numbers > 1 || lines > 2 && !slices.ContainsFunc(rows, hasPhrase)
}

// setApart reports whether anything but its width shows that the first of rows
// starts a table, and is not one more value that holds the delimiter.
func (f *file) setApart(titles, rows []record.Record) bool {
	const mostAdjoining = 3
	last, header := &titles[len(titles)-1], &rows[0]
	end := last.Line
	for _, cell := range last.Cells {
		end += int64(bytes.Count(cell.Text, []byte("\n")))
	}
	if header.Line > end+1 {
		return true
	}
	padded := f.inWorkbook || len(last.Cells) == len(header.Cells)
	return len(titles) <= mostAdjoining && (headsFigures(header, rows[1:]) || padded && slices.ContainsFunc(titles, hasPhrase) && !likeHeader(last))
}

// likeHeader reports whether a row may be a header whose last columns have no name.
func likeHeader(r *record.Record) bool {
	cells := values(r)
	return len(cells) > 1 && !slices.ContainsFunc(cells, isFigure) && !bytes.HasSuffix(record.Trim(cells[0].Text), []byte(":"))
}

// headsFigures reports whether some word of a header has mostly figures below it.
func headsFigures(header *record.Record, below []record.Record) bool {
	for i, name := range header.Cells {
		lead := 0
		for _, r := range below {
			switch {
			case i >= len(r.Cells) || !filled(r.Cells[i]):
			case isFigure(r.Cells[i]):
				lead++
			default:
				lead--
			}
		}
		if lead > 0 && filled(name) && !isFigure(name) {
			return true
		}
	}
	return false
}

func values(r *record.Record) []record.Cell {
	return slices.DeleteFunc(slices.Clone(r.Cells), record.Cell.Blank)
}

func hasPhrase(r record.Record) bool {
	return slices.ContainsFunc(r.Cells, func(c record.Cell) bool { return bytes.ContainsAny(record.Trim(c.Text), " :") })
}
