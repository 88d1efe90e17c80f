package sqlserver_test

import (
	"errors"
	"strings"
	"testing"

	"deltasync/internal/connector/sqlserver"
	"deltasync/internal/testdb"
	"deltasync/sync"
)

func TestAJobThatCopiesAMaskedColumnIsRefusedBeforeItWrites(t *testing.T) {
	db := testdb.SQLite(t)
	_, err := sync.Run(t.Context(), sync.Job{
		Source:      sync.Source{URL: sqlserver.ImitateMaskedItem(t), Table: "Item"},
		Destination: sync.Destination{URL: db.URL, Table: "History", Key: []string{"Id"}, Create: true},
	}, sync.Options{})
	if _, mistake := errors.AsType[*sync.JobError](err); !mistake || !strings.Contains(err.Error(), "GRANT UNMASK") {
		t.Errorf("got %v, want a JobError that names UNMASK", err)
	}
	if tables := db.Strings(t, "SELECT name FROM sqlite_schema"); len(tables) > 0 {
		t.Errorf("something was written: %v", tables)
	}
}
