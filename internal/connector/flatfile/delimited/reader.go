// Package delimited reads CSV and its relatives.
//
// It stands in for encoding/csv, which turns a quoted CRLF into LF, allocates for
// every record, has no limit on a record's size and takes no CR for a line's end.
package delimited

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile/record"
)

// Reader splits UTF-8 text into records.
type Reader struct {
	Dialect
	// Under Spaced, Spaces counts the spaces that followed a delimiter, and Tight
	// the bare cells that had none.
	Spaces, Tight int
	// Width, if set, makes it an error that a quote joins lines which would each
	// be a row of that many cells without it. It is cleared by the first row of one
	// line that has that many only thanks to its quotes, since they then mean quoting.
	Width int

	from        io.Reader
	delimiter   []byte
	terminators [][]byte
	// stops marks the bytes that may end a bare cell, and stop is the delimiter's first.
	stops [256]bool
	stop  byte

	buffer []byte
	// rest is the part of buffer that is still to be split.
	rest []byte
	// sound says that rest is all text, with no NUL.
	sound bool
	ended bool
	line  int64

	record record.Record
	// doubled lists the cells of the record that hold doubled quotes.
	doubled []int
	// breaks counts the line ends inside its cells.
	breaks int64
	// quotes says that some cell so far has been in quotes.
	quotes bool
}

// NewReader reads text of a dialect.
func NewReader(text io.Reader, dialect Dialect) *Reader {
	r := &Reader{Dialect: dialect, from: text, delimiter: []byte(dialect.Delimiter), terminators: dialect.terminators(), stop: '\n', buffer: make([]byte, 64<<10), line: 1}
	if len(r.delimiter) > 0 {
		r.stop = r.delimiter[0]
	}
	r.stops['\n'], r.stops['\r'], r.stops[r.stop] = true, true, true
	for _, terminator := range r.terminators {
		r.stops[terminator[0]] = true
	}
	return r
}

// Next returns the next record, which for an empty line is one empty cell.
func (r *Reader) Next() (*record.Record, error) {
	for {
		if len(r.rest) == 0 && r.ended {
			return nil, io.EOF
		}
		size, err := r.split(r.rest)
		if err != nil {
			return nil, err
		}
		if size > 0 {
			return r.take(size)
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

func (r *Reader) take(size int) (*record.Record, error) {
	if !r.sound && (!r.isText(r.rest[:size]) || !r.readNULs()) {
		return nil, r.invalid("the bytes are no text in this encoding; set source.encoding to the file's, such as windows-1252 or utf-16le")
	}
	if r.breaks > 0 && r.Width > 1 && r.joinsRows(r.rest[:size]) {
		return nil, r.invalid(`a quote joins lines %d to %d into one row, though each looks like a row of its own; `+
			`set source.quote to none if quotes are part of the text, or to '"' if they enclose it`, r.line, r.line+r.breaks)
	}
	if r.quotes && r.breaks == 0 && len(r.record.Cells) == r.Width && bytes.Count(r.rest[:size], r.delimiter) >= r.Width && r.Terminator == "" {
		r.Width = 0
	}
	for _, i := range r.doubled {
		r.record.Cells[i].Text = undouble(r.record.Cells[i].Text, r.Quote)
	}
	r.record.Line = r.line
	r.rest, r.line = r.rest[size:], r.line+1+r.breaks
	return &r.record, nil
}

// readNULs takes a cell of one NUL for the empty value, as bcp writes it. Any other
// NUL in the first row is taken for UTF-16, and makes it report false.
func (r *Reader) readNULs() bool {
	for i, cell := range r.record.Cells {
		if string(cell.Text) == "\x00" && r.Delimiter != "" {
			r.record.Cells[i] = record.Cell{Text: cell.Text[:0], Form: record.Empty}
		} else if r.line == 1 && bytes.IndexByte(cell.Text, 0) >= 0 {
			return false
		}
	}
	return true
}

// joinsRows reports whether every line of a record has the delimiters of a whole row.
func (r *Reader) joinsRows(text []byte) bool {
	for line := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c == '\r' || c == '\n' }) {
		line = bytes.TrimSuffix(line, []byte(strings.TrimRight(r.Terminator, "\r\n")))
		delimiters := bytes.Count(line, r.delimiter)
		// The comma of "Springfield, IL" parts no cells.
		if !r.Spaced && (r.Delimiter == "," || r.Delimiter == ";") {
			delimiters -= bytes.Count(line, []byte(r.Delimiter+" "))
		}
		if delimiters != r.Width-1 {
			return false
		}
	}
	return true
}

func (r *Reader) fill() error {
	if len(r.rest) == len(r.buffer) {
		if len(r.buffer) >= record.MaxBytes {
			return r.invalid("the row is longer than the limit of %d MiB; look for a quote that is never closed, or check source.row_terminator", record.MaxBytes>>20)
		}
		r.buffer = make([]byte, 2*len(r.buffer))
	}
	kept := copy(r.buffer, r.rest)
	n, err := io.ReadFull(r.from, r.buffer[kept:])
	r.rest = r.buffer[:kept+n]
	if r.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); r.ended {
		r.rest, err = r.withoutEnding(r.rest), nil
	}
	r.sound = r.isText(r.rest) && bytes.IndexByte(r.rest, 0) < 0
	return err
}

