package sqlserver

import (
	"slices"
	"strings"
	"testing"

	"deltasync/internal/connector"
)

// touched returns the keys that a feed has after a position, sorted.
func touched(t testing.TB, feed connector.Feed, after connector.Position) string {
	t.Helper()
	changes := strings.Split(changesSince(t, feed, after), "; ")
	slices.Sort(changes)
	return strings.Join(changes, "; ")
}

func TestTrackedKeysComeAgainUntilTheirMark(t *testing.T) {
	server := onServer(t)
	items := NewTrackingStandIns(t, server.DB)
	items.Insert(1, "a")
	feed := must(server.tryFeed(t, connector.ChangeTracking, "Id"))(t)
	start := must(feed.Start(t.Context()))(t)
	items.Insert(2, "b")
	items.Insert(3, "c")
	end := must(feed.End(t.Context()))(t)
	equal(t, feed.Show(end), "3")
	_, positions := follow(t, feed, start, end)
	for _, after := range append(positions, start) {
		equal(t, touched(t, feed, after), "touch 2; touch 3")
	}
	// Other tables move the version too.
	server.Exec(t, "UPDATE Versions SET Latest = 8")
	equal(t, touched(t, feed, end), "")

	stream := must(feed.Open(t.Context(), start))(t)
	server.Exec(t, "UPDATE Versions SET Oldest = 3")
	wantIs(t, failure(t, stream), connector.ErrGap)
	wantGap(t, feed, start)

	server.Exec(t, "ALTER TABLE Item ADD Extra int")
	items.Delete(3)
	wantIs(t, failure(t, must(feed.Open(t.Context(), end))(t)), connector.ErrReshaped)

	// A truncation is a gap even for a reader that had caught up.
	end = must(feed.End(t.Context()))(t)
	server.Exec(t, "UPDATE Versions SET Oldest = Latest, Began = Latest")
	wantGap(t, feed, end)

	// So is a restore, even when the database has since passed the position.
	end = must(feed.End(t.Context()))(t)
	server.Exec(t, "UPDATE Versions SET Latest = Latest + 5, Fork = -2")
	wantGap(t, feed, end)
}

func TestChangeTrackingOfTheServerItself(t *testing.T) {
	server := onServer(t)
	server.skipOnBabelfish(t, "Change Tracking")
	server.Exec(t, "CREATE TABLE Item (Code nvarchar(9), Id int, Name varchar(9), PRIMARY KEY (Code, Id))", "INSERT INTO Item VALUES ('a', 1, 'x'), ('a', 2, 'x'), ('a', 3, 'x')")
	_, err := server.tryFeed(t, connector.ChangeTracking, "Id", "Code")
	server.obey(t, err)
	feed := must(server.tryFeed(t, connector.ChangeTracking, "Id", "Code"))(t)
	start := must(feed.Start(t.Context()))(t)
	server.Exec(t, "UPDATE Item SET Name = 'y' WHERE Id = 1", "UPDATE Item SET Name = 'z' WHERE Id = 1", "DELETE FROM Item WHERE Id = 2", "INSERT INTO Item VALUES (N'é', 4, NULL)")
	equal(t, touched(t, feed, start), "touch 1|a; touch 2|a; touch 4|é")
	equal(t, touched(t, feed, must(feed.End(t.Context()))(t)), "")

	end := must(feed.End(t.Context()))(t)
	server.Exec(t, "TRUNCATE TABLE Item")
	wantGap(t, feed, start)
	wantGap(t, feed, end)
	server.Exec(t, "ALTER TABLE Item DISABLE CHANGE_TRACKING")
	_, err = feed.End(t.Context())
	wantError(t, err, connector.Invalid, "ENABLE CHANGE_TRACKING")
}
