package flatfile_test

import (
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"deltasync/internal/table"
)

func TestTextArrivesAsSQLServersToolsWriteIt(t *testing.T) {
	const two = `a|b: "1" "x" / "2" "y"`
	ab := []string{"a", "b"}
	check(t, "f.txt", []example{
		{name: "terminators", content: "1+|x+\n|&|\n2+|y&|\r\n", settings: settings{Delimiter: "+|", RowTerminator: `&|\n`, Columns: ab}, want: `a|b: "1" "x+\n|" / "2" "y"`},
		{name: "a last terminator with no line break", content: "a,b&|\n1,x&|\n2,y&|", settings: settings{RowTerminator: "&|\n"}, want: two},
		{name: "a line break after the last terminator", content: "a,b;1,x;2,y;\r\n", settings: settings{RowTerminator: ";"}, want: two},
		{name: "LF inside rows that CRLF ends", content: "a,b\r\n1,x\ny\r\n2\r\n", settings: settings{RowTerminator: `\r\n`}, want: `a|b: "1" "x\ny" / <*line 4*> <*>`},
		{name: "another quote", content: "a,b\n'1,''5',\"x\n", settings: settings{Quote: "'"}, want: `a|b: "1,'5" "\"x"`},
		{name: "bcp's empty text", content: "1\t\x00\n2\t\n\x00\t\x00\n", settings: settings{Columns: ab}, want: `a|b: "1" "" / "2" NULL / "" ""`},
		{name: "bcp's empty binary", content: "\x00\tx\n\ty\n5AC0\tz\n", settings: settings{Columns: ab}, as: []table.Kind{table.Binary}, want: `a|b: 0x "x" / NULL "y" / 0x5ac0 "z"`},
		{name: "bcp's line breaks", content: "\"1\r\n1\tx\r\n2\ty\"\r\n3\tz\tz\r\n", settings: settings{Format: "bcp", Columns: ab}, want: `a|b: "\"1\r\n1" "x" / "2" "y\"" / <*line 4*> <*>`},
		{name: "Ctrl-Z", content: "a,b\r\n1,x\r\n2,y\r\n\x1a", want: two},
		{name: "Ctrl-Z behind a value", content: "a,b\r\n1,x\r\n2,y\x1a", want: two},
		{name: "PowerShell's type", content: "#TYPE System.String\r\n\"Name\"\r\n\"Ann\"\r\n", want: `Name: "Ann"`},
		{name: "cp1252", content: "a\n\x80\n", settings: settings{Encoding: "CP1252"}, want: `a: "€"`},
		{name: "850", content: "a\n\x81\n", settings: settings{Encoding: "850"}, want: `a: "ü"`},
		{name: "65001", content: "a\n\xfc\n", settings: settings{Encoding: "65001"}, refusal: "line 2*source.encoding"},
		{name: "UTF-16 with no mark and no header", content: "1\x00,\x00x\x00\n\x00", settings: settings{Columns: ab}, refusal: "line 1*source.encoding"},
		{name: "widths", content: "a  b\n  1é x\n002\n3\n4  yyyy\n", settings: settings{Widths: []int{3, 3}},
			want: `a|b: "1" "é x" / "002" NULL / <*line 4*only 1 of 2*> <*> / <*line 5*source.widths> <*>`},
		{name: "ragged right", content: "1 x\n2 y  and more\n", settings: settings{Widths: []int{2, 0}, Columns: ab}, want: `a|b: "1" "x" / "2" "y  and more"`},
		{name: "nothing ends a row", content: "1 x2 y3", settings: settings{Widths: []int{2, 1}, RowTerminator: "none", Columns: ab}, want: two + " / <*ends in the middle*> <*>"},
	})
}

func TestSettingsThatCannotGoTogetherAreNamed(t *testing.T) {
	check(t, "f.txt", []example{
		{settings: settings{Widths: []int{1}, Delimiter: ","}, refusal: "source.widths cannot go with"},
		{settings: settings{Widths: []int{0, 1}}, refusal: "only the last may be 0"},
		{settings: settings{Widths: []int{1, 1}, Columns: []string{"a"}}, refusal: "2 widths*1 names"},
		{settings: settings{RowTerminator: "none"}, refusal: "source.widths"},
		{settings: settings{RowTerminator: "|", Delimiter: "||"}, refusal: "source.row_terminator"},
		{settings: settings{Quote: "«"}, refusal: "source.quote"},
		{settings: settings{Format: "bcp"}, refusal: "source.columns"},
		{settings: settings{Format: "sqlcmd", HeaderRow: 1}, refusal: "header_row"},
		{settings: settings{Format: "native"}, refusal: "source.format"},
	})
}

func TestAQuoteNeverSwallowsRowsUnasked(t *testing.T) {
	const tabs = "id\tsize\tn\n1\t\"big\t5\n2\tsmall\t6\n3\t12\"\t7\n"
	check(t, "f.txt", []example{
		{name: "tabs", content: tabs, refusal: "line 2: *lines 2 to 4*source.quote"},
		{name: "commas", content: strings.ReplaceAll(tabs, "\t", ","), refusal: "source.quote"},
		{name: "none", content: tabs, settings: settings{Quote: "none"}, want: `id|size|n: "1" "\"big" "5" / "2" "small" "6" / "3" "12\"" "7"`},
		{name: "meant", content: tabs, settings: settings{Quote: `"`}, want: `id|size|n: "1" "big\t5\n2\tsmall\t6\n3\t12" "7"`},
		{name: "an address", content: "id,to\n1,\"12 Main St\nSpringfield, IL\"\n", want: `id|to: "1" "12 Main St\nSpringfield, IL"`},
		{name: "a file that has shown its quoting", content: "id,f\n1,\"a,b\"\n2,\"x\nmax(1,2)\"\n", want: `id|f: "1" "a,b" / "2" "x\nmax(1,2)"`},
		{name: "never closed", content: "a\tb\n1\t\"big\n", refusal: "source.quote"},
	})
}

