package sync

import (
	"testing"

	"deltasync/internal/testdb"
)

func TestOnlyASQLServerInUTCNeedsNoTimeZone(t *testing.T) {
	x := newTables(t, testdb.SQLServer(t), "id int PRIMARY KEY, made datetime2(0)", "id int, made datetimeoffset(0)")
	x.insert("src", "(1, '2026-07-01 00:30:00')")
	if x.Strings(t, "SELECT DATEPART(TZOFFSET, SYSDATETIMEOFFSET())")[0] != "0" {
		_ = x.fails("time_zone")
		return
	}
	x.run()
	x.wantRows("SELECT id FROM dst WHERE made = CAST('2026-07-01 00:30:00 +00:00' AS datetimeoffset)", "1")
}
