package flatfile_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// column is an example with one column, called a, of cells that are parted by |.
func column(kind table.Kind, cells, want string) example {
	return example{name: cells, content: "a\n" + strings.ReplaceAll(cells, "|", "\n"), settings: settings{Delimiter: "tab"}, as: []table.Kind{kind}, want: "a: " + want}
}

func (e example) dates(format string) example { e.settings.DateFormat = format; return e }
func (e example) mark(mark string) example    { e.settings.DecimalSeparator = mark; return e }
func (e example) refused() example            { e.refusal = strings.TrimPrefix(e.want, "a: "); return e }

func TestTheDestinationsTypeDecidesHowTextIsParsed(t *testing.T) {
	check(t, "f.csv", []example{
		column(table.Text, "00123| 1,5 |03/04/2025", `"00123" / " 1,5 " / "03/04/2025"`),
		column(table.Int, "00123| -7 |+5|1e3|2.0|1,234,567|9223372036854775807", "123 / -7 / 5 / 1000 / 2 / 1234567 / 9223372036854775807"),
		column(table.Int, "1.5|9223372036854775808|x|-", `<f.csv: line 2, cell 1: "1.5" is not a whole number*> / <*> / <*> / <*>`),
		column(table.Decimal, "922337203685477.5807|-0.50|-0|.5|1,234.5|$12|(3.25)|4.5-|1'000|12,34,567.5|1.5E-3",
			"922337203685477.5807 / -0.50 / 0 / 0.5 / 1234.5 / 12 / -3.25 / -4.5 / 1000 / 1234567.5 / 0.0015"),
		column(table.Decimal, "1.234|1.234,5|1\u00a0234,50 €|−0,125", "1234 / 1234.5 / 1234.50 / -0.125"),
		column(table.Decimal, "12%|1,2,3|--1|1 2|5¢|1e|()", "<*> / <*> / <*> / <*> / <*> / <*> / <*>"),
		column(table.Float, "0.10000000000000001|1e300|-Infinity|9007199254740993", "0.1 / 1e+300 / -Infinity / <*>"),
		column(table.Bool, "TRUE|no|1|0|Y|-1|2", "true / false / true / false / true / true / <*>"),
		column(table.UUID, "{0A0B0C0D-0000-4000-8000-00000000000F}|x", "0a0b0c0d-0000-4000-8000-00000000000f / <*>"),
		column(table.Binary, `0xCAFE|\x00|0x|CAFE|0xC`, "0xcafe / 0x00 / 0x / 0xcafe / <*>"),
		column(table.Time, "9:05|12:30 AM|23:59:59,25|25:00", "09:05:00 / 00:30:00 / 23:59:59.25 / <*>"),
		column(table.Date, "2025-04-03|2025/4/3|20250403|3 Apr 2025|Thursday, April 3rd, 2025|03-APR-2025|2025-04-03 00:00:00.000", strings.Repeat("2025-04-03 / ", 6)+"2025-04-03"),
		column(table.Date, "2025-02-29|2025-04-03 10:00|0000-00-00|2025-04|45750", "<*> / <*> / <*> / <*> / <*date_format to excel>"),
		column(table.Date, "45750|2025-04-04", "2025-04-03 / 2025-04-04").dates("excel"),
		column(table.Timestamp, "2025-04-03T10:00:00.1234567|Apr  3 2025  2:05PM|2025-04-03 10:00+02:00|20250403100005|2025-04-03 10:00 CST",
			"2025-04-03 10:00:00.1234567 / 2025-04-03 14:05:00 / 2025-04-03 08:00:00 / 2025-04-03 10:00:05 / <*>"),
		column(table.Timestamp, "Jan  5 2026  3:04:05:123PM|05 Jan 2026 15:04:05:007|Jan  5 2026  3:04:05:1PM", "2026-01-05 15:04:05.123 / 2026-01-05 15:04:05.007 / <*>"),
		column(table.Instant, "2025-04-03 10:00:00 -05:30|2025-04-03T10:00:00Z|2025-04-03", "2025-04-03 10:00:00-05:30 / 2025-04-03 10:00:00+00:00 / 2025-04-03 00:00:00+00:00"),
	})
}

