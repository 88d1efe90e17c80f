package scaffold

import (
	"context"
	"fmt"
	"slices"

	"deltasync/internal/table"
)

// order makes each job need those of its table's parents, and puts it after them. The
// destination's foreign keys come first, since they are the ones that refuse rows.
func (d *drafter) order(ctx context.Context) error {
	if err := d.link(ctx, d.to, func(j *job) *table.Shape { return j.to }); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if err := d.link(ctx, d.from, func(j *job) *table.Shape { return j.from }); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	var ordered []*job
	placed := map[*job]bool{}
	for _, j := range d.jobs {
		j.walk(placed, func(j *job) { ordered = append(ordered, j) })
	}
	d.jobs = ordered
	return nil
}

func (d *drafter) link(ctx context.Context, s *side, shape func(*job) *table.Shape) error {
	keys, err := s.ForeignKeys(ctx)
	if err != nil {
		return fmt.Errorf("listing the foreign keys: %w", err)
	}
	parents := map[string][]string{}
	for _, key := range keys {
		parents[key.Child] = append(parents[key.Child], key.Parent)
	}
	for _, child := range d.jobs {
		for _, parent := range d.jobs {
			if parent == child || !slices.Contains(parents[shape(child).Name], shape(parent).Name) || slices.Contains(child.needs, parent) {
				continue
			}
			ancestors := map[*job]bool{}
			if parent.walk(ancestors, func(*job) {}); !ancestors[child] {
				child.needs = append(child.needs, parent)
			} else if s == d.to {
				child.comment(atJob, "Its foreign key to %s is part of a cycle, so no order of the jobs serves all rows.", parent.to.Name)
			}
		}
	}
	return nil
}

// walk visits the job after all that it needs, leaving out those that are seen.
func (j *job) walk(seen map[*job]bool, visit func(*job)) {
	if seen[j] {
		return
	}
	seen[j] = true
	for _, need := range j.needs {
		need.walk(seen, visit)
	}
	visit(j)
}
