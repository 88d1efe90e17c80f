package delimited

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/connector/flatfile/record"
)

func TestWhatEncodingCSVWritesComesBackWhereverTheBufferEnds(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "§", "¦", ",", "\t", `"`, "\r\n", "\n", " ", "東京"}
	for range 2000 {
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = []rune(",\t¦")[dice.IntN(3)]
		want, lines := make([][]string, 1+dice.IntN(5)), []int64(nil)
		for i := range want {
			want[i] = make([]string, 1+dice.IntN(4))
			for j := range want[i] {
				for range dice.IntN(4) {
					want[i][j] += pieces[dice.IntN(len(pieces))]
				}
			}
			lines = append(lines, 1+int64(strings.Count(text.String(), "\n")))
			if err := w.WriteAll(want[i : i+1]); err != nil {
				t.Fatal(err)
			}
		}
		r := NewReader(strings.NewReader(text.String()), Dialect{Delimiter: string(w.Comma), Quote: '"'})
		r.buffer = make([]byte, 1+dice.IntN(20))
		for i, cells := range want {
			got, err := r.Next()
			if err != nil || got.Line != lines[i] || got.Fault != "" ||
				!slices.EqualFunc(got.Cells, cells, func(c record.Cell, s string) bool { return string(c.Text) == s }) {
				t.Fatalf("record %d of %q: got %v, %v", i, &text, got, err)
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("after %q: %v", &text, err)
		}
	}
}

func TestNoDialectDependsOnWhereTheBufferEnds(t *testing.T) {
	dice := rand.New(rand.NewPCG(5, 6))
	pieces := []string{"a", "é", "+", "|", "+|", "&|", "&|\n", "&|\r\n", "\n", "\r\n", "'", "''", "\x00"}
	dialects := []Dialect{
		{Delimiter: "+|", Quote: '\''}, {Delimiter: "+|", Terminator: "&|\n", Quote: '\''}, {Delimiter: "|", Terminator: "&|\n"},
		{Delimiter: "|", Terminator: "\n", Cells: 3}, {Length: 4}, {},
	}
	for range 3000 {
		dialect, text := dialects[dice.IntN(len(dialects))], "a+|a+|a&|\n"
		for range dice.IntN(20) {
			text += pieces[dice.IntN(len(pieces))]
		}
		text += "a&|\n"
		read := func(buffer int) (all string) {
			r := NewReader(strings.NewReader(text), dialect)
			r.buffer = make([]byte, buffer)
			for {
				got, err := r.Next()
				if all += fmt.Sprintln(got, err); err != nil {
					return all
				}
			}
		}
		if whole, pieced := read(1000), read(1+dice.IntN(12)); whole != pieced {
			t.Fatalf("%q in %+v:\n%s\nbut\n%s", text, dialect, whole, pieced)
		}
	}
}

func TestARowPastTheLimitIsRefused(t *testing.T) {
	_, err := NewReader(strings.NewReader(`"`+strings.Repeat("x", record.MaxBytes)+`"`), Dialect{Delimiter: ",", Quote: '"'}).Next()
	if err == nil || !strings.Contains(err.Error(), "line 1: the row is longer than the limit of 32 MiB") {
		t.Errorf("got %v", err)
	}
}
