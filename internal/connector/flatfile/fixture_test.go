package flatfile_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile"
	"deltasync/internal/table"
)

// write makes files from pairs of name and content, and returns their folder.
func write(t testing.TB, files ...string) string {
	t.Helper()
	folder := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(folder, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// open does not wait for a last line's end, unless settings say how long to.
func open(t testing.TB, settings flatfile.Settings, where string) (connector.Files, error) {
	settings.Settle = cmp.Or(settings.Settle, new(time.Duration))
	source, err := flatfile.Open(settings).Source(t.Context(), connector.From{Where: where})
	if err != nil {
		return nil, err
	}
	return source.(connector.Files), nil
}

func mustOpen(t testing.TB, path string) connector.Files {
	t.Helper()
	files, err := open(t, flatfile.Settings{Path: path}, "")
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// show reads a selection as rows parted by " / ", with each cell error's reason in <>.
func show(t testing.TB, files connector.Files, selection connector.Selection) (string, error) {
	var rows []string
	err := files.Read(t.Context(), selection, func(row table.Row) error {
		cells := make([]string, len(row))
		for i, v := range row {
			if cells[i] = v.String(); v.Kind == table.Faulty {
				cells[i] = "<" + v.CellError().Reason + ">"
			}
		}
		rows = append(rows, strings.Join(cells, " "))
		return nil
	})
	return strings.Join(rows, " / "), err
}

// example is a file, how it is read, and what comes of it.
type example struct {
	name, content string
	settings      flatfile.Settings
	where         string
	// as holds the kinds of the first columns. The rest are text.
	as []table.Kind
	// want is the names, a colon and the rows; * stands for any text.
	want string
	// refusal is the Invalid error, raised before any row.
	refusal string
}

func check(t *testing.T, fileName string, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			e.settings.Path = filepath.Join(write(t, fileName, e.content), fileName)
			var names []string
			var rows string
			files, err := open(t, e.settings, e.where)
			if err == nil {
				var columns []table.Column
				for i, column := range files.Shape().Columns {
					if i < len(e.as) {
						column = files.As(column, table.Type{Kind: e.as[i]})
					}
					names, columns = append(names, column.Name), append(columns, column)
				}
				rows, err = show(t, files, connector.Selection{Columns: columns})
			}
			if e.refusal != "" {
				if wantInvalid(t, err, e.refusal); rows != "" {
					t.Errorf("rows came before the error: %s", rows)
				}
			} else if got := strings.Join(names, "|") + ": " + rows; err != nil || !like(got, e.want) {
				t.Errorf("got  %s, %v\nwant %s", got, err, e.want)
			}
		})
	}
}

func wantInvalid(t *testing.T, err error, pattern string) {
	t.Helper()
	if err == nil || connector.ClassOf(err) != connector.Invalid || !like(err.Error(), "*"+pattern+"*") {
		t.Errorf("got %v, want an Invalid error like %s", err, pattern)
	}
}

func like(text, pattern string) bool {
	front, rest, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, front)
	if !wild || !ok {
		return ok && text == ""
	}
	for i := range len(text) + 1 {
		if like(text[i:], rest) {
			return true
		}
	}
	return false
}
