package flatfile

import (
	"io"
	"slices"
	"strings"

	"deltasync/internal/connector/flatfile/workbook"
)

// describeSheet finds the sheet to read, and its header.
func (f *file) describeSheet(content *io.SectionReader) error {
	book, err := workbook.Open(content, content.Size())
	if err != nil {
		return err
	}
	f.from1904 = book.From1904
	sheets, err := f.candidateSheets(book)
	if err != nil {
		return err
	}
	var filled []workbook.Sheet
	// A sheet of notes has one column, and gives way to a table of several.
	var tabular bool
	for _, sheet := range sheets {
		rows, err := book.Rows(sheet)
		if err != nil {
			return err
		}
		s := f.takeSample(rows, 0)
		progress := rows.Progress(sheet)
		rows.Close()
		if s.err != nil && (s.rows > 0 || len(sheets) == 1 || f.HeaderRow == 0) {
			return s.err
		}
		if several := s.layout.width-len(s.layout.unnamed) > 1; s.rows > 0 && (several || !tabular) {
			if several && !tabular {
				filled, tabular = nil, true
			}
			filled = append(filled, sheet)
			f.sheet, f.layout, f.estimatedRows = sheet, s.layout, int64(float64(s.rows)/progress)
		}
	}
	if len(filled) > 1 {
		return invalid("the sheets %s all hold data; set source.sheet to one", sheetNames(filled))
	}
	return nil
}

// candidateSheets returns the sheet that the job names, or all that are not hidden.
func (f *file) candidateSheets(book *workbook.Book) ([]workbook.Sheet, error) {
	if f.Sheet == "" {
		return slices.DeleteFunc(slices.Clone(book.Sheets), func(s workbook.Sheet) bool { return s.Hidden }), nil
	}
	// SSIS calls a sheet Orders$.
	for _, name := range []string{f.Sheet, strings.TrimSuffix(f.Sheet, "$")} {
		for _, sheet := range book.Sheets {
			if strings.EqualFold(strings.TrimSpace(sheet.Name), strings.TrimSpace(name)) {
				return []workbook.Sheet{sheet}, nil
			}
		}
	}
	return nil, invalid("source.sheet: there is no sheet %q; the workbook has %s", f.Sheet, sheetNames(book.Sheets))
}

func sheetNames(sheets []workbook.Sheet) string {
	names := make([]string, len(sheets))
	for i, sheet := range sheets {
		names[i] = `"` + sheet.Name + `"`
	}
	return strings.Join(names, ", ")
}

func (f *file) sheetRecords(content *io.SectionReader) (*workbook.Rows, error) {
	book, err := workbook.Open(content, content.Size())
	if err != nil {
		return nil, err
	}
	return book.Rows(f.sheet)
}
