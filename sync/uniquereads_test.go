package sync

import (
	"context"
	"sync/atomic"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/resolve"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

// talliedDatabase counts every row that its sources give.
type talliedDatabase struct {
	connector.Database
	rows *atomic.Int64
}

type talliedSource struct {
	connector.Source
	rows *atomic.Int64
}

func (d talliedDatabase) Source(ctx context.Context, from connector.From) (connector.Source, error) {
	source, err := d.Database.Source(ctx, from)
	return talliedSource{source, d.rows}, err
}

func (s talliedSource) Read(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
	return s.Source.Read(ctx, selection, func(row table.Row) error {
		s.rows.Add(1)
		return each(row)
	})
}

func TestAKeyThatIsUniqueInTheSourceIsReadOnce(t *testing.T) {
	for _, key := range []string{"int NOT NULL PRIMARY KEY", "varchar(9) NOT NULL PRIMARY KEY", "int NULL UNIQUE"} {
		t.Run(key, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				x := newTables(t, db, "id "+key+", note varchar(20)", "")
				x.job.Destination.Key, x.job.Destination.Create = []string{"id"}, true
				x.number(1, 25)
				x.run()
				var rows atomic.Int64
				_, err := Run(resolve.WithOpener(t.Context(), func(ctx context.Context, url string, options connector.Options) (connector.Database, error) {
					db, err := open.Database(ctx, url, options)
					return talliedDatabase{db, &rows}, err
				}), x.job, Options{})
				if err != nil || rows.Load() != 25 {
					t.Errorf("read %d rows of 25; error %v", rows.Load(), err)
				}
			})
		})
	}
}

func TestAUniqueIndexDoesNotExcuseTwoRowsWithANullKey(t *testing.T) {
	for _, db := range []*testdb.DB{testdb.Postgres(t), testdb.SQLite(t)} {
		x := newTables(t, db, "id int UNIQUE, note varchar(20)", "id int, note varchar(20)")
		x.job.Destination.Key = []string{"id"}
		x.insert("src", "(1, 'a')", "(NULL, 'b')")
		x.run()
		x.insert("src", "(NULL, 'c')")
		_ = x.fails("more than once")
	}
}
