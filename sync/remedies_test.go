package sync

import (
	"testing"

	"deltasync/internal/testdb"
)

func TestAForgottenModeIsOneMistake(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := versioned(t, db, 2, "")
		x.run()
		x.job.Mode = ""
		x.mistakes(1, "set mode: versions")
	})
}

func TestARenamedColumnIsToBeMapped(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 1, "")
	x.job.Destination.Create = true
	x.run()
	x.exec("ALTER TABLE src RENAME note TO remark")
	x.mistakes(1, `if it was renamed, add "note: NEW_NAME" to destination.map`)
	x.exec("ALTER TABLE src RENAME remark TO note", "ALTER TABLE dst RENAME note TO remark", "INSERT INTO src VALUES (2, 'n2')")
	x.mistakes(1, `if it was renamed, add "NEW_NAME: note" to destination.map`)
	x.job.Destination.Map = map[string]Mapping{"remark": {Column: "note"}}
	x.run()
	x.wantRows("SELECT * FROM dst ORDER BY id", "1|n1", "2|n2")
}

func TestATimeOfDayIsNotTheRowsFault(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "id int PRIMARY KEY, made timestamp", "id int, made date")
	x.insert("src", "(1, '2025-07-01 10:00')")
	_ = x.fails("the value does not fit date; give the column a type with a time of day")
}

func TestKeysThatRoundToOneTimeAreTheColumnsFault(t *testing.T) {
	x := newTables(t, testdb.Postgres(t), "made timestamp PRIMARY KEY, n int", "made timestamp(0), n int")
	x.insert("src", "('2025-07-01 10:00:00.1', 1)", "('2025-07-01 10:00:00.2', 2)")
	x.job.Duplicates = FailOnDuplicates
	_ = x.fails("column made (timestamp(0) without time zone) rounds its times", "more digits")
}
