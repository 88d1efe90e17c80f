package postgres

import (
	"regexp"

	"deltasync/internal/connector"
)

// Driver opens PostgreSQL databases.
var Driver = connector.Driver{
	URLs:    regexp.MustCompile(`^postgres(ql)?://`),
	Example: "postgres://user:password@host:5432/name",
	Open:    Open,
}
