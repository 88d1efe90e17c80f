package sync

import (
	"testing"
	"time"

	"deltasync/internal/job"
	"deltasync/internal/testdb"
)

// In these tests every key but one is written again, so the one that the job has
// chosen to show an emptied table is among them in one of the rounds.

func TestADestinationEmptiedUnderAFollowedFeedIsFilledAgain(t *testing.T) {
	for _, mode := range []Mode{Versions, NewRows} {
		for _, hot := range []string{"id = 1", "id = 2"} {
			x := fed(t, 2, "")
			x.job.Mode, x.job.Sweep.Never = mode, true
			runner := NewRunner(x.job)
			defer runner.Close()
			if _, err := runner.Run(t.Context(), Options{}); err != nil {
				t.Fatal(err)
			}
			x.exec("INSERT INTO src VALUES (3, 'n3')")
			stop, emptied, stopped := make(chan struct{}), false, false
			if _, err := runner.Follow(t.Context(), time.Minute, Options{Stop: stop, Progress: func(p Progress) {
				if p.Inserted == 1 && !emptied {
					emptied = true
					x.exec("TRUNCATE dst", "UPDATE src SET note = 'b' WHERE "+hot, "INSERT INTO src VALUES (4, 'n4')")
				} else if p.Inserted > 1 && !stopped {
					stopped = true
					close(stop)
				}
			}}); err != nil || !emptied {
				t.Fatalf("emptied %t, error %v", emptied, err)
			}
			if _, err := runner.Run(t.Context(), Options{}); err != nil {
				t.Fatal(err)
			}
			x.wantRows("SELECT DISTINCT id FROM dst ORDER BY id", "1", "2", "3", "4")
		}
	}
}

func TestADestinationEmptiedUnderACursorsPassIsFilledAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for _, mode := range []Mode{Versions, NewRows} {
			for _, hot := range []string{"id = 1", "id = 2"} {
				x := newTables(t, db, "id int NOT NULL PRIMARY KEY, note varchar(20), seq int NOT NULL", "")
				x.job.Name = string(mode) + hot[len(hot)-1:]
				x.job.Mode, x.job.Destination.Create, x.job.Sweep.Never, x.job.Workers = mode, true, true, 1
				x.job.Changes = Changes{Cursor: "seq", Overlap: new(time.Duration)}
				x.insert("src", "(1, 'n1', 1)", "(2, 'n2', 2)", "(3, 'n3', 5000)")
				x.run()
				x.run()
				x.exec("UPDATE src SET note = 'b', seq = 6000 WHERE " + hot)
				x.runAndEmptyAfter(0)
				x.run()
				x.wantRows("SELECT DISTINCT id FROM dst ORDER BY id", "1", "2", "3")
			}
		}
	})
}

func TestADestinationEmptiedUnderACursorsSweepIsFilledAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := numbered(t, db, 40, plainDst)
		x.job.Changes.Cursor, x.job.Workers = "id", 1
		x.runAndEmptyAfter(2)
		x.wantCopied()
	})
}

// The second file's first and last rows are written after the table was emptied, so
// they cannot show it.
func TestADestinationEmptiedWhileAFileIsReadIsFilledAgain(t *testing.T) {
	for name, configure := range map[string]func(*Job){
		"new":        func(*Job) {},
		"upsert":     func(j *Job) { j.Mode = Upsert },
		"deliveries": func(j *Job) { j.Mode, j.Source.EachFile = Upsert, job.ChangeFiles },
	} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				x := newFolder(t, db, plainDst)
				configure(&x.job)
				x.write("1.csv", "id,note\n1,a\n2,b\n3,c\n")
				x.run()
				x.write("2.csv", "id,note\n4,d\n2,b\n5,e\n")
				x.runAndEmptyAfter(0)
				x.wantRows("SELECT id, note FROM dst ORDER BY id", "1|a", "2|b", "3|c", "4|d", "5|e")
			})
		})
	}
}

// runAndEmptyAfter empties the destination once so many ranges are done, in a run that must end well.
func (x *tables) runAndEmptyAfter(ranges int) {
	x.t.Helper()
	emptied := false
	if _, err := x.try(x.t.Context(), Options{Progress: func(p Progress) {
		if p.RangesDone == ranges && !emptied {
			emptied = true
			x.exec("DELETE FROM dst")
		}
	}}); err != nil || !emptied {
		x.t.Fatalf("emptied %t, error %v", emptied, err)
	}
}
