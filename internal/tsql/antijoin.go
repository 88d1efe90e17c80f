package tsql

import (
	"slices"
	"strings"
)

// Pair is a column of the table that a query checks, and what it must equal.
type Pair struct {
	Column string
	Value  Tokens
}

// Check is how a query finds the rows that a table lacks.
type Check struct {
	Pairs []Pair
	// Null is the column that IS NULL tests after a LEFT JOIN.
	Null string
}

// Target is a table that a query may check for the rows that it already has.
type Target struct {
	// Is recognises the table's name.
	Is      func(Name) bool
	Columns []string
}

// WithoutCheck takes LEFT JOIN target … IS NULL, or NOT EXISTS, out of a query.
func (s Select) WithoutCheck(target Target) (Select, Check, bool) {
	if rest, check, ok := s.withoutJoin(target); ok {
		return rest, check, true
	}
	for i, condition := range s.Where {
		if !condition.at(0).Is("NOT") || !condition.at(1).Is("EXISTS") {
			continue
		}
		inner, ok := condition[2:].Bare().Select()
		if !ok || len(inner.Joins) > 0 || !target.Is(inner.From.Name) {
			continue
		}
		if pairs, ok := (checked{inner.From, target.Columns}).pairs(inner.Where); ok {
			s.Where = slices.Delete(slices.Clone(s.Where), i, i+1)
			return s, Check{Pairs: pairs}, true
		}
	}
	return s, Check{}, false
}

func (s Select) withoutJoin(target Target) (Select, Check, bool) {
	for start, t := range s.Joins {
		if !t.Is("LEFT") || t.Depth != s.Joins[0].Depth || !s.Joins.at(start+1).Is("JOIN", "OUTER") {
			continue
		}
		_, rest, _ := s.Joins[start:].Cut("JOIN")
		table, rest := rest.cutTable()
		if !target.Is(table.Name) || !rest.at(0).Is("ON") {
			continue
		}
		on, later := rest[1:], Tokens(nil)
		if end := on.Index("JOIN", "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "OUTER", ","); end >= 0 {
			on, later = on[:end], on[end:]
		}
		c := checked{table, target.Columns}
		pairs, ok := c.pairs(on.Conjuncts())
		test := slices.IndexFunc(s.Where, func(condition Tokens) bool {
			column, after, _ := condition.Cut("IS")
			return len(after) == 1 && after[0].Is("NULL") && c.has(column.Name())
		})
		if !ok || test < 0 || later.Index("RIGHT", "FULL") >= 0 {
			continue
		}
		without := s
		without.Joins, without.Where = slices.Concat(s.Joins[:start], later), slices.Delete(slices.Clone(s.Where), test, test+1)
		// A bare star would lose the target's columns.
		needed := slices.ContainsFunc(s.Items, func(item Item) bool { return item.Value.at(0).Is("*") || c.usedIn(item.Value) })
		if !needed && !c.usedIn(without.Joins) && !slices.ContainsFunc(without.Where, c.usedIn) {
			null, _, _ := s.Where[test].Cut("IS")
			return without, Check{pairs, null.Name().Part(0)}, true
		}
	}
	return s, Check{}, false
}

// checked is the target as one query names it.
type checked struct {
	Table
	columns []string
}

func (c checked) has(column Name) bool {
	if len(column) == 1 {
		return slices.ContainsFunc(c.columns, func(name string) bool { return strings.EqualFold(name, column[0]) })
	}
	return len(column) > 1 && c.Owns(column)
}

func (c checked) usedIn(tokens Tokens) bool {
	for i := range tokens {
		if name, _ := tokens[i:].cutName(); !tokens.at(i-1).Is(".") && c.has(name) {
			return true
		}
	}
	return false
}

// pairs reads conditions that each compare a column of the target with something else.
func (c checked) pairs(conditions []Tokens) (pairs []Pair, ok bool) {
	for _, condition := range conditions {
		column, value, found := condition.Cut("=")
		if !c.has(column.Name()) {
			column, value = value, column
		}
		if !found || condition.Index("OR") >= 0 || !c.has(column.Name()) || c.usedIn(value) {
			return nil, false
		}
		pairs = append(pairs, Pair{column.Name().Part(0), value})
	}
	return pairs, len(pairs) > 0
}
