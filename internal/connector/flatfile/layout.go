package flatfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"deltasync/internal/connector/flatfile/record"
)

// layout says where a file's columns are.
type layout struct {
	// headerLine is the last line that is no data.
	headerLine int64
	// names has a name for each cell of a row, or none for a cell that must be empty.
	names []string
	// positions has the index in names of each folded name.
	positions map[string]int
	// width is how many cells a row has.
	width int
	// sparse rows, as in a sheet, leave out the empty cells at their end.
	sparse bool
	// unnamed lists the cells with no name.
	unnamed []int
}

func givenLayout(columns []string, headerLine int64, sparse bool) layout {
	l := layout{headerLine: headerLine, width: len(columns), sparse: sparse}
	for _, name := range columns {
		l.names = append(l.names, tidyName(name))
	}
	return l.indexed()
}

// headedLayout names the columns after a header. A column with no name there
// counts only if it has a value in the rows below.
func headedLayout(header *record.Record, below []record.Record, sparse bool) layout {
	l := layout{headerLine: header.Line, width: len(header.Cells), sparse: sparse}
	if sparse {
		for i := range below {
			l.width = max(l.width, reach(&below[i]))
		}
	} else if n := trailingDelimiter(header, below); n > 0 {
		l.width = n
	}
	l.names = make([]string, l.width)
	taken := map[string]int{}
	for i := range min(l.width, len(header.Cells)) {
		l.names[i] = tidyName(string(header.Cells[i].Text))
		taken[foldName(l.names[i])] = 1
	}
	seen := map[string]bool{}
	for i, name := range l.names {
		used := func(r record.Record) bool { return i < len(r.Cells) && filled(r.Cells[i]) }
		switch {
		case name == "" && !slices.ContainsFunc(below, used):
			l.unnamed = append(l.unnamed, i)
		case name == "":
			l.names[i] = freeName(fmt.Sprintf("column%d", i+1), taken)
		case seen[foldName(name)]:
			l.names[i] = freeName(name, taken)
		}
		seen[foldName(name)] = true
	}
	return l.indexed()
}

func (l layout) indexed() layout {
	l.positions = make(map[string]int, len(l.names))
	for i, name := range slices.Backward(l.names) {
		if name != "" {
			l.positions[foldName(name)] = i
		}
	}
	return l
}

// position is -1 for a column that the file lacks.
func (l *layout) position(name string) int {
	if i, ok := l.positions[foldName(name)]; ok {
		return i
	}
	return -1
}

// trailingDelimiter returns the width of rows that all end in a delimiter which
// the header lacks, or the reverse, and otherwise 0.
func trailingDelimiter(header *record.Record, below []record.Record) int {
	if len(below) < 2 {
		return 0
	}
	width, named := len(below[0].Cells), reach(header)
	if width < named || slices.ContainsFunc(below, func(r record.Record) bool { return len(r.Cells) != width || reach(&r) > named }) {
		return 0
	}
	return width
}

// freeName numbers a name until it is not in taken, which has the last number
// that was tried for each folded name.
func freeName(name string, taken map[string]int) string {
	free, folded := name, foldName(name)
	for taken[foldName(free)] > 0 {
		taken[folded]++
		free = fmt.Sprintf("%s_%d", name, taken[folded])
	}
	taken[foldName(free)] = 1
	return free
}

// ragged says why a row does not fit the header, if it does not. It fills up a sparse row.
func (l *layout) ragged(r *record.Record) string {
	if l.sparse {
		if n := reach(r); n > l.width {
			return unheaded(n)
		}
		r.Cells = append(r.Cells, make([]record.Cell, max(l.width-len(r.Cells), 0))...)
	} else if n := len(r.Cells); n < l.width {
		return fmt.Sprintf("the row has only %d of %d cells (for a footer, set source.footer_rows)", n, l.width)
	} else if n > l.width {
		return fmt.Sprintf("the row has %d cells for %d columns (a value that holds the delimiter needs quotes)", n, l.width)
	}
	for _, i := range l.unnamed {
		if filled(r.Cells[i]) {
			return unheaded(i + 1)
		}
	}
	return ""
}

func unheaded(cell int) string {
	return fmt.Sprintf("the row has a value in cell %d, which has no header", cell)
}

// tidyName trims a header's name, and makes one space of each run of white space.
func tidyName(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }), " ")
}

var nameSeparators = strings.NewReplacer(" ", "", "_", "", "-", "")

// foldName gives the same text for the names of one column in different files.
func foldName(name string) string { return nameSeparators.Replace(strings.ToLower(tidyName(name))) }
