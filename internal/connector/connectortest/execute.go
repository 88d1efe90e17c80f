package connectortest

import (
	"errors"

	"deltasync/internal/connector"
)

func (s *suite) executes() {
	s.exec("CREATE TABLE executed (id integer PRIMARY KEY)")
	s.must(s.database.Execute(s.Context(), "INSERT INTO executed VALUES (1); SELECT id FROM executed; INSERT INTO executed VALUES (2) -- both"))
	if s.database.Execute(s.Context(), "SELECT id FROM executed; INSERT INTO executed VALUES (1)") == nil {
		s.Error("a failure that follows rows went unnoticed")
	}
	if err := s.database.Execute(s.Context(), "BEGIN TRANSACTION; INSERT INTO executed VALUES (3)"); !errors.Is(err, connector.ErrOpenTransaction) {
		s.Errorf("an open transaction gave %v", err)
	}
	s.sameRows("rows", s.readAll(s.table("executed"), "id"), "1", "2")
}
