package sync

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"deltasync/internal/doctor"
	"deltasync/internal/testdb"
)

// folder is a job from the CSV files of a folder to dst.
type folder struct {
	*tables
	path string
}

func newFolder(t *testing.T, db *testdb.DB, dst string) folder {
	x := folder{newTables(t, db, "unused int", dst), t.TempDir()}
	x.job.Source, x.job.Destination.Key = Source{File: filepath.Join(x.path, "*.csv")}, []string{"id"}
	return x
}

// write leaves every file with the same time, so that only its bytes can tell of a change.
func (x folder) write(name, text string) {
	x.t.Helper()
	path, when := filepath.Join(x.path, name), time.Unix(1_700_000_000, 0)
	if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, when, when)); err != nil {
		x.t.Fatal(err)
	}
}

func (x folder) want(skipped int, counts string) {
	x.t.Helper()
	summary := x.run()
	if wantCounts(x.t, summary, counts); summary.FilesSkipped != skipped {
		x.t.Errorf("%d of %d files were skipped, want %d", summary.FilesSkipped, summary.Files, skipped)
	}
}

func TestAFinishedFileIsSkippedUntilItOrItsRowsChange(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, plainDst)
		x.write("a.csv", "id,note\n1,a\n2,b\n")
		x.write("b.csv", "id,note\n3,c\n")
		x.want(0, "inserted=3")
		x.want(2, "rows=0")
		x.write("b.csv", "id,note\n4,d\n")
		x.want(1, "rows=1 inserted=1")
		x.exec("DELETE FROM dst WHERE id < 3")
		x.want(1, "rows=2 inserted=2")
		x.job.Source.Where = "id > 0"
		x.want(0, "rows=3 inserted=0")
		if summary, err := x.try(t.Context(), Options{Sweep: true}); err != nil || summary.RowsRead != 3 {
			t.Errorf("a sweep read %d rows, error %v", summary.RowsRead, err)
		}
		x.wantRows("SELECT note FROM dst ORDER BY id", "a", "b", "c", "d")

		if err := os.Remove(filepath.Join(x.path, "a.csv")); err != nil {
			t.Fatal(err)
		}
		x.want(1, "rows=0")
		x.wantRows("SELECT file_name FROM deltasync_files", "b.csv")
	})
}

func TestAFileWithARefusedRowIsReadAgain(t *testing.T) {
	x := newFolder(t, testdb.SQLite(t), "id int, note text CHECK (note <> 'bad')")
	x.job.Workers = 1
	x.write("a.csv", "id,note\n1,a\n")
	x.write("b.csv", "id,note\n2,bad\n3,c\n")
	_ = x.fails("row id=2")
	x.job.Rejects.File = filepath.Join(x.path, "rejects.jsonl")
	x.want(1, "inserted=1 rejected=1")
	x.want(1, "inserted=0 rejected=1")
}

func TestNoFaultMakesAFileSeemFinished(t *testing.T) {
	db := testdb.SQLite(t)
	for n, struck := int64(1), true; struck; n++ {
		x := newFolder(t, db, plainDst)
		x.job.Name, x.job.Chunk.Rows = fmt.Sprint("j", n), 1
		x.write("a.csv", "id,note\n1,a\n2,b\n")
		x.write("b.csv", "id,note\n3,c\n2,b\n")
		f := &fault{n: n, after: n%2 == 0, crash: true}
		_, _ = f.run(t.Context(), x.job)
		if struck = f.struck(); !struck && n < 40 {
			t.Errorf("no fault struck operation %d", n)
		}
		x.run()
		x.wantRows("SELECT id FROM dst ORDER BY id", "1", "2", "3")
	}
}

func TestVersionsTakeAllFilesAsOneTable(t *testing.T) {
	x := newFolder(t, testdb.SQLite(t), "")
	x.job.Mode, x.job.Destination.Create = Versions, true
	x.job.Destination.Map = map[string]Mapping{"line": {Generate: GenerateLine}}
	x.write("a.csv", "id,note\n1,a\n2,b\n")
	x.write("b.csv", "id,note\n3,c\n")
	x.want(0, "inserted=3")
	x.want(2, "rows=0 inserted=0")
	x.write("a.csv", "id,note\n2,b\n1,z\n")
	x.want(0, "inserted=1")
	if err := os.Remove(filepath.Join(x.path, "b.csv")); err != nil {
		t.Fatal(err)
	}
	x.want(0, "inserted=1")
	x.wantRows("SELECT id FROM dst WHERE ds_deleted", "3")
}

