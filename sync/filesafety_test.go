package sync

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"deltasync/internal/testdb"
)

func TestATableMadeAgainWithAFilesLastRowsIsFilled(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, plainDst)
		x.write("a.csv", "id,note\n1,a\n2,b\n3,c\n")
		x.want(0, "inserted=3")
		x.exec("DROP TABLE dst")
		x.exec("CREATE TABLE dst (" + plainDst + ")")
		x.exec("INSERT INTO dst (id, note) VALUES (3, 'c')")
		x.want(0, "inserted=2")
		x.want(1, "rows=0")
	})
}

func TestALaterFileLosesNoSpellingToAColumnThatCreateMade(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, plainDst)
		x.job.Destination.Table, x.job.Destination.Create = "made", true
		x.job.Rejects.File = filepath.Join(t.TempDir(), "rejects.jsonl")
		x.write("a.csv", "id,zip,price\n7,10001,1.5\n")
		x.want(0, "inserted=1")
		x.write("b.csv", "id,zip,price\n8,02134,1\n9,12E3,1\n007,10002,1\n7.0,10002,1\n10,10003,$2\n11,10004,0.25\n")
		x.want(1, "inserted=1 rejected=5")
		x.wantRows("SELECT zip FROM made ORDER BY id", "10001", "10004")

		// Without create, the table's types are the user's own choice.
		x.job.Destination.Create, x.job.Destination.NewColumns = false, IgnoreColumns
		x.write("b.csv", "id,zip,price\n8,02134,1\n")
		x.want(1, "inserted=1 rejected=0")
		x.wantRows("SELECT zip FROM made WHERE id = 8", "2134")
	})
}

func TestAFileWhoseNameIsNotUTF8Loads(t *testing.T) {
	if err := os.Mkdir(filepath.Join(t.TempDir(), "\xfc"), 0o700); err != nil || os.PathSeparator != '/' {
		t.Skip("this file system has no such names")
	}
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, plainDst)
		x.job.Destination.Map = map[string]Mapping{"note": {Generate: GenerateFileName}}
		x.write("\xfc.csv", "id\n1\n")
		x.want(0, "inserted=1")
		x.want(1, "rows=0")
		x.wantRows("SELECT note FROM dst", "%FC.csv")
	})
}

func TestAFileOfTooManyColumnsIsRefusedForThatAlone(t *testing.T) {
	var distinct strings.Builder
	for n := range 16383 {
		fmt.Fprintf(&distinct, ",c%d", n)
	}
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, plainDst)
		x.job.Destination.Table, x.job.Destination.Create = "made", true
		for _, header := range []string{distinct.String(), strings.Repeat(",c", 4000)} {
			x.write("a.csv", "id"+header+"\n")
			_, err := x.try(t.Context(), Options{})
			want := fmt.Sprintf("source.file: %d columns are over the limit of 2000", 1+strings.Count(header, ","))
			if refusal, ok := errors.AsType[*JobError](err); !ok || len(refusal.Mistakes) != 1 || !strings.Contains(err.Error(), want) {
				t.Errorf("got %.300v, want %s", err, want)
			}
		}
		x.job.Destination.Columns = []string{"c"}
		x.want(0, "rows=0")
	})
}
