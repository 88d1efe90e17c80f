package spelling

import (
	"strings"
	"testing"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/table"
)

// shown is a value, or ! for none.
func shown(v table.Value, ok bool) string {
	if !ok {
		return "!"
	}
	return v.String()
}

func TestANumberIsReadUnderEachConvention(t *testing.T) {
	for text, want := range map[string]string{
		"12": "12 12", "1.234": "1.234 1234", "1,5": "! 1.5", ".0000": "0.0000 !", "1 234": "1234 1234", "12,34,567": "1234567 !",
		"($1.50)": "-1.50 !", "4-": "-4 -4", "1.5E-3": "0.0015 !", "0.123": "0.123 !", "12%": "! !", "1,23,4": "! !", "-(1)": "! !",
	} {
		var got []string
		for _, c := range []Convention{DecimalPoint, DecimalComma} {
			digits, ok := Number([]byte(text), c, new(table.Scratch))
			got = append(got, shown(table.Value{Kind: table.Decimal, Bytes: digits}, ok))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestADateIsReadInItsFormat(t *testing.T) {
	for _, c := range [][3]string{
		{"DD/MM/YYYY", "3.4.2025", "2025-04-03"}, {"MM/DD/YYYY", "3/4/2025", "2025-03-04"}, {"MM/DD/YYYY", "3 Apr 2025", "2025-04-03"},
		{"DD/MM/YYYY", "3/4/25", "!"}, {"DD/MM/YY", "3/4/50", "1950-04-03"}, {"DDMMYYYY", "03042025", "2025-04-03"},
		{"DD/MM/YYYY", "29/02/2025", "!"}, {"DD/MM/YYYY", "2024-02-29", "2024-02-29"},
		{"DD/MM/YYYY", "Jan  5 2026  3:04:05:123PM", "2026-01-05 15:04:05.123"}, {"DD/MM/YYYY", "Jan  5 2026 12:04AM", "2026-01-05 00:04:00"},
		{"DD/MM/YYYY", "2026-01-05 10:00 +0530", "2026-01-05 10:00:00+05:30"}, {"DD/MM/YYYY", "2026-01-05 10:00 CST", "!"},
	} {
		format, ok := ParseDateFormat(c[0])
		if got := shown(format.Read([]byte(c[1]))); !ok || got != c[2] {
			t.Errorf("%s in %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestExcelsCountOfDays(t *testing.T) {
	for days, want := range map[float64]string{0.5: "12:00:00", 59: "1900-02-28", 60: "!", 61: "1900-03-01", 45750.25: "2025-04-03 06:00:00", -1: "!", 3e6: "!"} {
		if got := shown(Serial(days, false)); got != want {
			t.Errorf("%v: got %s, want %s", days, got, want)
		}
	}
	if got := shown(Serial(0, true)); got != "1904-01-01" {
		t.Errorf("from 1904: got %s", got)
	}
}

func TestATallyKeepsTheFirstValueThatShowsAConvention(t *testing.T) {
	var tally Tally
	var tallier Tallier
	for i, text := range []string{"7", "1.234", "2,5", "3,5", "n/a"} {
		tallier.Add(&tally, int64(i+1), record.Cell{Text: []byte(text)})
	}
	want := Evidence{For: [2]Sighting{DecimalComma: {3, "2,5"}}, Open: Sighting{2, "1.234"}}
	if tally.Numbers != want || tally.Kinds[table.Decimal] != 4 || tally.Kinds[table.Text] != 1 {
		t.Errorf("got %+v", tally)
	}
}

func TestWhichSpellingsANumberWouldLose(t *testing.T) {
	// Each y stands for a loss: in a column of decimals, of whole numbers, and in a key.
	for text, want := range map[string]string{
		"7": "nnn", "-7": "nnn", "0": "nnn", "x": "nnn", "-0.5": "nny", "7.0": "nny", "1,000": "nny", "1.5E-3": "nny", "(12)": "nyy",
		"02134": "yyy", "12E3": "yyy", "+49": "yyy", "$5": "yyy",
	} {
		cell := record.Cell{Text: []byte(text)}
		for i, got := range []bool{
			LosesAsNumber(cell, table.CreatedNotation, false), LosesAsNumber(cell, table.CreatedNotation, true), LosesAsNumber(cell, table.KeyNotation, true),
		} {
			if got != (want[i] == 'y') {
				t.Errorf("%s, case %d: got %v", text, i+1, got)
			}
		}
	}
}
