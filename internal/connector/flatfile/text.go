package flatfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"deltasync/internal/connector/flatfile/delimited"
	"deltasync/internal/connector/flatfile/record"
)

// decode gives the file's text, from its start, in UTF-8.
func (f *file) decode(content *io.SectionReader) (io.Reader, error) {
	raw, err := f.packing.unpack(content)
	return transform.NewReader(bufio.NewReaderSize(raw, 64<<10), unicode.BOMOverride(f.encoding.NewDecoder())), err
}

// textRecords also returns the reader that splits the text for them.
func (f *file) textRecords(content *io.SectionReader, dialect delimited.Dialect) (*delimited.Reader, record.Reader, error) {
	text, err := f.decode(content)
	splitter := delimited.NewReader(text, dialect)
	switch {
	case len(f.Widths) > 0:
		return splitter, delimited.Fixed{Lines: splitter, Widths: f.Widths}, err
	case f.ruler != nil:
		return splitter, delimited.Sqlcmd{Lines: splitter, Ruler: f.ruler}, err
	}
	return splitter, splitter, err
}

// preamble is how a file tells Excel its delimiter, or PowerShell the type of its rows.
var preamble = regexp.MustCompile(`^(?:"?(?i:sep)=([^"\r\n])"?[\r\n]|#TYPE \S)`)

// describeText finds the dialect under which the most rows agree with a header.
func (f *file) describeText(content *io.SectionReader) error {
	delimiters, after, err := f.likelyDelimiters(content)
	if err != nil {
		return err
	}
	var best sample
	var rival *sample
	for i, delimiter := range delimiters {
		s := f.sampleText(content, delimiter, after)
		switch order := s.compare(best); {
		case i == 0 || order > 0:
			best, rival = s, nil
		case order == 0 && s.layout.width > 1:
			rival = &s
		}
	}
	if best.err != nil {
		return best.err
	}
	if rival != nil && rival.err == nil && best.dialect.Delimiter != "\t" {
		return invalid("both '%s' and '%s' could part the cells; set source.delimiter", best.dialect.Delimiter, rival.dialect.Delimiter)
	}
	f.layout, f.dialect = best.layout, best.dialect
	if best.bytes > 0 && f.packing == unpacked {
		f.estimatedRows = f.info.Size() * int64(best.rows) / best.bytes
	}
	return nil
}

// sampleText takes a space to be part of the delimiter if it follows every one, in
// the header and the rows alike.
func (f *file) sampleText(content *io.SectionReader, delimiter string, after int64) sample {
	dialect := f.options.dialect
	dialect.Delimiter, dialect.Spaced = delimiter, dialect.Quote != 0
	for {
		splitter, records, err := f.textRecords(content, dialect)
		if err != nil {
			return sample{err: err}
		}
		s := f.takeSample(records, after)
		dialect.Spaced = splitter.Spaces > 0 && splitter.Tight == 0 && splitter.Spaces >= s.rows
		if s.dialect = dialect; dialect.Spaced || splitter.Spaces == 0 {
			return s
		}
	}
}

// likelyDelimiters lists the delimiters to try, and the lines that say something
// of the file and are no rows. Tab is first, and wins a tie, because it is so rare
// inside a value.
func (f *file) likelyDelimiters(content *io.SectionReader) (delimiters []string, after int64, err error) {
	if f.Format == formatSqlcmd {
		f.ruler, err = f.findRuler(content)
	}
	if f.Format == formatSqlcmd || len(f.Widths) > 0 {
		return []string{""}, 0, err
	}
	text, err := f.decode(content)
	if err != nil {
		return nil, 0, err
	}
	const glimpse = 4096
	front, err := io.ReadAll(io.LimitReader(text, glimpse))
	named := f.options.dialect.Delimiter
	if hint := preamble.FindSubmatch(front); hint != nil {
		named, after = cmp.Or(named, string(hint[1])), 1
	}
	if named != "" {
		return []string{named}, after, err
	}
	usual := ","
	if strings.HasSuffix(strings.TrimSuffix(strings.ToLower(f.path), ".gz"), ".tsv") {
		usual = "\t"
	}
	for _, delimiter := range []string{"\t", ",", ";", "|"} {
		if delimiter == usual || bytes.Contains(front, []byte(delimiter)) && delimiter != f.Quote && delimiter != f.options.dialect.Terminator {
			delimiters = append(delimiters, delimiter)
		}
	}
	return delimiters, after, err
}

// findRuler looks for the dashes under sqlcmd's header, which messages may precede.
func (f *file) findRuler(content *io.SectionReader) (*delimited.Ruler, error) {
	const mostLines = 20
	dialect := f.options.dialect
	dialect.Delimiter = ""
	_, lines, err := f.textRecords(content, dialect)
	blank := true
	for n := 0; n < mostLines && err == nil; n++ {
		var r *record.Record
		if r, err = lines.Next(); err == nil {
			if ruler, ok := delimited.ReadRuler(r.Line, r.Cells[0].Text); ok && r.Line > 1 {
				return ruler, nil
			}
			blank = blank && r.Blank()
		}
	}
	switch separator := f.options.dialect.Delimiter; {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case blank || len(f.Columns) == 1 || len(f.Columns) > 1 && separator != "":
		return &delimited.Ruler{Separator: separator}, nil
	}
	return nil, invalid("no line of dashes stands under a header, as sqlcmd prints one; for output with no header, set source.columns and source.delimiter")
}
