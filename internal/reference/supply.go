package reference

import (
	"context"
	"fmt"
	"slices"

	"deltasync/internal/table"
)

// Arrived asks the database again, and reports whether nothing is missing any more.
type Arrived = func() (bool, error)

// supplied reports whether a row that the reference lacks may yet be brought about.
// Its cache is then no proof of a miss.
func (t *Table) supplied() bool { return t.CatchUp != nil || t.Infer != nil }

// answerAll probes for questions, and again for those with no row once the table's
// own job has caught up, and once inferred members have been added.
func (t *Table) answerAll(ctx context.Context, questions []*question) error {
	if err := t.probe(ctx, questions); err != nil || !t.supplied() {
		return err
	}
	found := func(q *question) bool { return q.rows > 0 }
	missing := slices.DeleteFunc(slices.Clone(questions), found)
	arrived := func() (bool, error) {
		err := t.probe(ctx, missing)
		missing = slices.DeleteFunc(missing, found)
		return len(missing) == 0, err
	}
	if len(missing) > 0 && t.CatchUp != nil {
		if err := t.CatchUp(ctx, arrived); err != nil {
			return err
		}
		if _, err := arrived(); err != nil {
			return err
		}
	}
	if len(missing) == 0 || t.Infer == nil {
		return nil
	}
	members := make(table.List, len(missing))
	for i, q := range missing {
		key, _ := q.parts()
		members[i] = make(table.Row, len(t.Match))
		t.Match.Decode(members[i], key)
	}
	if err := t.Infer(ctx, members, arrived); err != nil {
		return t.blame(fmt.Errorf("adding inferred members: %w", err))
	}
	_, err := arrived()
	return err
}