func TestARowOfDataIsNotTakenForTheHeader(t *testing.T) {
	const refusal = "line 1 *source.columns*source.header_row"
	var examples []example
	for _, content := range []string{
		"1,5.5,2024-01-01\n2,6.5,2024-01-02\n", "1,5.5,2024-01-01\n", "1,Ann\n2,Bob\n", "Ann,5.5\nBob,6\n", "Ann,1999\nBob,2004\n", "NULL,5\n1,6\n", "7\n8\n",
	} {
		examples = append(examples, example{name: content, content: content, refusal: refusal})
	}
	check(t, "f.csv", append(examples,
		example{name: "years", content: "Product,2025,2026\nx,1,2\n", want: "Product|2025|2026: *"},
		example{name: "days", content: "Product,2026-01-01\nx,1\n", want: "Product|2026-01-01: *"},
		example{name: "a word over figures", content: "id,1,2\n7,8,9\n", want: "id|1|2: *"},
		example{name: "meant", content: "1,2\n3,4\n", settings: settings{HeaderRow: 1}, want: `1|2: "3" "4"`},
	))
	check(t, "f.xlsx", []example{{name: "a sheet", content: book{sheets: []string{`name="S"`, rows(number(0, "1")+text("a"), number(0, "2")+text("b"))}}.bytes(t), refusal: refusal}})
}

func TestTheOutputOfSqlcmdGivesItsRowsAlone(t *testing.T) {
	const padded = "id         ,name      \r\n-----------,----------\r\n          1,Lee, Ann  \r\n       NULL,NULL      \r\n\r\n(2 rows affected)\r\n"
	const want = `id|name: "1" "Lee, Ann" / NULL NULL`
	sqlcmd := settings{Format: "sqlcmd"}
	spaced := strings.NewReplacer(" ,", "  ", "-,", "- ", "1,", "1 ", "L,", "L ").Replace(padded)
	const trimmed = "id|name\n--|----\n1|Lee, Ann\nNULL|NULL\n\n(2 rows affected)\n"
	check(t, "f.txt", []example{
		{name: "padded", content: padded, refusal: "line 2 *source.format to sqlcmd"},
		{name: "spaces", content: strings.Replace(spaced, "Lee,", "Lee ", 1), refusal: "source.format to sqlcmd"},
		{name: "-W", content: trimmed, refusal: "source.format to sqlcmd"},
		{name: "padded, set", content: padded, settings: sqlcmd, want: want},
		{name: "spaces, set", content: "Changed database context to 'dw'.\r\n" + spaced, settings: sqlcmd, want: want},
		{name: "-W, set", content: trimmed, settings: sqlcmd, want: want},
		{name: "-h -1", content: "  1|Lee, Ann \nNULL|NULL\n\n(2 rows affected)\n", settings: settings{Format: "sqlcmd", Delimiter: "|", Columns: []string{"id", "name"}}, want: want},
		{name: "one column", content: "name \n-----\nA, B \n\n(1 row affected)\n", settings: sqlcmd, want: `name: "A, B"`},
		{name: "two results", content: trimmed + trimmed, settings: sqlcmd, refusal: "line 8: a second header"},
		{name: "no dashes", content: "a,b\n1,2\n", settings: sqlcmd, refusal: "no line of dashes"},
		{name: "dashes for no value", content: "id,name\n-,-\n", want: `id|name: "-" "-"`},
		{name: "dashes that are meant", content: "a,b\n-,-\n", settings: settings{Format: "csv"}, want: `a|b: "-" "-"`},
	})
}

func gzipped(t testing.TB, content string) string {
	var out strings.Builder
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if _, err := io.WriteString(w, content); errors.Join(err, w.Close()) != nil {
		t.Fatal("the file cannot be packed")
	}
	return out.String()
}

// zipped packs pairs of name and content.
func zipped(t testing.TB, files ...string) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		w, err := archive.Create(files[i])
		if err == nil {
			_, err = io.WriteString(w, files[i+1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAPackedFileIsReadOnlyIfItIsWhole(t *testing.T) {
	var long strings.Builder
	long.WriteString("a,b\n")
	for n := range 300_000 {
		fmt.Fprintf(&long, "%d,x\n", n)
	}
	whole := gzipped(t, long.String())
	check(t, "f.csv.gz", []example{
		{name: "gzip", content: gzipped(t, "a,b\n1,") + gzipped(t, "x\n"), want: `a|b: "1" "x"`},
		{name: "cut short", content: whole[:len(whole)-20], refusal: "f.csv.gz: *damaged or incomplete"},
		{name: "a wrong checksum", content: whole[:len(whole)-8] + "12345678", refusal: "damaged or incomplete"},
		{name: "past the limit", content: gzipped(t, long.String()[:1<<16]+"\n"+strings.Repeat(strings.Repeat("x", 1<<20)+",x\n", 90)), refusal: "over 64 MiB and over 500 times"},
	})
	check(t, "f.zip", []example{
		{name: "zip", content: zipped(t, "in/", "", "in/f.csv", "a,b\n1,x\n", "__MACOSX/in/._f.csv", "\x00"), want: `a|b: "1" "x"`},
		{name: "two files", content: zipped(t, "1.csv", "a\n", "2.csv", "a\n"), refusal: "holds 2 files"},
		{name: "a workbook", content: zipped(t, "f.xlsx", "PK"), refusal: "only text"},
		{name: "cut short", content: zipped(t, "1.csv", "a\n")[:40], refusal: "damaged or incomplete"},
	})
}
