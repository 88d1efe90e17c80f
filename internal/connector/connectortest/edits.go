package connectortest

import (
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// edit makes an Edit from lines that hold the values of match and then of set.
func (s *suite) edit(destination connector.Destination, match, set []string, lines ...string) connector.Edit {
	e := connector.Edit{Match: s.columns(destination.Shape(), match...), Set: s.columns(destination.Shape(), set...)}
	e.Rows = s.rows(slices.Concat(e.Match, e.Set), lines...)
	return e
}

func (s *suite) editsChangeJustTheirRows() {
	s.exec("CREATE TABLE edited (shop integer NOT NULL, a integer NULL, b {text} NULL, note {text} NULL)")
	s.fill("edited", "1, 1, 'x', 'old'", "1, 1, NULL, 'old'", "1, NULL, NULL, 'old'", "1, 2, 'x', 'old'", "1, 3, NULL, 'old'", "2, 1, 'x', 'old'", "2, 2, 'x', 'old'")
	destination, key := s.destination("edited"), []string{"a", "b"}
	scope := []connector.Constant{{Column: s.columns(destination.Shape(), "shop")[0], Value: table.IntValue(1)}}
	update := s.edit(destination, key, []string{"b", "note"}, "1|x|y|new", "1|NULL|NULL|NULL", "NULL|NULL|z|both", "9|x|x|absent")
	remove := s.edit(destination, key, nil, "2|x", "3|NULL", "9|x")
	update.Scope, remove.Scope = scope, scope
	change := func() connector.Tx {
		tx := s.begin(destination, true)
		updated, err := tx.Update(s.Context(), update)
		s.must(err)
		deleted, err := tx.Delete(s.Context(), remove)
		s.must(err)
		equal(s, "updated and deleted", []int64{updated, deleted}, []int64{3, 2})
		return tx
	}
	change().Rollback()
	s.must(change().Commit(s.Context()))
	s.sameRows("rows", s.db.Strings(s, "SELECT shop, a, b, note FROM edited"), "1|1|y|new", "1|1|NULL|NULL", "1|NULL|z|both", "2|1|x|old", "2|2|x|old")
}

func (s *suite) editsCheckConstraints() {
	s.exec("CREATE TABLE owner (id integer NOT NULL PRIMARY KEY, code integer NOT NULL UNIQUE, qty integer NOT NULL CHECK (qty > 0))",
		"CREATE TABLE owned (id integer NULL REFERENCES owner (id) {deferred})")
	s.fill("owner", "1, 1, 1", "2, 2, 2")
	s.fill("owned", "1")
	destination, key := s.destination("owner"), []string{"id"}
	for row, class := range map[string]connector.Class{"1|2|1": connector.Duplicate, "1|1|0": connector.Refused, "1|1|NULL": connector.Refused} {
		tx := s.begin(destination, true)
		_, err := tx.Update(s.Context(), s.edit(destination, key, []string{"code", "qty"}, row))
		s.failsAs(row, err, class)
		tx.Rollback()
	}
	_, err := s.begin(destination, true).Delete(s.Context(), s.edit(destination, key, nil, "1"))
	s.failsAs("the delete of a parent", err, connector.Refused)
}
