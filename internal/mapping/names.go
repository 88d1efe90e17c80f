package mapping

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"deltasync/internal/job"
	"deltasync/internal/suggest"
	"deltasync/internal/table"
)

// Mentions reports whether sql has the last part of a table's name as a word.
func Mentions(sql, tableName string) bool {
	bare := strings.Trim(tableName[strings.LastIndex(tableName, ".")+1:], "[]\"`")
	return regexp.MustCompile(`(?i)(^|[^\pL\d_])` + regexp.QuoteMeta(bare) + `($|[^\pL\d_])`).MatchString(sql)
}

// ColumnSet finds the columns of one side by the names that a job gives them.
type ColumnSet struct {
	Side    string
	Columns []table.Column
	Unquote func(string) string
	// headers says that names come from a file. A table's columns may differ by
	// spacing alone, so there a list must spell them out.
	headers bool
}

func (in *Input) SourceColumns() ColumnSet {
	return ColumnSet{"source", in.Source.Shape().Columns, in.SourceDB.Unquote, in.Settings.Source.File != ""}
}

func (in *Input) DestinationColumns() ColumnSet {
	return ColumnSet{"destination", in.Destination.Shape().Columns, in.DestinationDB.Unquote, in.Settings.Source.File != ""}
}

var unspaced = strings.NewReplacer(" ", "", "_", "", "-", "")

func spacedAlike(a, b string) bool {
	return strings.EqualFold(unspaced.Replace(a), unspaced.Replace(b))
}

// named returns the column with exactly this name or, failing that, those that
// have it in another case, or else spaced otherwise.
func (c ColumnSet) named(name string) []table.Column {
	if i := c.Index(name); i >= 0 {
		return []table.Column{c.Columns[i]}
	}
	var found, spaced []table.Column
	for _, column := range c.Columns {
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

// Index returns the position of the column with exactly this name, or -1.
func (c ColumnSet) Index(name string) int {
	for i := range c.Columns {
		if c.Columns[i].Name == name {
			return i
		}
	}
	return -1
}

// matching is named for a name that may be in quotes.
func (c ColumnSet) matching(name string) []table.Column {
	if found := c.named(name); len(found) > 0 {
		return found
	}
	return c.named(c.Unquote(name))
}

// Find returns the one column that a setting names, or adds a mistake.
func (c ColumnSet) Find(setting, name string, m *job.Mistakes) (table.Column, bool) {
	found := c.matching(name)
	switch {
	case len(found) == 1:
		return found[0], true
	case len(found) > 1:
		m.Add("%s: %s could be the %s's %s; write it in its exact case", setting, name, c.Side, strings.Join(table.Names(found), " or "))
	default:
		m.Add("%s: the %s has no column %s; %s", setting, c.Side, name, c.hint(name))
	}
	return table.Column{}, false
}

func (c ColumnSet) hint(name string) string {
	const mostShown = 12
	names := table.Names(c.Columns)
	if nearest := suggest.Nearest(c.Unquote(name), names); nearest != "" {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	if len(names) > mostShown {
		names = append(names[:mostShown], "…")
	}
	return "use one of " + strings.Join(names, ", ")
}

// Lists reports whether a setting's list of names has this one.
func (c ColumnSet) Lists(names []string, name string) bool {
	return slices.ContainsFunc(names, func(listed string) bool {
		return strings.EqualFold(listed, name) || strings.EqualFold(c.Unquote(listed), name) || c.headers && spacedAlike(listed, name)
	})
}
