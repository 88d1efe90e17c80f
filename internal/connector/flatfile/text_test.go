package flatfile_test

import (
	"strings"
	"testing"

	"deltasync/internal/connector/flatfile"
	"deltasync/internal/table"
)

type settings = flatfile.Settings

func TestTextArrivesAsPeopleSaveIt(t *testing.T) {
	const two = `a|b: "1" "x" / "2" "y"`
	check(t, "f.csv", []example{
		{name: "plain", content: "a,b\n1,x\n2,y\n", want: two},
		{name: "CRLF and no last line end", content: "a,b\r\n1,x\r\n2,y", want: two},
		{name: "CR", content: "a,b\r1,x\r2,y\r", want: two},
		{name: "tabs", content: "a\tb\n1\tx\n2\ty\n", want: two},
		{name: "pipes", content: "a|b\n1|x\n2|y\n", want: two},
		{name: "a named delimiter", content: "a¦b\n1¦x\n2¦y\n", settings: settings{Delimiter: "¦"}, want: two},
		{name: "sep line", content: "sep=~\r\na~b\n1~x\n2~y\n", want: two},
		{name: "BOM", content: "\ufeff\"a\",b\n1,x\n2,y\n", want: two},
		{name: "UTF-16", content: "\xff\xfe" + strings.Join(strings.Split("a\tb\n1\tx\n2\ty\n", ""), "\x00") + "\x00", want: two},
		{name: "titles and empty rows", content: "Stock\n\nas of today\n\na;b\n\n1;x\n;\n2;y\n\n", want: two},
		{name: "a padded title", content: "Stock,\n,\na,b\n1,x\n2,y\n", want: two},
		{name: "a title with a comma", content: "Stock, May\na,b,c\n1,2,3\n4,5,6\n", want: `a|b|c: "1" "2" "3" / "4" "5" "6"`},
		{name: "header_row and footer_rows", content: "p,q\na,b\n1,x\n2,y\nTotal\n3,z\n\n", settings: settings{HeaderRow: 2, FooterRows: 2}, want: two},
		{name: "no header", content: "1,x\n2,y\n", settings: settings{Columns: []string{"a", "b"}}, want: two},
		{name: "a header replaced", content: "p,q\n1,x\n2,y\n", settings: settings{Columns: []string{"a", "b"}, HeaderRow: 1}, want: two},
		{name: "trailing delimiters", content: "a,b,\n1,x,\n2,y,\n", want: two},
		{name: "trailing delimiters but in the header", content: "a,b\n1,x,\n2,y,\n", want: two},
		{name: "names", content: " Order \u00a0ID ,\"x\ny\",,n,N,n_2\n1,2,3,4,5,6\n", want: `Order ID|x y|column3|n|N_3|n_2: *`},
		{name: "quotes", content: "a,b\n\"x\r\ny\",\"say \"\"hi\"\", 5\"\n 5\" disk ,\"\"\n,z\n", want: `a|b: "x\r\ny" "say \"hi\", 5" / " 5\" disk " "" / NULL "z"`},
		{name: "quotes in unquoted tabs", content: "a\tb\n\"Big\" TV\t1\n", want: `a|b: "\"Big\" TV" "1"`},
		{name: "null_values", content: "a,b\nNULL,\"\"\n n/a ,\"n/a\"\n", settings: settings{NullValues: []string{"NULL", "n/a", ""}}, as: []table.Kind{table.Int}, want: `a|b: NULL NULL / NULL NULL`},
		{name: "one column", content: "a\n1\n\"\"\n\"2,5\"\n", want: `a: "1" / "" / "2,5"`},
		{name: "commas in a semicolon file", content: "a;b\n1,5;2,5\n3,5;4,5\n", want: `a|b: "1,5" "2,5" / "3,5" "4,5"`},
		{name: "a legacy encoding", content: "a\nM\xfcller \x80\n", settings: settings{Encoding: "windows-1252"}, want: `a: "Müller €"`},
		{name: "one column with other delimiters", content: "a\n1;2\n3\n4\n", want: `a: "1;2" / "3" / "4"`},
		{name: "a space after each delimiter", content: "a, b\n1, \"x,z\"\n2,  y\n", want: `a|b: "1" "x,z" / "2" " y"`},
		{name: "a space after some", content: "a,b\n1, x\n2, y\n", want: `a|b: "1" " x" / "2" " y"`},
		{name: "just a header", content: "a,b\n", want: "a|b: "},
		{name: "ragged rows", content: "a,b\n\"1\n\",x\n2\n3,y,\n\"4\"4,z\n5,z\n",
			want: `a|b: "1\n" "x" / <f.csv: line 4: the row has only 1 of 2 cells*> <*line 4*> / <*line 5: the row has 3 cells for 2*> <*> / <*line 6: text follows a closing quote*> <*> / "5" "z"`},
		{name: "only ragged rows", content: "a,b\n1,x,y\n2,x,y\n", want: `a|b: <*line 2*> <*> / <*line 3*> <*>`},
	})
}

