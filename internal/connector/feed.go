package connector

import (
	"bytes"
	"context"
	"errors"
	"time"

	"deltasync/internal/table"
)

// FeedSource is a Source whose database can have change feeds.
type FeedSource interface {
	// Feed checks that a feed of the source's table can be read. Its Invalid error
	// gives each statement that a DBA must run, or names the column or the kind of
	// feed that cannot be had.
	Feed(ctx context.Context, request FeedRequest) (Feed, error)
}

// The kinds of feed, as a job file spells them.
const (
	Logical        = "logical"
	CDC            = "cdc"
	ChangeTracking = "change_tracking"
)

// FeedRequest says what a job needs from a feed.
type FeedRequest struct {
	Kind string
	// Name is the same for every run of a job, and no other job has it. It is up
	// to 63 lower-case letters, digits and underscores.
	Name string
	// Columns are the values of a Change: columns of the table, which may repeat.
	// For ChangeTracking they are just the key.
	Columns []table.Column
	Purpose Purpose
	// Times asks for Change.Committed, where that costs more.
	Times bool
	// Waiting, if set, is called every few seconds while Start or Review waits for
	// a transaction. An error ends the wait, and is returned.
	Waiting func(holder string) error
}

// Purpose is what a feed is asked for.
type Purpose uint8

// The purposes.
const (
	// Check changes nothing on the source.
	Check Purpose = iota
	// Follow lets the source repair what an earlier Start has made.
	Follow
	// Inspect checks nothing, and gives a Feed that is good only for Name and Held.
	Inspect
)

// Position is a place in a feed. Later places compare higher, byte by byte.
// Positions are stored, so a feed may never change how it writes them.
type Position [24]byte

// Before reports whether p is an earlier place than other.
func (p Position) Before(other Position) bool { return bytes.Compare(p[:], other[:]) < 0 }

// Feed is the committed changes of one table, in the order of their commits.
type Feed interface {
	// Start makes what the feed needs on the source, anew if that is lost, and
	// returns a position. Every change up to it is visible to Source.Read, and
	// every later one will come from Open.
	Start(ctx context.Context) (Position, error)
	// End returns a position at or after every change that a Read could have seen
	// by now. A Stream reaches it without any further write by a user.
	End(ctx context.Context) (Position, error)
	// Open gives the changes after a position, and none at or before it.
	Open(ctx context.Context, after Position) (Stream, error)
	// Review looks for changes of the table that the feed does not carry. It takes
	// the feed's position and the Basis of the last Review, which may be empty. It is
	// not called during a call of a Stream.
	Review(ctx context.Context, at Position, basis string) (Review, error)
	// Show writes a position as the database's own tools do.
	Show(Position) string
	// Held returns the bytes of log that the source keeps for this feed's sake, and
	// the statements that free them for good. Both are empty if it keeps none.
	Held(ctx context.Context) (bytes int64, retire string, err error)
	// Name is what the source calls the feed, if it keeps anything under a name.
	Name() string
}

// Review is what a Feed knows about changes that it does not carry.
type Review struct {
	// Bypassed says why there may be some. A sweep that starts now finds them.
	Bypassed string
	// Basis is to be stored for the next Review, together with any sweep that is owed.
	Basis string
}

// Stream is an open Feed. Between calls it holds up no writer, and stays alive
// however long that takes. Only Confirm may be called during another call.
type Stream interface {
	// Next returns the next change, which is valid until the next call. It gives a
	// Mark after each whole transaction, or batch of them, and whenever it has
	// waited about 50 ms for a change.
	Next(ctx context.Context) (*Change, error)
	// Confirm says that the destination has committed a position, so the source
	// may discard what Open would not give after it. It does not wait.
	Confirm(Position)
	// Settle waits until all changes that Next has given are visible to Source.Read.
	Settle(ctx context.Context) error
	// Close passes on the last confirmed position, if it can, and never waits long.
	Close()
}

// ChangeKind is what happened to a row.
type ChangeKind uint8

// The kinds of change.
const (
	// Mark says only that all changes up to its position have been given.
	Mark ChangeKind = iota
	// Insert has New, Delete has Old, and Update has both.
	Insert
	Update
	Delete
	// Truncate removed every row.
	Truncate
	// Touch says that the row whose key is in New may have changed in any way.
	Touch
)

// Change is one entry of a feed.
type Change struct {
	Kind ChangeKind
	// Position never falls. Opening the feed after it gives the changes that follow
	// this one, even inside a transaction, and repeats none but a Touch.
	Position Position
	// Old and New are whole rows, with each value as Source.Read would give it.
	Old, New table.Row
	// Committed is when the change's transaction did, and zero if that is not known.
	Committed time.Time
}

// ErrGap says that a feed cannot give all the changes after a position, as when
// the source has discarded them. Open or Next wraps it with the reason.
var ErrGap = errors.New("the feed has a gap")

// ErrBypassed says that rows may have changed outside a feed, so a sweep is owed.
// The feed's position stays good. Open or Next wraps it with the reason.
var ErrBypassed = errors.New("rows may have changed outside the feed")

// ErrReshaped says that the table's columns are no longer those that its Source
// described. Next returns it before the first change that shows this, and never
// for a Source that is up to date.
var ErrReshaped = errors.New("the source's columns changed")
