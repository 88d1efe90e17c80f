package delimited

import (
	"bytes"
	"unicode/utf8"

	"deltasync/internal/connector/flatfile/record"
)

// Fixed cuts lines into cells of fixed widths, and drops the spaces that pad them.
type Fixed struct {
	// Lines gives each line as one cell.
	Lines record.Reader
	// Widths are in characters. A last one of 0 takes the rest of the line.
	Widths []int
}

// Next gives a line that ends before its last column too few cells, and one that
// goes on behind it one too many.
func (f Fixed) Next() (*record.Record, error) {
	r, err := f.Lines.Next()
	if err != nil {
		return nil, err
	}
	rest := r.Cells[0].Text
	r.Cells = r.Cells[:0]
	for _, width := range f.Widths {
		cell := rest
		if rest = nil; width > 0 {
			cell, rest = cutCharacters(cell, width)
		}
		if r.Cells = append(r.Cells, unpadded(cell)); utf8.RuneCount(cell) < width {
			break
		}
	}
	if extra := unpadded(rest); len(extra.Text) > 0 {
		r.Cells, r.Fault = append(r.Cells, extra), "the row is longer than the sum of source.widths"
	}
	return r, nil
}

func unpadded(text []byte) record.Cell { return record.Cell{Text: bytes.Trim(text, " ")} }

// cutCharacters cuts text behind n characters, or at its end.
func cutCharacters(text []byte, n int) (front, rest []byte) {
	at := 0
	for ; n > 0 && at < len(text); n-- {
		_, size := utf8.DecodeRune(text[at:])
		at += size
	}
	return text[:at:at], text[at:]
}
