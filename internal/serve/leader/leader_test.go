package leader

import (
	"testing"

	"deltasync/internal/jobfile"
	"deltasync/sync"
)

// lockFor is the lock of two jobs, of which the second needs the first and has the given source.
func lockFor(from sync.Source) LockID {
	return Groups([]jobfile.Job{
		{Job: sync.Job{Name: "b", Source: from, Destination: sync.Destination{URL: "to", Table: "B"}}, Needs: []string{"a"}},
		{Job: sync.Job{Name: "a", Source: sync.Source{URL: "from", Table: "A"}, Destination: sync.Destination{URL: "to", Table: "A"}}},
	})["b"].Lock
}

func TestGroupsShareALockOnlyIfTheyReadTheSameRows(t *testing.T) {
	// The sources of a row read the same, and those of different rows do not.
	rows := [][]sync.Source{
		{{URL: "postgres://ann:one@db1/erp"}, {URL: "postgres://bob:t%40o@db1/erp?sslmode=require"}},
		{{URL: "postgres://db1/erp", Table: "T"}},
		{{URL: "postgres://db1/erp", Table: "T", Where: "site = 1"}},
		{{URL: "postgres://db1/erp", Query: "SELECT 1"}},
		{{URL: "postgres://db1/crm"}},
		{{URL: "postgres://db1:5433/erp"}},
		{{URL: "postgres:///erp?host=db2"}},
		{{URL: "postgres:///erp?host=db3"}},
		{{URL: "sqlserver://ann:one@db1?database=erp"}, {URL: "sqlserver://db1?encrypt=true&database=erp"}},
		{{URL: "sqlserver://db1?Database=crm"}},
		{{URL: "sqlserver://db1?Database=hr"}},
		{{URL: "Server=tcp:db1,1433;Database=erp;User Id=ann;Password=one"}, {URL: "User Id=bob;Password=two;Server=tcp:db1,1433;Database=erp"}},
		{{URL: "Server=tcp:db2,1433;Database=erp"}},
		{{URL: "Data Source=tcp:db2,1433;Initial Catalog=crm"}},
		{{URL: "sqlite:/data/a.db"}},
		{{URL: "sqlite:/data/b.db"}},
		{{File: "a.xlsx", Sheet: "North"}},
		{{File: "a.xlsx", Sheet: "South"}},
	}
	seen := map[LockID]sync.Source{}
	for _, same := range rows {
		lock := lockFor(same[0])
		if other, taken := seen[lock]; taken {
			t.Errorf("%+v stands by for %+v", same[0], other)
		}
		seen[lock] = same[0]
		if last := same[len(same)-1]; lockFor(last) != lock {
			t.Errorf("%s does not stand by for %s", last.URL, same[0].URL)
		}
	}
}
