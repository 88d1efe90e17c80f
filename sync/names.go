package sync

import (
	"fmt"
	"slices"
	"strings"

	"deltasync/internal/suggest"
	"deltasync/internal/table"
)

// columnSet finds the columns of one side by the names that a job gives them.
type columnSet struct {
	side    string
	columns []table.Column
	unquote func(string) string
	// headers says that names come from a file. A table's columns may differ by
	// spacing alone, so there a list must spell them out.
	headers bool
}

func (s *session) sourceColumns() columnSet {
	return columnSet{"source", s.source.Shape().Columns, s.sourceDB.Unquote, s.job.Source.File != ""}
}

func (s *session) destinationColumns() columnSet {
	return columnSet{"destination", s.destination.Shape().Columns, s.destinationDB.Unquote, s.job.Source.File != ""}
}

var unspaced = strings.NewReplacer(" ", "", "_", "", "-", "")

func spacedAlike(a, b string) bool {
	return strings.EqualFold(unspaced.Replace(a), unspaced.Replace(b))
}

// named returns the column with exactly this name or, failing that, those that
// have it in another case, or else spaced otherwise.
func (c columnSet) named(name string) []table.Column {
	if i := c.index(name); i >= 0 {
		return []table.Column{c.columns[i]}
	}
	var found, spaced []table.Column
	for _, column := range c.columns {
		if strings.EqualFold(column.Name, name) {
			found = append(found, column)
		} else if spacedAlike(column.Name, name) {
			spaced = append(spaced, column)
		}
	}
	if len(found) == 0 {
		return spaced
	}
	return found
}

// index returns the position of the column with exactly this name, or -1.
func (c columnSet) index(name string) int {
	for i := range c.columns {
		if c.columns[i].Name == name {
			return i
		}
	}
	return -1
}

// matching is named for a name that may be in quotes.
func (c columnSet) matching(name string) []table.Column {
	if found := c.named(name); len(found) > 0 {
		return found
	}
	return c.named(c.unquote(name))
}

// find returns the one column that a setting names, or adds a mistake.
func (c columnSet) find(setting, name string, m *mistakes) (table.Column, bool) {
	found := c.matching(name)
	switch {
	case len(found) == 1:
		return found[0], true
	case len(found) > 1:
		m.add("%s: %s could be the %s's %s; write it in its exact case", setting, name, c.side, strings.Join(namesOf(found), " or "))
	default:
		m.add("%s: the %s has no column %s; %s", setting, c.side, name, c.hint(name))
	}
	return table.Column{}, false
}

func (c columnSet) hint(name string) string {
	const mostShown = 12
	names := namesOf(c.columns)
	if nearest := suggest.Nearest(c.unquote(name), names); nearest != "" {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	if len(names) > mostShown {
		names = append(names[:mostShown], "…")
	}
	return "use one of " + strings.Join(names, ", ")
}

func namesOf(columns []table.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// lists reports whether a setting's list of names has this one.
func (c columnSet) lists(names []string, name string) bool {
	return slices.ContainsFunc(names, func(listed string) bool {
		return strings.EqualFold(listed, name) || strings.EqualFold(c.unquote(listed), name) || c.headers && spacedAlike(listed, name)
	})
}

// primaryKey returns the columns of the primary key, if there is one.
func primaryKey(shape *table.Shape) []string {
	for _, index := range shape.Indexes {
		if index.Primary {
			return index.Columns
		}
	}
	return nil
}
