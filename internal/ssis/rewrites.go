package ssis

import (
	"regexp"
	"slices"
	"strings"

	"deltasync/internal/ssis/draft"
	"deltasync/internal/ssis/dtsx"
	"deltasync/internal/tsql"
)

// The modes of a job, besides the default.
const upsert, versions draft.Text = "upsert", "versions"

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

const useUpsert = "To update the rows that differ, set mode: upsert and list the columns in destination.update."

// checkRewrites makes an upsert with deletes of a route whose table the package
// empties. It holds one whose table is changed in a way that no job stands for.
func (r *route) checkRewrites(routes []*route) {
	flow, earlier := r.task, r.task.earlier()
	for _, t := range flow.beside() {
		name, later := t.nameIn(flow.pack), !slices.Contains(earlier, t) && slices.Contains(t.earlier(), flow)
		for _, s := range t.statements() {
			change, changes := r.to.changeTo(s.sql, s.database())
			_, where, empties := s.sql.Emptying()
			switch {
			case !changes, slices.ContainsFunc(r.statements, s.is):
			case change.Removes() && (!later || empties && where == nil):
				if obstacle := r.reload(s, routes); obstacle != "" {
					r.hold(flow.path, "It reloads %s, with the %s in %s, and %s. If the table should hold just the source's rows, set mode: upsert and deletes: delete, "+
						"with keep_where for any others.", r.to.name, change.Verb, name, obstacle)
				} else if later {
					r.note(flow.path, "%s emptied %s afterwards. The job leaves the rows there until its next run.", name, r.to.name)
				}
			case !change.Removes() && slices.ContainsFunc(r.targets, func(other *target) bool { return !r.to.is(other.database, other.name) && s.sql.Mentions(other.name) }):
				r.hold(flow.path, "It is an upsert: %s updates %s from another table that this flow fills. "+useUpsert, name, r.to.name)
			default:
				r.note(flow.path, "%s changes %s with %s. The job inserts any row whose key is gone from there.", name, r.to.name, change.Verb)
			}
		}
	}
	for i := range flow.Flow.Components {
		c := &flow.Flow.Components[i]
		if c.Class() != dtsx.Command || slices.ContainsFunc(routes, func(other *route) bool { return slices.Contains(other.covers, c) }) {
			continue
		}
		sql := tsql.Scan(newScope(flow).setting(c, "SqlCommand"))
		if change, changes := r.to.changeTo(sql, flow.databaseOf(c)); changes {
			r.hold(flow.path, "It is an upsert: %s runs %s on %s. "+useUpsert, c.Name, change.Verb, r.to.name)
		} else if len(sql.Changes()) == 0 && r.matchesReach(c) {
			r.hold(flow.path, "It may be an upsert: %s runs SQL, such as a procedure, for rows that %s has already. "+useUpsert, c.Name, r.to.name)
		}
	}
}

// matchesReach reports whether a component is behind the match output of a Lookup
// on one of the flow's tables.
func (r *route) matchesReach(c *dtsx.Component) bool {
	return slices.ContainsFunc(r.lookups, func(l *lookup) bool { return l.fills != nil && slices.Contains(r.task.behind(l.match.output), c) })
}

// sparesMembers matches the test by which a DELETE keeps a dimension's own rows, such as -1.
var sparesMembers = regexp.MustCompile(`^(>=?0|>=1|(>|<>|!=)-1|(<>|!=)0)$`)

// reload has the job leave the rows that emptying the table and filling it again
// did, or returns what prevents that.
func (r *route) reload(s statement, routes []*route) (obstacle string) {
	table, where, empties := s.sql.Emptying()
	switch {
	case !empties || where != nil && (where[:1].Name() == nil || r.fillOf(where[:1].Name().Part(0)) != nil ||
		!sparesMembers.MatchString(strings.ReplaceAll(where[1:].String(), " ", ""))):
		return "that does not simply empty the table"
	case !r.to.is(s.database(), table):
		return "that task's connection may or may not lead to the same database"
	case !s.always():
		return "that does not run exactly once in every run"
	case r.readsTarget():
		return "its source reads that table, which was empty then"
	case r.mode != "" && r.deletes != "delete", r.dimension != nil, r.hasOtherWriter(routes):
		return "something else in the package writes to the table too"
	}
	r.mode, r.deletes, r.statements = upsert, "delete", append(r.statements, s)
	if where != nil {
		r.written.KeepWhere = draft.Text("NOT (" + where.String() + ")")
	}
	for _, other := range r.task.beside() {
		for _, reseed := range other.statements() {
			if r.to.mayBe(reseed.database(), reseed.sql.Reseeded()) {
				r.statements = append(r.statements, reseed)
			}
		}
	}
	r.note(r.task.path, "It reloaded %s. The job leaves the same rows and writes only the changes, so a row keeps its identity value, its constants and its unmapped columns. "+
		"It stops if more rows have gone than max_deletes allows.", r.to.name)
	if slices.ContainsFunc(r.lookups, func(l *lookup) bool { return l.outcome == matched && l.used }) {
		r.note(r.task.path, "A row that a Lookup no longer finds was left out of %s. The job keeps the row as it was stored.", r.to.name)
	}
	return ""
}

// readsTarget reports whether the source's query may name the route's table.
func (r *route) readsTarget() bool {
	return r.from != nil && r.rows.Mentions(r.to.name) && (r.to.mayBe(*r.from, r.to.name) || slices.ContainsFunc(r.rows, func(t tsql.Token) bool {
		name, _ := t.Name()
		return strings.EqualFold(name, r.to.database.catalog)
	}))
}

// hasOtherWriter reports whether another route, data flow or task adds or changes rows of the route's table.
func (r *route) hasOtherWriter(routes []*route) bool {
	if slices.ContainsFunc(routes, func(other *route) bool { return other != r && r.to.is(other.to.database, other.to.name) }) ||
		slices.ContainsFunc(r.task.targets(), func(to *target) bool { return to.Component != r.to.Component && r.to.is(to.database, to.name) }) {
		return true
	}
	writes := func(sql tsql.Tokens, on database) bool {
		change, changes := r.to.changeTo(sql, on)
		return changes && !change.Removes() || slices.ContainsFunc(sql.Inserted(), func(name tsql.Name) bool { return r.to.mayBe(on, name) })
	}
	for _, t := range r.task.beside() {
		if slices.ContainsFunc(t.statements(), func(s statement) bool { return writes(s.sql, s.database()) }) {
			return true
		}
		if t.Flow == nil {
			continue
		}
		for i := range t.Flow.Components {
			if c := &t.Flow.Components[i]; c.Class() == dtsx.Command && writes(tsql.Scan(c.Properties.Get("SqlCommand")), t.databaseOf(c)) {
				return true
			}
		}
		if slices.ContainsFunc(t.targets(), func(to *target) bool { return r.to.mayBe(to.database, to.name) }) {
			return true
		}
	}
	return false
}