func TestTextThatCannotBeReadNamesItsCause(t *testing.T) {
	check(t, "f.csv", []example{
		{name: "unmarked encoding", content: "a,b\nM\xfcller,1\n", refusal: "f.csv: line 2: *source.encoding"},
		{name: "a late bad byte", content: "a,b\n" + strings.Repeat("x,1\n", 50000) + "\xfc,1\n", refusal: "line 50002: *source.encoding"},
		{name: "empty", content: "\r\n", refusal: "f.csv is empty"},
		{name: "unmarked UTF-16", content: "a\x00,\x00b\x00\n\x00", refusal: "source.encoding"},
		{name: "a byte that the encoding lacks", content: "a\n\x81\n", settings: settings{Encoding: "windows-1252"}, refusal: "line 2: *source.encoding"},
		{name: "an open quote", content: "a,b\n1,\"x\n2,y\n", refusal: "line 2: a quote is never closed"},
		{name: "a quote that swallows rows", content: "a,b\n1,\"x\n2,y\n3,\"z\"\n", refusal: "line 2: *line 4"},
		{name: "two delimiters", content: "a,b;c\n1,2;3\n", refusal: "source.delimiter"},
		{name: "too many cells", content: strings.Repeat("a,", 20000), refusal: "16384 cells"},
		{name: "header_row", content: "t\n\na,b\n", settings: settings{HeaderRow: 2}, refusal: "source.header_row"},
		{name: "bad settings", settings: settings{Delimiter: `|"`, Encoding: "ansi", DateFormat: "DD/DD/YYYY", DecimalSeparator: ";", Columns: []string{"a", "A"}},
			refusal: "source.delimiter*source.encoding*source.date_format*source.decimal_separator*source.columns"},
	})
}

func TestTitlesAreSkippedButNothingThatCouldBeData(t *testing.T) {
	const wide, want = "id,v,w\n7,a,b\n8,a,b\n9,a,b\n", `id|v|w: "7" * / "9" "a" "b"`
	var examples []example
	for _, titles := range []string{
		"Stock\n", "Stock report\n2026-01-31\n", "Stock report,,\nAs of May,,\nIn euros,,\n,,\n", "Stock, May\nPrinted May 3, 2026\n\n",
		"Report:,Stock\nPrinted:,2026-01-31\n\n", "Stock report\nPrinted,2026-01-31\n\n",
	} {
		examples = append(examples, example{name: titles, content: titles + wide, want: want})
	}
	for _, data := range []string{
		"id,v\n1,a\n", "id,v\n1,a\n\n", "id,v,\n1,a,\n2,a,\n", "id,v\n1,\n", "id\n1\n2\n\n", "name\nAnn\nBob\n\n",
		"full name\n" + strings.Repeat("Ann Lee\n", 5) + "\n",
	} {
		examples = append(examples, example{name: data, content: data + wide + strings.Repeat("9,a,b\n", 9), refusal: "source.header_row"})
	}
	const second = "id,v\n1,a\n" + wide
	check(t, "f.csv", append(examples,
		example{name: "a long table", content: "id,v\n" + strings.Repeat("1,a\n", 25) + wide + strings.Repeat("9,a,b\n", 475), refusal: "f.csv: line 27 *source.header_row to 27*or to 1 "},
		example{name: "one column with commas", content: "name\nAnn\nBob\nDoe, Jane\nRoe, Jim\nPoe, Ed\n", refusal: "line 4 *source.header_row"},
		example{name: "a header with unnamed last columns", content: "First name,City,,\nAnn,Rome,x,y\nBob,Oslo,x,y\n", refusal: "line 2 *source.header_row"},
		example{name: "commas from the first row", content: "full name\nDoe, Jane\nRoe, Jim\n", refusal: "line 2 *source.header_row"},
		example{name: "header_row skips", content: second, settings: settings{HeaderRow: 3}, want: want},
		example{name: "header_row keeps", content: second, settings: settings{HeaderRow: 1}, want: `id|v: "1" "a" / <*line 3*`},
	))
}

func TestAFooterLongerThanTheFileIsAMistake(t *testing.T) {
	check(t, "f.csv", []example{
		{name: "longer", content: "a,b\n1,x\n2,y\n", settings: settings{FooterRows: 3}, refusal: "f.csv: source.footer_rows is 3*only 2"},
		{name: "just a footer", content: "a,b\nTotal,0\n", settings: settings{FooterRows: 1}, want: "a|b: "},
	})
}
