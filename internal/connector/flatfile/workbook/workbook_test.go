package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"io"
	"strings"
	"testing"

	"deltasync/internal/connector/flatfile/record"
)

// readCell returns the text of a Strict workbook's one cell, after ! if it is broken.
func readCell(t *testing.T, properties, numberFormat, cell string) string {
	t.Helper()
	relation := func(kind, target string) string {
		return `<Relationship Id="` + kind + `" Type="http://purl.oclc.org/ooxml/officeDocument/relationships/` + kind + `" Target="` + target + `"/>`
	}
	var code strings.Builder
	var file bytes.Buffer
	err := xml.EscapeText(&code, []byte(numberFormat))
	archive := zip.NewWriter(&file)
	for name, content := range map[string]string{
		"_rels/.rels":      "<r>" + relation("officeDocument", "b.xml") + "</r>",
		"_rels/b.xml.rels": "<r>" + relation("worksheet", "s.xml") + relation("styles", "f.xml") + "</r>",
		"b.xml":            `<workbook><sheets><sheet name="S" id="worksheet"/></sheets>` + properties + "</workbook>",
		"f.xml":            `<s><numFmts><numFmt numFmtId="164" formatCode="` + code.String() + `"/></numFmts><cellXfs><xf numFmtId="164"/></cellXfs></s>`,
		"s.xml":            "<sheetData><row>" + cell + "</row></sheetData>",
	} {
		var w io.Writer
		if err == nil {
			w, err = archive.Create(name)
		}
		if err == nil {
			_, err = io.WriteString(w, content)
		}
	}
	if err != nil || archive.Close() != nil {
		t.Fatal("the workbook cannot be written")
	}
	book, err := Open(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := book.Rows(book.Sheets[0])
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	r, err := rows.Next()
	if err != nil {
		t.Fatal(err)
	}
	if r.Cells[0].Form == record.Broken {
		return "!" + string(r.Cells[0].Text)
	}
	return string(r.Cells[0].Text)
}

func TestACellWithAValueAndAnInlineTextGivesOne(t *testing.T) {
	for cell, want := range map[string]string{
		`<c t="inlineStr"><v>250</v><is><t>250</t></is></c>`:                     "250",
		`<c t="inlineStr"><v>0</v><is><r><t>a</t></r><r><t>b</t></r></is></c>`:   "ab",
		`<c><is><t>2.50</t></is><v>2.5</v></c>`:                                  "2.5",
		`<c><v>2.5</v><is><t>2.50</t></is></c>`:                                  "2.5",
		`<c t="inlineStr"><v>only</v></c>`:                                       "only",
		`<c t="inlineStr"><is><t>漢</t><rPh><t>かん</t></rPh></is><v>other</v></c>`: "漢",
	} {
		if got := readCell(t, "", "General", cell); got != want {
			t.Errorf("%s: got %s, want %s", cell, got, want)
		}
	}
}

func TestAPlaceholderIsNoResultOfAFormula(t *testing.T) {
	const onLoad, refused = `<calcPr fullCalcOnLoad="1"/>`, "!a formula with no saved result"
	for _, c := range [][3]string{
		{onLoad, "<c><f>1+1</f><v>0</v></c>", refused}, {onLoad, "<c><f>1+1</f><v>2</v></c>", "2"},
		{onLoad, "<c><v>0</v></c>", "0"}, {"<calcPr/>", "<c><f>1-1</f><v>0</v></c>", "0"},
	} {
		if got := readCell(t, c[0], "General", c[1]); got != c[2] {
			t.Errorf("%s with %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestANumberKeepsTheZerosOfItsFormat(t *testing.T) {
	const zip = `[<=99999]00000;00000\-0000`
	for _, c := range [][3]string{
		{"00000", "123", "00123"}, {"[$-409]00000", "123", "00123"}, {"[Blue]00000_);[Red]-0", "123", "00123"},
		{zip, "123", "00123"}, {zip, "99999", "99999"}, {zip, "21341234", "02134-1234"}, {"[>999]0;0000", "7", "0007"},
		{"[>999]000000;0", "7", "7"}, {"00000", "1234567", "1234567"}, {"00000", "1.5", "1.5"}, {"0.00", "3", "3"},
	} {
		if got := readCell(t, "", c[0], "<c><v>"+c[1]+"</v></c>"); got != c[2] {
			t.Errorf("%s under %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestStrictTimesArriveAsOrdinaryOnesDo(t *testing.T) {
	for _, c := range [][3]string{
		{"yyyy-mm-dd", "2025-04-03", "2025-04-03"},
		{"yyyy-mm-dd hh:mm", "2025-04-03T10:10:09.99999997904524200", "2025-04-03 10:10:10"},
		{"yyyy-mm-dd hh:mm", "2025-04-03T10:10:09.1234567Z", "2025-04-03 10:10:09.1234567"},
		{"hh:mm", "13:45:00.00000000000159300", "13:45:00"}, {"hh:mm", "T13:45:00.5", "13:45:00.5"}, {"hh:mm", "1899-12-30T13:45:00", "13:45:00"},
		{"[h]:mm:ss", "PT36H10M09.99999999S", "36:10:10"}, {"[h]:mm:ss", "P1DT12H", "36:00:00"}, {"[h]:mm:ss", "PT2H30M", "02:30:00"},
	} {
		if got := readCell(t, "", c[0], `<c t="d"><v>`+c[1]+"</v></c>"); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[1], got, c[2])
		}
	}
}
