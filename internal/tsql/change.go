package tsql

import (
	"slices"
	"strings"
)

// Change is a statement that removes or alters a table's rows.
type Change struct {
	// Verb is TRUNCATE, DROP, DELETE, UPDATE or MERGE.
	Verb string
	// Tables has the table that it changes or, where an alias hides which that
	// is, all those that the SQL reads.
	Tables []Name
}

// Removes reports whether rows go, rather than change.
func (c Change) Removes() bool { return c.Verb != "UPDATE" && c.Verb != "MERGE" }

// Changes lists the changes in a batch, also those in the strings that it executes.
func (tokens Tokens) Changes() (changes []Change) {
	dynamic := tokens.Has("EXEC", "EXECUTE", "sp_executesql")
	for i, t := range tokens {
		if t.IsString() && dynamic {
			changes = append(changes, Scan(strings.ReplaceAll(strings.Trim(strings.TrimLeft(t.Text, "Nn"), "'"), "''", "'")).Changes()...)
		}
		if !t.Is("DELETE", "UPDATE", "MERGE") && (!t.Is("TRUNCATE", "DROP") || !tokens.at(i+1).Is("TABLE")) {
			continue
		}
		rest := tokens[i+1:]
		if rest.at(0).Is("TOP") {
			_, rest, _ = rest.Cut(")")
		}
		for rest.at(0).Is("TABLE", "FROM", "INTO", "IF", "EXISTS", "PERCENT") {
			rest = rest[1:]
		}
		for name, rest := rest.cutName(); name != nil; name, rest = rest[1:].cutName() {
			changes = append(changes, Change{strings.ToUpper(t.Text), tokens.behind(name)})
			if !t.Is("DROP") || !rest.at(0).Is(",") {
				break
			}
		}
	}
	return changes
}

// behind returns the tables that a name may stand for.
func (tokens Tokens) behind(name Name) []Name {
	var read []Name
	common := false
	for i, t := range tokens {
		table, _ := tokens[i+1:].cutTable()
		switch {
		case table.Name == nil || len(name) > 1:
		case t.Is("WITH", ",") && slices.Equal(table.Name, name) && tokens.at(i+2).Is("AS", "("):
			common = true
		case t.Is("FROM", "JOIN") && strings.EqualFold(table.Alias, name[0]):
			return []Name{table.Name}
		case t.Is("FROM", "JOIN"):
			read = append(read, table.Name)
		}
	}
	if common {
		return read
	}
	return []Name{name}
}

// Extreme is MIN or MAX of a whole column.
type Extreme struct {
	Greatest      bool
	Table, Column Name
	// As names it in the result.
	As string
}

// Extremes reads SELECT MIN(a), MAX(a) FROM t, and returns nil for other SQL.
func (tokens Tokens) Extremes() (all []Extreme) {
	list, from, _ := tokens.Cut("FROM")
	table, rest := from.cutTable()
	if !list.at(0).Is("SELECT") || table.Name == nil || len(rest) > 0 {
		return nil
	}
	for list, more := list[1:], true; more; {
		var entry Tokens
		if entry, list, more = list.Cut(","); len(entry) == 0 {
			return nil
		}
		value := entry.item().Value
		if value.at(0).Is("ISNULL", "COALESCE") {
			value, _, _ = value[1:].Bare().Cut(",")
		}
		if !value.at(0).Is("MIN", "MAX") || value[1:].Name() == nil {
			return nil
		}
		all = append(all, Extreme{value[0].Is("MAX"), table.Name, value[1:].Name(), entry.item().As})
	}
	return all
}
