package ssis

import (
	"errors"
	"fmt"
	"slices"

	"deltasync/internal/ssis/dtsx"
)

// cache is what a Cache Transform stores.
type cache struct {
	relation
	isTable bool
	source  *dtsx.Component
	// columns has the source's name for each column of the cache.
	columns map[string]string
}

// fill works out what a Cache Transform of the scope's data flow stores.
func (s *scope) fill(c *dtsx.Component) (cache, error) {
	// Several ways lead only through a Union All, which is refused below.
	way := s.task.trails(c)[0]
	steps := way.steps
	if way.err != nil {
		return cache{}, way.err
	}
	from := steps[0]
	if class := from.Class(); class != dtsx.OLEDBSource && class != dtsx.ADONETSource {
		return cache{}, errors.New("the cache is not filled straight from a database; load that into a table with a job, and look up there")
	}
	if slices.ContainsFunc(steps[1:], func(s step) bool { return s.Class() != dtsx.Multicast && s.Class() != dtsx.RowCount }) {
		return cache{}, errors.New("the cache's rows are transformed on their way; write that as the lookup's query")
	}
	sql, isTable := s.tableOrQuery(from.Component)
	cached := cache{newRelation(s.task.databaseOf(from.Component), s.bind(from.Component, sql)), isTable, from.Component, map[string]string{}}
	for _, stored := range c.Inputs[0].Columns {
		for _, column := range from.output.Columns {
			if external, found := column.In(from.output.External); found && column.Lineage == stored.Lineage {
				cached.columns[stored.Properties.Get("CacheColumnName")] = external.Name
			}
		}
	}
	return cached, cached.check()
}

// cacheOf finds the Cache Transform that fills a Lookup's cache, in any package of
// the import, since a cache may be the project's or be kept in a file.
func (r *route) cacheOf(lookup *dtsx.Component) (cache, error) {
	manager, name := r.task.connectionOf(lookup)
	var found []cache
	for _, p := range r.task.pack.packages {
		for _, t := range p.tasks {
			for i := 0; t.Flow != nil && !t.off() && i < len(t.Flow.Components); i++ {
				c := &t.Flow.Components[i]
				other, _ := t.connectionOf(c)
				if c.Class() != dtsx.Cache || manager == nil || other == nil ||
					other != manager && (manager.Settings.Text == "" || other.Settings.Text != manager.Settings.Text) {
					continue
				}
				s := newScope(t)
				cached, err := s.fill(c)
				if err != nil {
					return cache{}, err
				}
				r.held.include(s.held...)
				r.notes.include(s.notes...)
				found = append(found, cached)
			}
		}
	}
	if len(found) != 1 {
		return cache{}, fmt.Errorf("the cache %s is filled by %d Cache Transforms of this import; import it with exactly one", name, len(found))
	}
	return found[0], nil
}
