package connector

import (
	"errors"
	"fmt"
)

// ErrChanged matches the error of a read or an insert whose table is no longer as
// it was described: it was replaced, or a column in use was dropped or altered.
var ErrChanged = errors.New("changed during the run")

// Changed returns the ErrChanged for a table, a column or a file.
func Changed(what string) error {
	return &Error{Class: Fatal, Err: fmt.Errorf("%s was replaced, dropped or %w; run the job again", what, ErrChanged)}
}
