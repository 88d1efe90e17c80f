package workbook

import (
	"encoding/xml"
	"errors"
	"strconv"
	"strings"

	"deltasync/internal/connector/flatfile/record"
)

// Rows is a record.Reader of one sheet. A record ends with its last cell that is stored.
type Rows struct {
	book    *Book
	part    *part
	strings sharedStrings
	record  record.Record
	// text holds the cells of the record, and stored what the file has for one.
	text, stored []byte
}

// Rows starts to read a sheet.
func (b *Book) Rows(sheet Sheet) (*Rows, error) {
	p, err := b.openPart(sheet.part)
	return &Rows{book: b, part: p, strings: sharedStrings{book: b}}, err
}

// Close gives back the temporary files.
func (r *Rows) Close() {
	r.part.Close()
	r.strings.close()
}

// Progress is the share of the sheet that has been read.
func (r *Rows) Progress(sheet Sheet) float64 {
	return float64(r.part.decoder.InputOffset()) / float64(r.book.parts[strings.ToLower(sheet.part)].UncompressedSize64)
}

// Next returns the next row that the sheet stores.
func (r *Rows) Next() (*record.Record, error) {
	row, err := r.part.next("row")
	if err != nil {
		return nil, err
	}
	r.record.Line++
	if number, err := strconv.ParseInt(attribute(row, "r"), 10, 64); err == nil {
		r.record.Line = number
	}
	r.record.Cells, r.record.Fault, r.text = r.record.Cells[:0], "", r.text[:0]
	for {
		token, err := r.part.decoder.RawToken()
		switch token := token.(type) {
		case nil:
			return nil, damaged(err)
		case xml.StartElement:
			if token.Name.Local == "c" {
				if err := r.addCell(token); err != nil {
					return nil, err
				}
			}
		case xml.EndElement:
			if token.Name.Local == "row" {
				return &r.record, nil
			}
		}
	}
}

func (r *Rows) addCell(element xml.StartElement) (err error) {
	column := len(r.record.Cells)
	if reference := attribute(element, "r"); reference != "" {
		column = columnOf(reference)
	}
	if column < 0 || column >= record.MaxCells {
		return damaged(errors.New("a cell lies outside the sheet"))
	}
	var found content
	if r.stored, found, err = r.part.appendText(r.stored[:0], "c", attribute(element, "t") == "inlineStr"); err != nil {
		return err
	}
	start := len(r.text)
	form, err := r.appendValue(element, found)
	if err != nil {
		return err
	}
	if len(r.text) > record.MaxBytes {
		return errTooLong
	}
	r.record.Cells = append(r.record.Cells, make([]record.Cell, max(column+1-len(r.record.Cells), 0))...)
	r.record.Cells[column] = record.Cell{Text: r.text[start:len(r.text):len(r.text)], Form: form}
	return nil
}

func (r *Rows) appendValue(cell xml.StartElement, found content) (form record.Form, err error) {
	switch kind := attribute(cell, "t"); {
	case found.formula && len(r.stored) == 0 && (kind != "str" || !found.value),
		// A library that cannot work out formulas saves 0 for each, and leaves them to Excel.
		found.formula && r.book.recalculates && string(r.stored) == "0" && kind != "s" && kind != "b":
		r.text, form = append(r.text, "a formula with no saved result"...), record.Broken
	case len(r.stored) == 0:
	case kind == "s":
		index, convErr := strconv.ParseUint(string(r.stored), 10, 31)
		if convErr != nil {
			return form, damaged(convErr)
		}
		r.text, err = r.strings.append(r.text, int(index))
	case kind == "str" || kind == "inlineStr":
		r.text = append(r.text, unescape(r.stored)...)
	case kind == "b":
		r.text = append(r.text, strings.ToUpper(strconv.FormatBool(r.stored[0] == '1' || r.stored[0] == 't'))...)
	case kind == "e":
		r.text, form = append(r.text, r.stored...), record.Broken
	case kind == "d":
		r.text, form = appendISO(r.text, strings.TrimSpace(string(r.stored)), r.formatOf(cell))
	default:
		r.text, form = r.book.appendNumber(r.text, strings.TrimSpace(string(r.stored)), r.formatOf(cell))
	}
	return form, err
}

func (r *Rows) formatOf(cell xml.StartElement) format {
	if style, _ := strconv.Atoi(attribute(cell, "s")); style >= 0 && style < len(r.book.formats) {
		return r.book.formats[style]
	}
	return format{}
}

// columnOf returns the column, from 0, of a reference such as AB12.
func columnOf(reference string) int {
	column := 0
	for i := 0; i < len(reference) && reference[i] >= 'A' && reference[i] <= 'Z' && column <= record.MaxCells; i++ {
		column = column*26 + int(reference[i]-'A') + 1
	}
	return column - 1
}
