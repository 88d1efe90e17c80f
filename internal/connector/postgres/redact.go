package postgres

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"deltasync/internal/redact"
)

// withoutValues returns an error with this text, unless the server's answer is of a
// kind that quotes values. Then only redact.Reveal shows the text.
func withoutValues(e *pgconn.PgError, text string) error {
	var safe string
	switch full := errors.New(text); {
	case e == nil || hasCode(e, transientCodes...) || hasCode(e, troubleCodes...):
		return full
	case e.Routine == "exec_stmt_raise" || hasCode(e, "P0"):
		safe = "a trigger or function raised an error"
	case hasCode(e, "22"):
		safe = redact.Message(e.Message)
	case hasCode(e, "23", "44"):
		// The message names the constraint, and the detail has the values.
		safe = oneLine(e.Message)
	default:
		return full
	}
	return redact.Error(fmt.Sprintf("%s (SQLSTATE %s)", safe, e.Code), errors.New(text))
}
