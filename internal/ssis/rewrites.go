package ssis

import (
	"slices"

	"deltasync/internal/ssis/dtsx"
	"deltasync/internal/tsql"
)

// changeTo returns how the SQL, run on a connection, changes the target.
func (to *target) changeTo(sql tsql.Tokens, on database) (tsql.Change, bool) {
	changes := sql.Changes()
	i := slices.IndexFunc(changes, func(c tsql.Change) bool {
		return slices.ContainsFunc(c.Tables, func(name tsql.Name) bool { return to.mayBe(on, name) })
	})
	if i < 0 {
		return tsql.Change{}, false
	}
	return changes[i], true
}

const useVersions = "A job only inserts: use mode: versions to keep each change as a new row, or keep the package for the updates."

// checkRewrites holds a route whose table the package also empties or updates,
// since a job alone would leave that table with stale rows.
func (r *route) checkRewrites() {
	flow, earlier := r.task, r.task.earlier()
	for _, t := range flow.beside() {
		name, later := t.nameIn(flow.pack), !slices.Contains(earlier, t) && slices.Contains(t.earlier(), flow)
		for _, s := range t.statements() {
			change, changes := r.to.changeTo(s.sql, s.database())
			_, where, empties := s.sql.Emptying()
			switch {
			case !changes:
			case change.Removes() && (!later || empties && where == nil):
				r.hold(flow.path, "It reloads %s, with the %s in %s. A job only adds the rows that a table lacks, so rows that change or go in the source would stay. "+
					"If that is right, drop the %[2]s, set a key and uncomment the job; to keep changes too, add mode: versions.", r.to.name, change.Verb, name)
			case !change.Removes() && slices.ContainsFunc(r.targets, func(other *target) bool { return !r.to.is(other.database, other.name) && s.sql.Mentions(other.name) }):
				r.hold(flow.path, "It is an upsert: %s updates %s from another table that this flow fills. "+useVersions, name, r.to.name)
			default:
				r.note(flow.path, "%s changes %s with %s. The job inserts any row whose key is gone from there.", name, r.to.name, change.Verb)
			}
		}
	}
	for i := range flow.Flow.Components {
		c := &flow.Flow.Components[i]
		if c.Class() != dtsx.Command {
			continue
		}
		sql := tsql.Scan(newScope(flow).setting(c, "SqlCommand"))
		if change, changes := r.to.changeTo(sql, flow.databaseOf(c)); changes {
			r.hold(flow.path, "It is an upsert: %s runs %s on %s. "+useVersions, c.Name, change.Verb, r.to.name)
		} else if len(sql.Changes()) == 0 && r.matchesReach(c) {
			r.hold(flow.path, "It may be an upsert: %s runs SQL, such as a procedure, for rows that %s has already. "+useVersions, c.Name, r.to.name)
		}
	}
}

// matchesReach reports whether a component is behind the match output of a Lookup
// on one of the flow's tables.
func (r *route) matchesReach(c *dtsx.Component) bool {
	return slices.ContainsFunc(r.lookups, func(l *lookup) bool { return l.fills != nil && slices.Contains(r.task.behind(l.match.output), c) })
}
