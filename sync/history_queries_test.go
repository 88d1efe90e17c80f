package sync

import (
	"os"
	"regexp"
	"testing"

	"deltasync/internal/testdb"
)

func TestTheDocumentedQueriesPickOneOfTwoAdoptedRowsWhateverTheirOrder(t *testing.T) {
	page, err := os.ReadFile("../docs/versions.md")
	queries := regexp.MustCompile("(?s)```sql\n(SELECT InventId, Qty.*?)```").FindAllSubmatch(page, -1)
	if len(queries) != 2 {
		t.Fatalf("%d queries, error %v", len(queries), err)
	}
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := &tables{DB: db, t: t}
		x.exec("CREATE TABLE HistInvent (InventId int, Qty int, ds_version int, ds_deleted int, ds_loaded_at varchar(40))",
			"INSERT INTO HistInvent (InventId, Qty) VALUES (1, 5), (1, 7), (2, 7), (2, 5)")
		for _, query := range queries {
			x.wantRows(string(query[1])+" ORDER BY InventId", "1|5", "2|5")
		}
	})
}
