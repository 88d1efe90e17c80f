package state

import (
	"context"

	"deltasync/internal/connector"
)

// Confirm ends a write that has no checkpoint. It fails unless this runner still owns
// the table, and keeps it so until tx ends.
func (s *Store) Confirm(ctx context.Context, tx connector.Tx) error {
	return explain(s.fence(ctx, tx, false))
}
