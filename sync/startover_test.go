package sync

import (
	"testing"

	"deltasync/internal/testdb"
)

// runAround changes the tables once, after the run's first range.
func (x *tables) runAround(statements ...string) (Summary, error) {
	x.t.Helper()
	x.job.Workers, x.job.Chunk.Rows = 1, 5
	changed := false
	summary, err := x.try(x.t.Context(), Options{Progress: func(p Progress) {
		if !changed && p.RangesDone == 1 {
			x.exec(statements...)
			changed = true
		}
	}})
	if !changed {
		x.t.Fatalf("the tables were not changed; error %v", err)
	}
	return summary, err
}

func TestARunStartsOverWhenATableChangesUnderIt(t *testing.T) {
	for name, change := range map[string][]string{
		"destination widened": {"ALTER TABLE dst ALTER id TYPE bigint"},
		"destination remade":  {"DROP TABLE dst", "CREATE TABLE dst (" + plainDst + ")"},
		"source swapped": {
			"CREATE TABLE fresh (LIKE src INCLUDING ALL)", "ALTER TABLE fresh ALTER note TYPE text", "INSERT INTO fresh TABLE src",
			"INSERT INTO fresh (id, note) VALUES (0, 'early')",
			"ALTER TABLE src RENAME TO stale", "ALTER TABLE fresh RENAME TO src",
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := numbered(t, testdb.Postgres(t), 20, plainDst)
			if _, err := x.runAround(change...); err != nil {
				t.Fatal(err)
			}
			x.wantCopied()
		})
	}
}

func TestARunThatStartsOverStillRefusesADroppedColumn(t *testing.T) {
	x := numbered(t, testdb.Postgres(t), 20, plainDst)
	_, err := x.runAround("ALTER TABLE src DROP note")
	if err == nil {
		t.Fatal("the run went on")
	}
	wantWords(t, err.Error(), "note", "--restart")
	x.wantRows("SELECT COUNT(*) FROM dst WHERE note IS NULL", "0")
}
