package flatfile_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// layouts lists every way to combine format, delimiter, row_terminator, quote and widths.
func layouts() (all []settings) {
	for _, terminator := range []string{"", "\r\n", "&|\n", "~"} {
		for _, delimiter := range []string{",", "\t", "+|", "§§"} {
			all = append(all, settings{Format: "bcp", Delimiter: delimiter, RowTerminator: terminator})
			for _, quote := range []string{`"`, "'", "none"} {
				all = append(all, settings{Delimiter: delimiter, RowTerminator: terminator, Quote: quote})
			}
		}
		all = append(all, settings{Widths: []int{3, 9, 9}, RowTerminator: terminator}, settings{Widths: []int{3, 9, 0}, RowTerminator: terminator})
	}
	return append(all, settings{Widths: []int{3, 9, 9}, RowTerminator: "none"}, settings{Format: "sqlcmd", Delimiter: " "}, settings{Format: "sqlcmd", Delimiter: ","})
}

// canWrite reports whether a layout has a way to write text.
func canWrite(s settings, text string, last bool) bool {
	ends := strings.Contains(text, strings.TrimSuffix(s.RowTerminator, "|\n"))
	if s.RowTerminator == "" {
		ends = strings.ContainsAny(text, "\r\n")
	}
	switch {
	case s.Widths != nil || s.Format == "sqlcmd":
		return !ends && text != "" && text == strings.TrimSpace(text)
	case len(s.Quote) == 1:
		return true
	}
	return !strings.ContainsRune(text, []rune(s.Delimiter)[0]) && (!ends || s.Format == "bcp" && !last)
}

// writeRow writes cells, of which nil is NULL, as a program with this layout would.
func writeRow(s settings, cells []*string) string {
	written := make([]string, len(cells))
	for i, cell := range cells {
		switch {
		case s.Format == "sqlcmd":
			written[i] = fmt.Sprintf("%-9s", *cmp.Or(cell, new("NULL")))
		case s.Widths != nil:
			written[i] = fmt.Sprintf("%-*s", s.Widths[i], *cmp.Or(cell, new("")))
		case cell == nil:
		case len(s.Quote) == 1:
			written[i] = s.Quote + strings.ReplaceAll(*cell, s.Quote, s.Quote+s.Quote) + s.Quote
		default:
			written[i] = cmp.Or(*cell, "\x00")
		}
	}
	return strings.Join(written, s.Delimiter) + strings.TrimPrefix(cmp.Or(s.RowTerminator, "\r\n"), "none")
}

func TestWhatIsWrittenUnderAnySettingsIsReadBack(t *testing.T) {
	dice := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", "7", "é", "§", ",", "\t", `"`, "'", "+", "|", "&", "~", " ", "\n", "\r\n"}
	encodings := []struct {
		name string
		encoding.Encoding
	}{{"", encoding.Nop}, {"cp1252", charmap.Windows1252}, {"1200", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}}
	packings := map[string]func(string) string{
		"f.txt": func(text string) string { return text },
		"f.gz":  func(text string) string { return gzipped(t, text) },
		"f.zip": func(text string) string { return zipped(t, "f.txt", text) },
	}
	folder := t.TempDir()
	roundTrip := func(s settings, headed bool, encoder *encoding.Encoder, name string) {
		var text strings.Builder
		if !headed || s.Format == "bcp" {
			s.Columns = []string{"id", "a", "b"}
		}
		if headed || s.Format == "sqlcmd" {
			text.WriteString(writeRow(s, []*string{new("id"), new("a"), new("b")}))
		}
		if dashes := new(strings.Repeat("-", 9)); s.Format == "sqlcmd" {
			text.WriteString(writeRow(s, []*string{dashes, dashes, dashes}))
		} else if headed {
			s.HeaderRow = 1
		}
		var want []string
		for n := range 1 + dice.IntN(6) {
			cells, shown := []*string{new(fmt.Sprint(n)), nil, nil}, []string{fmt.Sprintf(`"%d"`, n), "NULL", "NULL"}
			for i := 1; i < len(cells); i++ {
				value := ""
				for range dice.IntN(5) {
					value += pieces[dice.IntN(len(pieces))]
				}
				if dice.IntN(8) > 0 && canWrite(s, value, i == len(cells)-1) {
					cells[i], shown[i] = &value, table.TextValue(value).String()
				}
			}
			text.WriteString(writeRow(s, cells))
			want = append(want, strings.Join(shown, " "))
		}
		encoded, err := encoder.String(text.String())
		if s.Path = filepath.Join(folder, name); err == nil {
			err = os.WriteFile(s.Path, []byte(packings[name](encoded)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		var got string
		files, err := open(t, s, "")
		if err == nil {
			got, err = show(t, files, connector.Selection{Columns: files.Shape().Columns})
		}
		if err != nil || got != strings.Join(want, " / ") {
			t.Fatalf("%+v\n%q\ngot  %s, %v\nwant %s", s, &text, got, err, strings.Join(want, " / "))
		}
	}
	for _, s := range layouts() {
		for _, e := range encodings {
			for _, name := range slices.Sorted(maps.Keys(packings)) {
				s.Encoding = e.name
				roundTrip(s, true, e.NewEncoder(), name)
				roundTrip(s, false, e.NewEncoder(), name)
			}
		}
	}
}
