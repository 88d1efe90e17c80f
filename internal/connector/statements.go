package connector

import "deltasync/internal/table"

// Statements go to the server together, and run in order. They share their Args, which
// are marked as for Tx.Exec.
type Statements struct {
	// Fence is taken before the first of them, and also when there are none.
	Fence Fence
	SQL   []string
	Args  []table.Value
	// Commit ends the transaction after the last, as Tx.Commit does. It never goes
	// with a Fence, whose outcome must be known first.
	Commit bool
}

// Fence says whether a transaction takes the table's fence, and how. That is a lock apart
// from Destination.Lock. The transaction waits its turn for it, and holds it to its end.
type Fence int

// The ways to take the fence.
const (
	NoFence Fence = iota
	SharedFence
	ExclusiveFence
)

// Result is what one statement gave: a query its Rows, as from Tx.Query, and a write
// how many rows it Changed.
type Result struct {
	Rows    table.List
	Changed int64
}
