package sqlite

import (
	"regexp"

	"deltasync/internal/connector"
)

// Driver opens SQLite databases.
var Driver = connector.Driver{
	URLs:    regexp.MustCompile(`(?i)^sqlite:`),
	Example: "sqlite:path/to/file.db",
	Open:    Open,
}