func TestARealFitsItsColumnWithAllTheDigitsThatBCPPrints(t *testing.T) {
	files := mustOpen(t, filepath.Join(write(t, "f.csv", "a\n0.99960017\n0.1\n0.99960018\n"), "f.csv"))
	single := table.Type{Kind: table.Float, Precision: 32}
	column := files.As(files.Shape().Columns[0], single)
	var got []float64
	err := files.Read(t.Context(), connector.Selection{Columns: []table.Column{column}}, func(row table.Row) error {
		if v, err := table.Convert(row[0], &column.Type, &single, new(table.Scratch)); err == nil {
			got = append(got, v.Float())
		}
		return nil
	})
	if want := []float64{float64(float32(0.9996002)), float64(float32(0.1))}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAConventionIsShownOrNamedAndNeverGuessed(t *testing.T) {
	kinds := []table.Kind{table.Decimal, table.Decimal}
	check(t, "f.csv", []example{
		column(table.Date, "03/04/2025|25/04/2025", "2025-04-03 / 2025-04-25"),
		column(table.Date, "03/04/2025|04/25/2025", "2025-03-04 / 2025-04-25"),
		column(table.Date, "04/04/2025", "2025-04-04"),
		column(table.Date, "03.04.2025", "2025-04-03"),
		column(table.Date, "2025-01-01|03/04/2025", `f.csv: line 3: column a: the value *source.date_format`).refused(),
		column(table.Date, "25/04/2025|04/25/2025", "line 2*line 3*source.date_format").refused(),
		column(table.Date, "25/04/25", "line 2*two digits*source.date_format").refused(),
		column(table.Date, "03/04/2025|04/25/2025|2025-05-06", "2025-04-03 / <*DD/MM/YYYY> / 2025-05-06").dates("DD/MM/YYYY"),
		column(table.Date, "3/4/49|3/4/50", "2049-03-04 / 1950-03-04").dates("M/d/yy"),
		column(table.Date, "03042025", "2025-04-03").dates("DDMMYYYY"),
		column(table.Decimal, "1.234|2.5", "1.234 / 2.5"),
		column(table.Decimal, "5|1.234", `line 3: column a: the value *source.decimal_separator`).refused(),
		column(table.Int, "1,000", "source.decimal_separator").refused(),
		column(table.Decimal, "1.5|1,5", "line 2*line 3*source.decimal_separator").refused(),
		column(table.Decimal, "1.234|1.5", "1234 / <*>").mark(","),
		{name: "another column shows it", content: "a;b\n1.234;2,5\n", as: kinds, want: "a|b: 1234 2.5"},
		{name: "other columns disagree", content: "a;b;c\n1.234;2,5;2.5\n", as: append(kinds, table.Float), refusal: "source.decimal_separator"},
		{name: "a column that is read as text has no say", content: "a;b\n1.250;2,5\n", as: kinds[:1], refusal: `line 2: column a: *source.decimal_separator`},
		{name: "nor on dates", content: "a;b\n03/04/2025;25/04/2025\n", as: []table.Kind{table.Date}, refusal: "source.date_format"},
		{name: "one that SQL computes with has", content: "a;b\n1.250;2,5\n", as: kinds[:1], where: "b > 2", want: `a|b: 1250 "2,5"`},
	})
}

func TestAConventionIsFoundPastTheHeadOfALargeFile(t *testing.T) {
	middle := strings.Repeat("7"+strings.Repeat(";", 99)+"\n", 6000)
	row := func(cell string) string { return cell + strings.Repeat(";", 99) + "\n" }
	for _, c := range []struct{ first, last, want, refusal string }{
		{first: "1.234", last: "2,5", want: "1234 / 7 / * / 2.5"},
		{first: "7", last: "1.234" + strings.Repeat(";", 99) + "\n2,5", want: "7 / * / 1234 / 2.5"},
		{first: "7", last: "1.234", refusal: "line 6003*source.decimal_separator"},
		{first: "2.5", last: "2,5", refusal: "line 2 *line 6003*source.decimal_separator"},
	} {
		files := mustOpen(t, filepath.Join(write(t, "f.csv", "a"+strings.Repeat(";b", 99)+"\n"+row(c.first)+middle+row(c.last)), "f.csv"))
		got, err := show(t, files, connector.Selection{Columns: []table.Column{files.As(files.Shape().Columns[0], table.Type{Kind: table.Decimal})}})
		if c.refusal != "" {
			wantInvalid(t, err, c.refusal)
		} else if err != nil || !like(got, c.want) {
			t.Errorf("%s … %s: got %.20s…, %v", c.first, c.last, got, err)
		}
	}
}

func TestSurveyTypesHoldEveryValueOfEveryFile(t *testing.T) {
	for cells, want := range map[string]string{
		"1|-2": "integer", "1|00123": "text", "+49|1": "text", "12E3|1": "text", "1|99999999999999999999": "text", "$5|$6": "text",
		"192.168.100.200|": "text", "555 123 456|1": "text", "(1)|(2)": "text", "(1.50)|2.5-": "decimal(15,4)", "−1|1,234,567": "integer",
		"1|2.50": "decimal(15,4)", "1,5|1.000,25": "decimal(15,4)", "0.1234567|1": "decimal(15,7)", "123456789012.5|1": "decimal(38,4)", "1|1e-50": "decimal",
		"true|FALSE": "boolean", "true|1": "text", "10:00|9:30": "time", "2025-04-03|25/04/2025": "date", "2025-04-03|2025-04-03 10:00": "timestamp",
		"2025-04-03 10:00Z|2025-04-03 10:00": "text", "2025-04-03 10:00Z|": "timestamp with time zone", "|": "text", "1.234|x": "text", "1.2.10|1.3.11": "text",
		"0a0b0c0d-0000-4000-8000-00000000000f|": "UUID",
	} {
		first, second, _ := strings.Cut(cells, "|")
		files := mustOpen(t, filepath.Join(write(t, "1.csv", "k\ta\n1\t"+first, "2.csv", "A\tk\n"+second+"\t2"), "*.csv"))
		if err := files.Survey(t.Context()); err != nil {
			t.Errorf("%s: %v", cells, err)
		} else if got := files.Shape().Columns[1].Type.Native; got != want {
			t.Errorf("%s: got %s, want %s", cells, got, want)
		}
		if got, err := show(t, files, connector.Selection{Columns: files.Shape().Columns}); err != nil || strings.Contains(got, "<") {
			t.Errorf("%s read as %s, %v", cells, got, err)
		}
	}
	wantInvalid(t, mustOpen(t, filepath.Join(write(t, "f.csv", "a\n03/04/2025"), "f.csv")).Survey(t.Context()), "source.date_format")
}

func TestSurveyNeverMergesKeysThatTheFileTellsApart(t *testing.T) {
	for cells, want := range map[string]string{"1.10|1.1": "text", "1|1.0": "text", "1.5|2.5": "text", "1000|1'000": "text", "0|-0": "text", "10|-2": "integer"} {
		first, second, _ := strings.Cut(cells, "|")
		files := mustOpen(t, filepath.Join(write(t, "1.csv", "Part No,price\n"+first+",1.5", "2.csv", "part_no,price\n"+second+",1.50"), "*.csv"))
		// Each destination of a job asks with its own key.
		for _, key := range [][]string{nil, {"Part No"}, nil} {
			if err := files.Survey(t.Context(), key...); err != nil {
				t.Fatal(err)
			}
		}
		if got := files.Shape().Columns; got[0].Type.Native != want || got[1].Type.Kind != table.Decimal {
			t.Errorf("%s: got %s and %s, want %s and a decimal", cells, got[0].Type.Native, got[1].Type.Native, want)
		}
	}
}
