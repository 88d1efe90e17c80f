package mode

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"deltasync/internal/batch"
	"deltasync/internal/connector"
)

// Writes is the statements of one transaction, in their order.
type Writes struct {
	Deletes []connector.Edit
	// Closes end versions, to make room for the inserts.
	Closes  []connector.Edit
	Inserts *batch.Load
	Updates []connector.Edit
}

// Origin is what generated columns take from the run.
type Origin struct {
	RunID uuid.UUID
	// AsOf is the time of a change that has none of its own.
	AsOf time.Time
}

// Writes returns the statements for some of the Picks. Each pick comes whole: a new
// version is never without the end of the one before.
func (d *Diff) Writes(b *batch.Batch, picks []int, origin Origin) (*Writes, error) {
	inserts, err := b.Load(Only(b, picks, batch.Insert), origin.RunID, origin.AsOf)
	w := &Writes{Inserts: inserts}
	if err != nil || d.addEdits == nil {
		return w, err
	}
	return w, d.addEdits(w, picks, origin)
}

// Only returns the picks that make one kind of write.
func Only(b *batch.Batch, picks []int, write batch.Write) []int {
	if write == batch.Insert && !b.Converter.Pairs.Edits {
		return picks
	}
	return slices.DeleteFunc(slices.Clone(picks), func(position int) bool { return b.StampAt(position).Write != write })
}