func TestARowsPlaceCanBeItsKey(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newFolder(t, db, "")
		x.job.Destination.Create, x.job.Destination.Key = true, []string{"origin", "place"}
		x.job.Destination.Map = map[string]Mapping{"origin": {Generate: GenerateFileName}, "place": {Generate: GenerateLine}}
		x.write("a.csv", "code,n\n007,1\n007,1\n")
		x.want(0, "inserted=2")
		x.write("a.csv", "code,n\n007,1\n007,1\n008,2\n")
		x.want(0, "inserted=1")
		x.wantRows("SELECT place FROM dst WHERE origin = 'a.csv' AND code = '007' ORDER BY place", "2", "3")
	})
}

func TestHeadersPairHoweverTheyAreSpaced(t *testing.T) {
	x := newFolder(t, testdb.SQLite(t), "OrderID int, unit_price text, unitprice text, remark text")
	x.job.Destination.Key, x.job.Destination.Map = []string{"OrderID"}, map[string]Mapping{"remark": {Column: "free_text"}}
	x.write("a.csv", "Order Id,unit_price,Free Text\n1,x,y\n")
	x.run()
	x.wantRows("SELECT OrderID || unit_price || remark FROM dst WHERE unitprice IS NULL", "1xy")
}

func TestAMissingFileIsAMistakeUnlessTheJobAllowsIt(t *testing.T) {
	x := newFolder(t, testdb.SQLite(t), plainDst)
	_ = x.fails("no file matches", "source.if_missing")
	x.job.Source.IfMissing = SkipWithoutFile
	x.want(0, "rows=0")
	x.write("a.csv", "id,note\n1,a\n")
	x.want(0, "inserted=1")
	if err := os.Remove(filepath.Join(x.path, "a.csv")); err != nil {
		t.Fatal(err)
	}
	x.want(0, "rows=0")
	x.wantRows("SELECT outcome FROM deltasync_runs", "ok", "ok", "ok")
	x.write("b.csv", "id\n2\n")
	_ = x.fails("the source no longer has column note")
	x.job.Changes.Cursor, x.job.Chunk.Column = "id", "id"
	_ = x.fails("changes cannot go with source.file", "chunk.column cannot")
}

func TestEachDestinationSkipsTheFilesThatItHas(t *testing.T) {
	x := newFolder(t, testdb.SQLite(t), plainDst)
	x.exec("CREATE TABLE large (id text)")
	x.write("a.csv", "id,note\n09,a\n10,b\n")
	x.run()
	x.write("b.csv", "id,note\n8,c\n11,d\n")
	x.job.Destination, x.job.Destinations = Destination{}, []Destination{
		x.job.Destination, {URL: x.URL, Table: "large", Key: []string{"id"}, When: "CAST(id AS integer) > 8"},
	}
	results := RunAll(t.Context(), x.job, Options{})
	wantCounts(t, results[0].Summary, "rows=2 inserted=2")
	wantCounts(t, results[1].Summary, "rows=3 inserted=3")
	x.wantRows("SELECT id FROM dst ORDER BY id", "8", "9", "10", "11")
	x.wantRows("SELECT id FROM large ORDER BY id", "09", "10", "11")
}

func TestDoctorHasNoRangesOrLinkForFiles(t *testing.T) {
	x := newFolder(t, testdb.SQLite(t), plainDst)
	x.write("a.csv", "id,note\n1,a\n")
	diagnosis, err := doctor.Examine(t.Context(), x.job)
	if err != nil || len(diagnosis.Links) != 1 || strings.Contains(fmt.Sprint(diagnosis), "chunk") {
		t.Errorf("%+v, error %v", diagnosis, err)
	}
}
