package sync

import (
	"strings"
	"testing"

	"deltasync/internal/testdb"
)

func TestAGrantInAnErrorSpellsControlCharactersPrintably(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 3, plainDst)
	x.asNewLogin()
	x.setUp()
	x.job.Source.Table, x.job.Destination.Table, x.job.Destination.Key = "\"s\x01\"", "\"d\x01\"", []string{"id"}
	x.exec("CREATE TABLE "+x.job.Source.Table+" AS TABLE src", "CREATE TABLE "+x.job.Destination.Table+" AS TABLE dst")
	for range 2 {
		_, grant, _ := strings.Cut(x.fails("a DBA can run: ").Error(), "a DBA can run: ")
		if strings.Contains(grant, "\x01") {
			t.Errorf("%q cannot be printed", grant)
		}
		x.exec(grant)
	}
	wantCounts(t, x.run(), "inserted=3")
}
