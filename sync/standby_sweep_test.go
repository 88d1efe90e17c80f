package sync_test

import (
	"slices"
	"testing"

	"deltasync/internal/testdb"
	"deltasync/sync"
)

func TestASweepOfAStandbyCopiesWhatItHasReplayed(t *testing.T) {
	standby, warehouse := testdb.PostgresStandby(t), testdb.Postgres(t)
	standby.Primary.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, note text)", "INSERT INTO t SELECT n, 'a' FROM generate_series(1, 50) n")
	sweep := func(mode sync.Mode, inserted int64) {
		t.Helper()
		summary, err := sync.Run(t.Context(), sync.Job{
			Source: sync.Source{URL: standby.URL, Table: "t"}, Mode: mode, Chunk: sync.Chunk{Rows: 10},
			Destination: sync.Destination{URL: warehouse.URL, Table: "h_" + string(mode), Create: true},
		}, sync.Options{})
		if err != nil || summary.Inserted != inserted {
			t.Fatalf("mode %s inserted %d, want %d; error %v", mode, summary.Inserted, inserted, err)
		}
	}
	standby.CatchUp(t)
	standby.Pause(t)
	standby.Primary.Exec(t, "INSERT INTO t VALUES (51, 'a')", "UPDATE t SET note = 'b' WHERE id = 1", "DELETE FROM t WHERE id = 2")
	sweep(sync.NewRows, 50)
	sweep(sync.Versions, 50)

	standby.CatchUp(t)
	sweep(sync.NewRows, 1)
	sweep(sync.Versions, 3)
	got := warehouse.Strings(t, "SELECT id, note, ds_deleted FROM h_versions WHERE ds_version = 2 OR id = 51 ORDER BY id")
	if want := []string{"1|b|false", "2|a|true", "51|a|false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
