package connectortest

import (
	"slices"

	"deltasync/internal/connector"
)

func (s *suite) listsForeignKeys() {
	s.exec("CREATE TABLE referred (id integer PRIMARY KEY)", "CREATE TABLE referring (id integer REFERENCES Referred (id))")
	keys, err := s.database.ForeignKeys(s.Context())
	s.must(err)
	if want := (connector.ForeignKey{Child: s.table("referring").Shape().Name, Parent: s.table("referred").Shape().Name}); !slices.Contains(keys, want) {
		s.Errorf("want %v in %v", want, keys)
	}
}
