package ssis

import (
	"cmp"
	"slices"

	"deltasync/internal/ssis/dtsx"
	"deltasync/internal/tsql"
)

// statement returns an Execute SQL task's SQL, as far as the package has it. It is
// never shown, so it may hold a secret.
func (t *task) statement() tsql.Tokens {
	text, expression := t.SQL.Statement, dtsx.Find(t.Expressions, "SqlStatementSource")
	if v := t.find(text); v != nil && t.SQL.Origin == "Variable" {
		text, expression = v.Value.Text, cmp.Or(expression, "@["+v.FullName()+"]")
	}
	if v, err := newScope(t).translator(t.path).Translate(expression); err == nil && v.Constant != nil {
		text = *v.Constant
	}
	return tsql.Scan(text)
}

// changeTo returns how the SQL, run on a connection, changes the target.
func (to *target) changeTo(sql tsql.Tokens, on database) (tsql.Change, bool) {
	if sql.Has("USE") {
		on.catalog = ""
	}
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
		if t.SQL == nil {
			continue
		}
		sql, name := t.statement(), t.nameIn(flow.pack)
		change, changes := r.to.changeTo(sql, t.pack.database(t.pack.connection(t.SQL.Connection), t.SQL.Connection))
		later := !slices.Contains(earlier, t) && slices.Contains(t.earlier(), flow)
		switch {
		case !changes:
		case change.Removes() && !later:
			r.hold(flow.path, "It reloads %s, after the %s in %s. A job only adds the rows that a table lacks, so rows that change or go in the source would stay. "+
				"If that is right, drop the %[2]s, set a key and uncomment the job; to keep changes too, add mode: versions.", r.to.name, change.Verb, name)
		case !change.Removes() && slices.ContainsFunc(r.targets, func(other *target) bool { return !r.to.is(other.database, other.name) && sql.Mentions(other.name) }):
			r.hold(flow.path, "It is an upsert: %s updates %s from another table that this flow fills. "+useVersions, name, r.to.name)
		default:
			r.note(flow.path, "%s changes %s with %s. The job inserts any row whose key is gone from there.", name, r.to.name, change.Verb)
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
	steps, _ := trace(r.task.Flow, c) // with no route, it gets no such rows
	return slices.ContainsFunc(r.lookups, func(l *lookup) bool { return l.fills != nil && slices.Contains(steps, l.match) })
}
