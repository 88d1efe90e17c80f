package upgradetest

import (
	"fmt"
	"testing"

	"deltasync/internal/state"
	"deltasync/internal/testdb"
)

// continued runs a test on what the release left in each database, which must then be upgraded.
func continued(t *testing.T, c scenario, test func(t *testing.T, s *site)) {
	t.Helper()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := released(t, db, c)
		test(t, s)
		s.want("SELECT format_version FROM deltasync_format", fmt.Sprint(state.Format))
	})
}

const newRow = "INSERT INTO src (id, note) VALUES (31, 'new')"

func TestAFinishedRunIsFollowedByTheNext(t *testing.T) {
	continued(t, finished, func(t *testing.T, s *site) {
		s.Exec(t, newRow)
		if summary := s.run(); summary.Inserted != 1 || summary.Skipped != sourceRows {
			t.Errorf("got %+v", summary)
		}
		s.want("SELECT run_no, outcome FROM deltasync_runs ORDER BY run_no", "1|ok", "2|ok")
		s.wantCopied()
	})
}

func TestAnUnfinishedPlanIsResumed(t *testing.T) {
	continued(t, unfinished, func(t *testing.T, s *site) {
		if summary := s.run(); summary.RangesResumed != 1 || summary.Inserted != sourceRows-10 {
			t.Errorf("got %+v", summary)
		}
		s.wantCopied()
	})
}

func TestACursorAndAFeedGoOnFromTheirPositions(t *testing.T) {
	for _, c := range []scenario{byCursor, byFeed} {
		t.Run(c.name, func(t *testing.T) {
			continued(t, c, func(t *testing.T, s *site) {
				// The release stored nothing that shows whether rows changed outside a feed.
				if c.feed && s.run().Pass != "sweep" {
					t.Error("the feed did not sweep once")
				}
				s.Exec(t, newRow)
				if summary := s.run(); summary.Pass != c.name || summary.KeysRead != 1 {
					t.Errorf("got %+v", summary)
				}
				s.wantCopied()
			})
		})
	}
}

func TestStoredHashesMakeNoFalseVersionAndAreStillComputedAlike(t *testing.T) {
	continued(t, versions, func(t *testing.T, s *site) {
		if summary := s.run(); summary.Inserted != 0 {
			t.Errorf("got %+v", summary)
		}
		// A hash that differs would be settled by the stored row, so have today's code write them all.
		const hashes = "SELECT id, ds_hash FROM dst ORDER BY id"
		stored := s.Strings(t, hashes)
		s.Exec(t, "DELETE FROM dst")
		s.run()
		s.want(hashes, stored...)
	})
}

func TestAnOwedIndexIsRestored(t *testing.T) {
	continued(t, owedIndex, func(t *testing.T, s *site) {
		s.want("SELECT index_name FROM deltasync_indexes", "by_note")
		s.run()
		if _, _, destination := s.surroundings(); len(destination.Indexes) != 1 {
			t.Errorf("the indexes are %+v", destination.Indexes)
		}
		s.want("SELECT index_name FROM deltasync_indexes")
		s.wantCopied()
	})
}

func TestAFinishedFileIsNotReadAgain(t *testing.T) {
	continued(t, files, func(t *testing.T, s *site) {
		if summary := s.run(); summary.FilesSkipped != 1 || summary.RowsRead != 0 {
			t.Errorf("got %+v", summary)
		}
	})
}
