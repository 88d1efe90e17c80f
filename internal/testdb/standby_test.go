package testdb_test

import (
	"testing"

	"deltasync/internal/testdb"
)

func TestAPausedStandbyLagsUntilItCatchesUp(t *testing.T) {
	standby := testdb.PostgresStandby(t)
	standby.Primary.Exec(t, "CREATE TABLE t (a int)", "INSERT INTO t VALUES (1)")
	standby.CatchUp(t)
	standby.Pause(t)
	standby.Primary.Exec(t, "INSERT INTO t VALUES (2)")
	if n := standby.Int(t, "SELECT count(*) FROM t"); n != 1 {
		t.Errorf("the paused standby has %d rows, want 1", n)
	}
	standby.CatchUp(t)
	if n := standby.Int(t, "SELECT count(*) FROM t"); n != 2 {
		t.Errorf("the standby has %d rows, want 2", n)
	}
}
