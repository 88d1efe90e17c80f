package flatfile_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

var cases = flag.Int("cases", 400, "how many random files the property test reads")

func TestAnyFileIsRefusedAsInvalidOrFitsItsSurveyedTypes(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Split("0|1|12|25|234|2025|9223372036854775808|.|.|,|,|-|/|:|:30|e|E+| |(|)|$|T|Z|PM|Apr|true|2025-04-03| 10:00|+02:00|\"|;|\n|\u00a0", "|")
	path := filepath.Join(t.TempDir(), "f.csv")
	for range *cases {
		content := []string{"a\n", "a;b\n", ""}[dice.IntN(3)]
		for range 1 + dice.IntN(7) {
			content += pieces[dice.IntN(len(pieces))]
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		files, err := open(t, settings{Path: path, DateFormat: []string{"", "", "DDMMYY", "excel"}[dice.IntN(4)], FooterRows: dice.IntN(9) / 8}, "")
		if err == nil {
			for kind := table.Bool; kind <= table.Instant; kind++ {
				column := files.As(files.Shape().Columns[0], table.Type{Kind: kind})
				if _, err := show(t, files, connector.Selection{Columns: []table.Column{column}}); err != nil && connector.ClassOf(err) != connector.Invalid {
					t.Fatalf("%q as %s: %v", content, kind, err)
				}
			}
			err = files.Survey(t.Context())
		}
		if err != nil {
			wantInvalid(t, err, "f.csv")
			continue
		}
		columns := files.Shape().Columns
		if err := files.Read(t.Context(), connector.Selection{Columns: columns}, func(row table.Row) error {
			for i, v := range row {
				if v.Kind == table.Faulty && strings.Contains(v.CellError().Reason, ", cell ") {
					return v.CellError()
				} else if v.Kind != table.Faulty {
					if _, err := table.Convert(v, &columns[i].Type, &columns[i].Type, new(table.Scratch)); err != nil {
						return err
					}
				}
			}
			return nil
		}); err != nil {
			t.Errorf("%q: %v", content, err)
		}
	}
}
