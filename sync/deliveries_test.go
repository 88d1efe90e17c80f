package sync

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/testdb"
)

func newDrops(t *testing.T, db *testdb.DB, each EachFile) folder {
	x := newFolder(t, db, "")
	x.job.Mode, x.job.Destination.Create, x.job.Source.EachFile = Versions, true, each
	return x
}

func (x folder) threeDrops() {
	x.write("day9.csv", "id,note\n1,a\n2,b\n")
	x.write("day10.csv", "id,note\n1,z\n3,c\n")
	x.write("day11.csv", "id,note\n1,a\n2,b\n3,c\n")
}

func (x folder) archiving() string {
	x.job.Source.Archive, x.job.Source.IfMissing = filepath.Join(x.path, "done"), SkipWithoutFile
	return x.job.Source.Archive
}

func (x folder) wantHistory(want ...string) {
	x.t.Helper()
	x.wantRows("SELECT id, note, CASE WHEN ds_deleted = '1' THEN 'gone' ELSE 'live' END FROM dst ORDER BY id, ds_version", want...)
}

var threeSnapshots = []string{"1|a|live", "1|z|live", "1|a|live", "2|b|live", "2|b|gone", "2|b|live", "3|c|live"}

func (x folder) wantDeliveries(want ...string) {
	x.t.Helper()
	history, err := Status(x.t.Context(), x.job)
	var got []string
	for _, d := range history.Deliveries {
		got = append(got, fmt.Sprintf("%s %s %d %d", d.File, d.Status, d.Rows, d.Rejected))
	}
	if err != nil || !slices.Equal(got, want) {
		x.t.Errorf("deliveries %q, want %q; error %v", got, want, err)
	}
}

func (x folder) wantVerified(matches bool) {
	x.t.Helper()
	if c, err := Verify(x.t.Context(), x.job, VerifyOptions{Values: true}); err != nil || c.Matches() != matches {
		x.t.Errorf("verify gave %+v, error %v", c, err)
	}
}

func (x folder) wantForeseen(inserted, tombstones int64) {
	x.t.Helper()
	for _, dry := range []bool{true, false} {
		if s, err := x.try(x.t.Context(), Options{DryRun: dry}); err != nil || s.Inserted != inserted || s.Tombstones != tombstones {
			x.t.Fatalf("dry run %v: %d inserted, %d tombstones, error %v", dry, s.Inserted, s.Tombstones, err)
		}
	}
}

func (x folder) remove(name string) {
	x.t.Helper()
	if err := os.Remove(filepath.Join(x.path, name)); err != nil {
		x.t.Fatal(err)
	}
}

func wantCSVFiles(t *testing.T, folder string, want int) {
	t.Helper()
	if names, err := filepath.Glob(filepath.Join(folder, "*.csv")); len(names) != want {
		t.Errorf("%q, want %d files; error %v", names, want, err)
	}
}

func TestSnapshotsAreAppliedInOrderAndOnceEach(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := newDrops(t, db, SnapshotFiles)
		x.threeDrops()
		x.wantForeseen(7, 1)
		x.want(3, "rows=0 inserted=0")
		x.wantHistory(threeSnapshots...)
		x.wantDeliveries("day11.csv applied 3 0", "day10.csv applied 2 0", "day9.csv applied 2 0")
		x.wantVerified(true)
		x.write("day12.csv", "id,note\n1,y\n2,b\n")
		x.wantVerified(false)
		x.wantForeseen(2, 1)
	})
}

func TestNoSnapshotIsAppliedAgainAfterARenameOrARestart(t *testing.T) {
	x := newDrops(t, testdb.SQLite(t), SnapshotFiles)
	x.threeDrops()
	x.run()
	x.job.Name = "renamed"
	for _, options := range []Options{{}, {Sweep: true}, {Restart: true}} {
		if s, err := x.try(t.Context(), options); err != nil || s.Inserted != 0 {
			t.Errorf("%+v inserted %d, error %v", options, s.Inserted, err)
		}
	}
	x.exec("DELETE FROM dst")
	x.run()
	x.wantHistory(threeSnapshots...)
	x.job.Source.Where = "id < 3"
	x.wantForeseen(1, 1)
}

func TestAFileOfChangesDeletesNothing(t *testing.T) {
	x := newDrops(t, testdb.SQLite(t), ChangeFiles)
	x.write("1.csv", "id,note\n1,a\n2,b\n")
	x.write("2.csv", "id,note\n1,z\n")
	x.write("3.csv", "id,note\n3,c\n")
	x.wantForeseen(4, 0)
	x.wantHistory("1|a|live", "1|z|live", "2|b|live", "3|c|live")
	x.wantVerified(true)
	x.exec("UPDATE dst SET note = 'tampered' WHERE id = 2")
	x.wantVerified(false)
}

func TestNewRowsComeFromTheFirstSnapshotThatHasThem(t *testing.T) {
	x := newDrops(t, testdb.SQLite(t), SnapshotFiles)
	x.job.Mode = NewRows
	x.write("1.csv", "id,note\n1,a\n2,b\n")
	x.write("2.csv", "id,note\n1,z\n3,c\n")
	x.wantForeseen(3, 0)
	x.wantRows("SELECT note FROM dst ORDER BY id", "a", "b", "c")
	x.wantVerified(true)
}

