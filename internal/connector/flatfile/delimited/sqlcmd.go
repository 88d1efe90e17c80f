package delimited

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"deltasync/internal/connector/flatfile/record"
)

// Ruler is the line of dashes that sqlcmd prints under its header.
type Ruler struct {
	// Line is 0 for output with no header.
	Line      int64
	Separator string
	Widths    []int
}

// ReadRuler returns what a line shows, if it is runs of dashes with one character between them.
func ReadRuler(line int64, text []byte) (*Ruler, bool) {
	dashes := strings.TrimRight(string(text), " ")
	first, size := utf8.DecodeRuneInString(strings.TrimLeft(dashes, "-"))
	if size == 0 {
		return &Ruler{Line: line, Widths: []int{len(dashes)}}, dashes != ""
	}
	ruler := &Ruler{Line: line, Separator: string(first)}
	for run := range strings.SplitSeq(dashes, ruler.Separator) {
		if run == "" || strings.Trim(run, "-") != "" {
			return nil, false
		}
		ruler.Widths = append(ruler.Widths, len(run))
	}
	return ruler, true
}

// Sqlcmd gives the header and the rows of what sqlcmd printed, with no padding.
type Sqlcmd struct {
	// Lines gives each line as one cell.
	Lines record.Reader
	*Ruler
}

var rowCount = regexp.MustCompile(`^\(\d+ rows? affected\)$`)

// Next leaves out the ruler, the messages above the header and the count of rows.
func (s Sqlcmd) Next() (*record.Record, error) {
	for {
		r, err := s.Lines.Next()
		if err != nil {
			return nil, err
		}
		line := r.Cells[0].Text
		if r.Line < s.Line-1 || r.Line == s.Line || bytes.HasPrefix(line, []byte("(")) && rowCount.Match(line) {
			continue
		}
		if s.Separator == "" {
			r.Cells[0] = unpadded(line)
		} else if !s.cutPadded(r, line) {
			s.cutAtSeparators(r, line)
		}
		if _, again := ReadRuler(r.Line, line); again && len(s.Widths) > 1 && len(r.Cells) == len(s.Widths) && len(r.Cells[0].Text) == s.Widths[0] {
			return nil, invalid(r.Line, "a second header starts above this line; have sqlcmd print one result, and its header once")
		}
		return r, nil
	}
}

// cutPadded cuts a line whose cells stand under the ruler's, so that a value may hold the separator.
func (s Sqlcmd) cutPadded(r *record.Record, line []byte) bool {
	r.Cells = r.Cells[:0]
	for i, width := range s.Widths {
		cell, rest := cutCharacters(line, width)
		r.Cells = append(r.Cells, unpadded(cell))
		if i == len(s.Widths)-1 {
			return len(unpadded(rest).Text) == 0 && (s.Separator == " " || utf8.RuneCount(cell) == width)
		}
		var parted bool
		if line, parted = bytes.CutPrefix(rest, []byte(s.Separator)); !parted {
			break
		}
	}
	return false
}

func (s Sqlcmd) cutAtSeparators(r *record.Record, line []byte) {
	r.Cells = r.Cells[:0]
	for _, cell := range bytes.SplitN(line, []byte(s.Separator), record.MaxCells) {
		r.Cells = append(r.Cells, unpadded(cell))
	}
}
