package connector

import (
	"errors"
	"fmt"
)

// ErrBlocked matches the Transient error of DDL that gave up waiting for its table.
var ErrBlocked = errors.New("the change must wait until that transaction ends")

// Blocked returns the ErrBlocked for a table that this session or process holds.
func Blocked(table, holder string) error {
	return &Error{Class: Transient, Err: fmt.Errorf("%s is in use by %s; %w", table, holder, ErrBlocked)}
}