func TestAFileOutOfOrderStopsTheRun(t *testing.T) {
	for _, each := range []EachFile{SnapshotFiles, ChangeFiles} {
		x := newDrops(t, testdb.SQLite(t), each)
		x.write("1.csv", "id,note\n1,a\n")
		x.write("3.csv", "id,note\n1,c\n")
		x.run()
		x.write("2.csv", "id,note\n1,b\n")
		_ = x.fails("2.csv arrived late", "3.csv")
		x.remove("2.csv")
		x.write("1.csv", "id,note\n1,x\n")
		_ = x.fails("1.csv was overwritten", "3.csv")
		x.remove("1.csv")
		for _, note := range []string{"d", "c"} {
			x.write("3.csv", "id,note\n1,"+note+"\n")
			x.want(0, "inserted=1")
		}
		x.write("x_31.01.2026.csv", "id,note\n1,e\n")
		x.write("x_01.02.2026.csv", "id,note\n1,f\n")
		_ = x.fails("x_01.02.2026.csv", "year first")
		x.wantHistory("1|a|live", "1|c|live", "1|d|live", "1|c|live")
	}
}

func TestChangesThatWereBegunAreNotPassedOver(t *testing.T) {
	x := newDrops(t, testdb.SQLite(t), ChangeFiles)
	x.write("1.csv", "id,note\n1,a\n")
	x.write("2.csv", "id,note\n2,b\n3\n")
	x.write("3.csv", "id,note\n4,d\n")
	_ = x.fails("2.csv")
	x.wantDeliveries("2.csv unfinished 0 0", "1.csv applied 1 0")
	x.remove("2.csv")
	_ = x.fails("2.csv was begun", "--restart")
	x.write("2.csv", "id,note\n2,b\n3\n")
	x.useRejects()
	x.run()
	x.wantDeliveries("3.csv applied 1 0", "2.csv applied 2 1", "1.csv applied 1 0")
}

func TestASnapshotThatLacksTooMuchStopsTheRun(t *testing.T) {
	x := newDrops(t, testdb.SQLite(t), SnapshotFiles)
	x.threeDrops()
	x.job.MaxDeletes = &DeleteLimit{}
	if _, err := x.try(t.Context(), Options{DryRun: true}); err == nil {
		t.Error("the dry run passed")
	}
	_ = x.fails("day10.csv", "max_deletes")
	x.job.MaxDeletes = nil
	x.run()
	x.write("day12.csv", "")
	_ = x.fails("day12.csv is empty")
	x.wantHistory(threeSnapshots...)
}

func TestTheArchiveKeepsEveryFileOfOneName(t *testing.T) {
	x := newDrops(t, testdb.SQLite(t), SnapshotFiles)
	done := x.archiving()
	for _, note := range []string{"a", "b", "c"} {
		x.write("stock.csv", "id,note\n1,"+note+"\n")
		x.want(0, "inserted=1")
		wantCSVFiles(t, x.path, 0)
		x.wantVerified(true)
	}
	wantCSVFiles(t, done, 3)
	x.job.Source.Archive = x.path
	_ = x.fails("source.archive", "name another")
	x.job.Source.Archive, x.job.Source.EachFile = done, PartFiles
	_ = x.fails("source.archive", "source.each_file")
}

func TestAFileIsArchivedOnceAllDestinationsHaveIt(t *testing.T) {
	x := newFolder(t, testdb.SQLite(t), plainDst)
	x.exec("CREATE TABLE picky (id int, note text CHECK (note <> 'bad'))")
	done, picky := x.archiving(), x.job.Destination
	picky.Table = "picky"
	x.job.Destinations, x.job.Destination = []Destination{x.job.Destination, picky}, Destination{}
	x.write("a.csv", "id,note\n1,a\n")
	x.write("b.csv", "id,note\n2,bad\n")
	if results := RunAll(t.Context(), x.job, Options{}); results[0].Err != nil || results[1].Err == nil {
		t.Fatalf("%+v", results)
	}
	wantCSVFiles(t, done, 1)
	x.exec("DROP TABLE picky", "CREATE TABLE picky (id int, note text)")
	RunAll(t.Context(), x.job, Options{})
	x.wantRows("SELECT note FROM picky", "bad")
	wantCSVFiles(t, done, 2)
}

func TestFailingTheNthOperationLosesAndRepeatsNoDelivery(t *testing.T) {
	for name, crash := range map[string]bool{"crash": true, "transient": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			step := int64(5)
			if crash {
				step = 1
			}
			for n, struck := int64(1), true; struck && !t.Failed(); n += step {
				x := newDrops(t, testdb.SQLite(t), SnapshotFiles)
				done := x.archiving()
				x.write("1.csv", "id,note\n1,a\n2,b\n")
				x.write("2.csv", "id,note\n1,z\n")
				f := &fault{n: n, after: true, crash: crash}
				if !crash {
					f.class = connector.Transient
				}
				_, err := f.run(t.Context(), x.job)
				if struck = f.struck(); !struck && n < 100 || !crash && err != nil {
					t.Errorf("struck %v, error %v", struck, err)
				}
				x.write("3.csv", "id,note\n1,a\n")
				x.run()
				x.wantHistory("1|a|live", "1|z|live", "1|a|live", "2|b|live", "2|b|gone")
				x.wantDeliveries("3.csv applied 1 0", "2.csv applied 1 0", "1.csv applied 2 0")
				if wantCSVFiles(t, done, 3); t.Failed() {
					t.Logf("at operation %d", n)
				}
			}
		})
	}
}