// split finds the cells of the first record in text, and returns its size with
// its line end, or 0 if more text is needed.
func (r *Reader) split(text []byte) (int, error) {
	r.record.Cells, r.record.Fault, r.doubled, r.breaks = r.record.Cells[:0], "", r.doubled[:0], 0
	if r.Length > 0 {
		return r.splitByLength(text), nil
	}
	for at := 0; len(r.record.Cells) < record.MaxCells; at += len(r.delimiter) {
		if r.Spaced && at > 0 && at < len(text) {
			at += r.space(text[at])
		}
		if at < len(text) && text[at] == r.Quote && r.Quote != 0 {
			var err error
			if at, err = r.quoted(text, at); err != nil {
				return 0, err
			}
		} else {
			end := r.cellEnd(text, at)
			r.record.Cells, at = append(r.record.Cells, record.Cell{Text: text[at:end:end]}), end
		}
		switch {
		case at+1 >= len(text) && !r.ended:
			return 0, nil
		case at == len(text):
			return at, nil
		case r.terminators != nil:
			if size := r.terminatorSize(text[at:], len(r.record.Cells)); size > 0 {
				r.breaks = countBreaks(text[:at])
				return at + size, nil
			}
		case text[at] == '\r' && at+1 < len(text) && text[at+1] == '\n':
			return at + 2, nil
		case text[at] == '\n' || text[at] == '\r':
			return at + 1, nil
		}
	}
	return 0, r.invalid("the row has more than the limit of %d cells; check source.delimiter and source.row_terminator", record.MaxCells)
}

func (r *Reader) splitByLength(text []byte) int {
	row, _ := cutCharacters(text, r.Length)
	if len(row)+utf8.UTFMax > len(text) && !r.ended {
		return 0
	}
	r.record.Cells = append(r.record.Cells, record.Cell{Text: row})
	if utf8.RuneCount(row) < r.Length {
		r.record.Fault = "the file ends in the middle of the row"
	}
	return len(row)
}

func (r *Reader) space(first byte) int {
	if first == ' ' {
		r.Spaces++
		return 1
	}
	if first != r.Quote && !r.stops[first] {
		r.Tight++
	}
	return 0
}

// cellEnd returns the place of the next delimiter or line end, or the text's end.
func (r *Reader) cellEnd(text []byte, at int) int {
	if r.terminators != nil {
		return r.terminatedCellEnd(text, at)
	}
	for ; at < len(text); at++ {
		at += skipPlain(text[at:], r.stop)
		if at == len(text) {
			break
		}
		if c := text[at]; r.stops[c] && (len(r.delimiter) == 1 || c == '\n' || c == '\r' || r.delimits(text[at:])) {
			return at
		}
	}
	return len(text)
}

// skipPlain counts, eight at a time, bytes that are neither stop nor a control
// character up to CR. It may count too few, never too many.
func skipPlain(text []byte, stop byte) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		apart := word ^ ones*uint64(stop)
		if found := ((apart-ones)&^apart | (word-ones*('\r'+1))&^word) & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	return n
}

const quoteRemedy = "close it, or set source.quote to none if quotes are part of the text"

// quoted adds the cell whose opening quote is at start, and returns its end.
func (r *Reader) quoted(text []byte, start int) (int, error) {
	closing, doubled := closingQuote(text, start+1, r.Quote)
	if closing < 0 && r.ended {
		return 0, r.invalid("a quote is never closed; %s", quoteRemedy)
	}
	if closing < 0 {
		return len(text), nil
	}
	inside, end := text[start+1:closing:closing], r.cellEnd(text, closing+1)
	if end == len(text) && !r.ended {
		return end, nil
	}
	breaks := countBreaks(inside)
	switch {
	case len(bytes.TrimLeft(text[closing+1:end], " ")) == 0:
	case breaks > 0:
		// Refusing just this row would take the rows that the quote swallowed with it.
		return 0, r.invalid("a quote runs on to the middle of a cell in line %d; %s", r.line+r.breaks+breaks, quoteRemedy)
	case r.stop == '\t' && bytes.IndexByte(inside, '\t') < 0:
		// Many programs write tab-separated text with no quoting at all.
		r.record.Cells = append(r.record.Cells, record.Cell{Text: text[start:end:end]})
		return end, nil
	default:
		r.record.Fault = "text follows a closing quote (a quote inside quotes is written twice; for a file with no quoting, set source.quote to none)"
		inside, doubled = text[start:end:end], false
	}
	if doubled {
		r.doubled = append(r.doubled, len(r.record.Cells))
	}
	r.breaks, r.quotes = r.breaks+breaks, true
	r.record.Cells = append(r.record.Cells, record.Cell{Text: inside, Form: record.Quoted})
	return end, nil
}

func closingQuote(text []byte, at int, quote byte) (place int, doubled bool) {
	for {
		n := bytes.IndexByte(text[at:], quote)
		if n < 0 {
			return -1, doubled
		}
		if at += n; at+1 == len(text) || text[at+1] != quote {
			return at, doubled
		}
		at, doubled = at+2, true
	}
}

func countBreaks(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	if bytes.IndexByte(text, '\r') >= 0 {
		n += bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}

// undouble drops every second quote, in place.
func undouble(text []byte, quote byte) []byte {
	out := text[:0]
	for i := 0; i < len(text); i++ {
		out = append(out, text[i])
		if text[i] == quote {
			i++
		}
	}
	return out
}

func (r *Reader) invalid(format string, args ...any) error { return invalid(r.line, format, args...) }

func invalid(line int64, format string, args ...any) error {
	return &connector.Error{Class: connector.Invalid, Err: fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))}
}
