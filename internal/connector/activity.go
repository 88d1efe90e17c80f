package connector

import (
	"context"
	"time"
)

// ActivitySource is a Source on a server, which has a clock of its own and may
// commit transactions in another order than they began.
type ActivitySource interface {
	Source
	// Activity needs no right, and lists no transaction where the login may see
	// none. earlier holds IDs from other calls; those still open are listed again.
	Activity(ctx context.Context, earlier []string) (Activity, error)
}

// Activity is what a source has yet to show.
type Activity struct {
	// Now is the server's clock, in the zone in which it gives times that have none.
	// On a standby it is the time up to which commits have been replayed.
	Now  time.Time
	Open []Transaction
}

// Transaction is another session's open transaction in the source's database.
type Transaction struct {
	// ID stays the same until the transaction ends.
	ID string
	// Wrote says that it has written a row or taken a number from a sequence.
	Wrote bool
}
