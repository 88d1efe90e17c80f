package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"deltasync/internal/jobfile"
	"deltasync/internal/testdb"
)

func TestJobsFollowThoseOfTheirParents(t *testing.T) {
	from, to := testdb.SQLite(t), testdb.SQLite(t)
	from.Exec(t, "CREATE TABLE lines (id int PRIMARY KEY, o int REFERENCES Orders)",
		"CREATE TABLE orders (id int PRIMARY KEY, s int REFERENCES staff)",
		"CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff, t int REFERENCES teams)",
		"CREATE TABLE teams (id int PRIMARY KEY, lead int REFERENCES staff)")
	result, err := Draft(t.Context(), Request{From: from.URL, To: to.URL})
	path := filepath.Join(t.TempDir(), "jobs.yaml")
	if err == nil {
		err = os.WriteFile(path, []byte(result.JobFile), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	file, err := jobfile.Load(path)
	got := ""
	for _, j := range file.Jobs {
		got += fmt.Sprint(j.Name, j.Needs)
	}
	if want := "teams[]staff[teams]orders[staff]lines[orders]"; got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}
