package flatfile_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile"
	"deltasync/internal/table"
)

func TestALastLineWithNoEndIsReadOnceTheFileStandsStill(t *testing.T) {
	for name, c := range map[string]struct {
		settings settings
		// more is appended a piece every two seconds.
		content string
		more    []string
		age     time.Duration
		want    string
		waited  time.Duration
	}{
		"the writer ends the line":  {content: "a,b\n7,12", more: []string{"34\n"}, want: `"7" "1234"`, waited: 5 * time.Second},
		"the writer leaves it open": {content: "a,b\n7,12", more: []string{"3", "4"}, want: `"7" "1234"`, waited: 9 * time.Second},
		"a line end":                {content: "a,b\r\n7,12\r\n", want: `"7" "12"`},
		"a line end in UTF-16":      {content: "\xff\xfea\x00\n\x007\x00\n\x00", want: `"7"`},
		"an old file":               {content: "a,b\n7,12", age: time.Minute, want: `"7" "12"`},
		"a clock that is ahead":     {content: "a,b\n7,12", age: -time.Hour, want: `"7" "12"`, waited: 5 * time.Second},
		"settle":                    {content: "a,b\n7,12", settings: settings{Settle: new(time.Minute)}, age: time.Second, want: `"7" "12"`, waited: 59 * time.Second},
		"a line break in a value":   {content: "a,b&\n7,1\n", settings: settings{RowTerminator: "&\n"}, more: []string{"2&\n"}, want: `"7" "1\n2"`, waited: 5 * time.Second},
		"a writer that never stops": {content: "a,b\n7,12", more: strings.Split(strings.Repeat("3", 20), ""), want: "f.csv: the file changed*"},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings.Path = filepath.Join(t.TempDir(), "f.csv")
			synctest.Test(t, func(t *testing.T) {
				save := func(content string, age time.Duration) {
					when := time.Now().Add(-age)
					if err := errors.Join(os.WriteFile(c.settings.Path, []byte(content), 0o600), os.Chtimes(c.settings.Path, when, when)); err != nil {
						t.Error(err)
					}
				}
				save(c.content, c.age)
				written := make(chan struct{})
				go func() {
					defer close(written)
					for i := range c.more {
						time.Sleep(2 * time.Second)
						save(c.content+strings.Join(c.more[:i+1], ""), 0)
					}
				}()
				defer func() { <-written }()
				start := time.Now()
				source, err := flatfile.Open(c.settings).Source(t.Context(), connector.From{})
				if err != nil {
					if !like(err.Error(), c.want) {
						t.Error(err)
					}
					return
				}
				got, err := show(t, source.(connector.Files), connector.Selection{Columns: source.Shape().Columns})
				if waited := time.Since(start); err != nil || got != c.want || waited != c.waited {
					t.Errorf("got %s, %v after %v; want %s after %v", got, err, waited, c.want, c.waited)
				}
			})
		})
	}
}

func TestTheWaitForALastLineEndsWithItsContext(t *testing.T) {
	path := filepath.Join(write(t, "f.csv", "a\n1"), "f.csv")
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := flatfile.Open(settings{Path: path}).Source(ctx, connector.From{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAFolderThatCannotBeListedStopsTheRun(t *testing.T) {
	for name, spoil := range map[string]func(folder string) error{
		"no permission": func(folder string) error { return os.Mkdir(folder, 0) },
		// Not even root can list a link to itself.
		"a loop": func(folder string) error { return os.Symlink(folder, folder) },
	} {
		t.Run(name, func(t *testing.T) {
			folder := write(t, "a/1.csv", "a\n1\n", "notes.txt", "")
			if err := spoil(filepath.Join(folder, "b")); err != nil {
				t.Skip(err)
			} else if _, err := os.ReadDir(filepath.Join(folder, "b")); err == nil {
				t.Skip("this user may list any folder")
			}
			_, err := open(t, settings{Path: filepath.Join(folder, "*", "*.csv")}, "")
			wantInvalid(t, err, filepath.Join(folder, "b")+"*read the folder")
		})
	}
}

func TestANameThatIsNotUTF8IsEscaped(t *testing.T) {
	if err := os.Mkdir(filepath.Join(t.TempDir(), "\xfc"), 0o700); err != nil || os.PathSeparator != '/' {
		t.Skip("this file system has no such names")
	}
	files := mustOpen(t, filepath.Join(write(t, "M\xe4rz/\xfc.csv", "a\n1\n", "Mai/ü.csv", "a\n2\n"), "*", "*.csv"))
	got, err := show(t, files, connector.Selection{Columns: append(files.Shape().Columns, files.FileName())})
	if want := `"2" "Mai/ü.csv" / "1" "M%E4rz/%FC.csv"`; err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	_, err = open(t, settings{Path: filepath.Join(write(t, "\xfc.csv", "a\n", "%FC.csv", "a\n"), "*.csv")}, "")
	wantInvalid(t, err, "two files go by the name %FC.csv")
}

func TestEqualHeadersAreNumberedWithoutStartingOver(t *testing.T) {
	const n = 4000
	path := filepath.Join(write(t, "f.csv", strings.Repeat("a,", n-1)+"a\n"), "f.csv")
	var files connector.Files
	if allocations := testing.AllocsPerRun(1, func() { files = mustOpen(t, path) }); allocations > 200*n {
		t.Errorf("%v allocations for %d headers", allocations, n)
	}
	if i := slices.IndexFunc(files.Shape().Columns, func(c table.Column) bool { return c.Name == fmt.Sprint("a_", n) }); i != n-1 {
		t.Errorf("a_%d is column %d", n, i+1)
	}
}
