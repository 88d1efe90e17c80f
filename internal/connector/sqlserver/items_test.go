package sqlserver

import (
	"fmt"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/testdb"
)

// Items changes table Item, each time in one transaction that a feed gets.
type Items interface {
	Insert(id int, name string)
	Rename(id int, name string)
	Move(id, to int)
	Delete(id int)
	// CleanUp makes the feed lose all changes so far.
	CleanUp()
}

// plainItems is Items by plain statements.
type plainItems struct {
	// change runs a statement that changes these keys.
	change  func(statement string, ids ...int)
	cleanUp func()
}

func (p plainItems) Insert(id int, name string) {
	p.change(fmt.Sprintf("INSERT INTO Item (Id, Name, Note) VALUES (%d, N'%s', N'note')", id, name), id)
}

func (p plainItems) Rename(id int, name string) {
	p.change(fmt.Sprintf("UPDATE Item SET Name = N'%s' WHERE Id = %d", name, id), id)
}

func (p plainItems) Move(id, to int) {
	p.change(fmt.Sprintf("UPDATE Item SET Id = %d WHERE Id = %d", to, id), id, to)
}

func (p plainItems) Delete(id int) { p.change(fmt.Sprintf("DELETE FROM Item WHERE Id = %d", id), id) }
func (p plainItems) CleanUp()      { p.cleanUp() }

// NewTrackingStandIns creates table Item, and two plain tables that take the place
// of Change Tracking's functions and catalog until the test ends. It works on any server.
func NewTrackingStandIns(t testing.TB, db *testdb.DB) Items {
	db.Exec(t, createItem, "CREATE TABLE Changed (Id int, Version bigint)",
		"CREATE TABLE Versions (Latest bigint, Oldest bigint, Began bigint, Fork int)", "INSERT INTO Versions VALUES (0, 0, 0, 1)")
	own := trackingSQLOf
	t.Cleanup(func() { trackingSQLOf = own })
	trackingSQLOf = func(*source) (trackingSQL, error) {
		return trackingSQL{
			enabled:  "SELECT COUNT(*), COUNT(*) FROM Versions",
			versions: "SELECT Latest, Oldest, Began, Fork FROM Versions",
			changes:  "(SELECT DISTINCT Id FROM Changed WHERE Version > @ds1) AS tracked",
		}, nil
	}
	return plainItems{
		change: func(statement string, ids ...int) {
			statement += "; UPDATE Versions SET Latest = Latest + 1"
			for _, id := range ids {
				statement += fmt.Sprintf("; INSERT INTO Changed SELECT %d, Latest FROM Versions", id)
			}
			db.Exec(t, "BEGIN TRANSACTION; "+statement+"; COMMIT")
		},
		cleanUp: func() { db.Exec(t, "UPDATE Versions SET Oldest = Latest", "DELETE FROM Changed") },
	}
}

// EnableFeed creates table Item with a feed of the server's own, by the
// statements that the connector asks a DBA for. It skips on Babelfish.
func EnableFeed(t testing.TB, db *testdb.DB, kind string) Items {
	return enableFeed(t, live{db, connectTo(t, db.URL)}, kind)
}

func enableFeed(t testing.TB, server live, kind string) Items {
	server.skipOnBabelfish(t, "feed: "+kind)
	server.Exec(t, createItem)
	enable := func() {
		columns := []string{"Id"}
		if kind == connector.CDC {
			columns = append(columns, "Name", "C3", "C4", "C5", "C6", "C7", "C8", "Note")
		}
		_, err := server.tryFeed(t, kind, columns...)
		server.obey(t, err)
	}
	enable()
	disable := "ALTER TABLE Item DISABLE CHANGE_TRACKING"
	if kind == connector.CDC {
		disable = "EXEC sys.sp_cdc_disable_table @source_schema = N'dbo', @source_name = N'Item', @capture_instance = N'all'"
		// This stands in for SQL Server Agent, and is turned away if that is running.
		repeat(t, time.Second, func() { _, _ = server.SQL.Exec("EXEC sys.sp_cdc_scan") })
	}
	return plainItems{
		change:  func(statement string, _ ...int) { server.Exec(t, statement) },
		cleanUp: func() { server.Exec(t, disable); enable() },
	}
}
