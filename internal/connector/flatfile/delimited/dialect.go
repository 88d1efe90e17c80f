package delimited

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Dialect is how a text marks its cells and rows.
type Dialect struct {
	// Delimiter parts the cells. With none, a row is one cell.
	Delimiter string
	// Quote encloses a cell. It is 0 where nothing does.
	Quote byte
	// Terminator ends a row, and an LF in it stands for CRLF too. With none, LF,
	// CRLF and CR each do.
	Terminator string
	// Cells, with a Terminator, is how many cells a row has. The Terminator is then
	// part of any cell but the last, as it is to BULK INSERT.
	Cells int
	// Length, if set, is the number of characters in a row that nothing ends.
	Length int
	// Spaced makes a space after a delimiter part of that delimiter.
	Spaced bool
	// Decoded says that the text was in another encoding, whose decoder gives
	// U+FFFD for bytes that it cannot read.
	Decoded bool
}

// terminators lists the spellings of the Terminator.
func (d Dialect) terminators() [][]byte {
	if d.Terminator == "" {
		return nil
	}
	windows := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(d.Terminator)
	return [][]byte{[]byte(windows), []byte(d.Terminator)}
}

func (d Dialect) isText(text []byte) bool {
	if d.Decoded {
		return !bytes.Contains(text, []byte(string(utf8.RuneError)))
	}
	return utf8.Valid(text)
}

// terminatorSize measures the terminator at the front of text, if it may end the row there.
func (r *Reader) terminatorSize(text []byte, cells int) int {
	for _, terminator := range r.terminators {
		if cells >= r.Cells && bytes.HasPrefix(text, terminator) {
			return len(terminator)
		}
	}
	return 0
}

// terminatedCellEnd is cellEnd under a Terminator.
func (r *Reader) terminatedCellEnd(text []byte, at int) int {
	for ; at < len(text); at++ {
		if r.stops[text[at]] && (r.delimits(text[at:]) || r.terminatorSize(text[at:], len(r.record.Cells)+1) > 0) {
			break
		}
	}
	return at
}

func (r *Reader) delimits(text []byte) bool {
	return len(r.delimiter) > 0 && bytes.HasPrefix(text, r.delimiter)
}

// withoutEnding drops from the end of a text what belongs to no row: DOS's Ctrl-Z,
// and a last Terminator to which an editor has added line breaks, or denied them.
func (r *Reader) withoutEnding(text []byte) []byte {
	text = bytes.TrimSuffix(text, []byte("\x1a"))
	for _, terminator := range r.terminators {
		if bytes.HasSuffix(text, terminator) {
			return text
		}
	}
	if r.Terminator == "" {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimRight(text, "\r\n"), []byte(strings.TrimRight(r.Terminator, "\r\n")))
}
