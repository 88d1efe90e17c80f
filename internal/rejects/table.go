package rejects

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"deltasync/internal/connector"
	"deltasync/internal/resolve"
	"deltasync/internal/state"
)

// Table is a job's rejects.table. Its rows commit with those of the destination.
type Table struct {
	catalog described
	job     *resolve.Job

	mu sync.RWMutex
	// refused holds the IDs of the rows that stand refused, and says whether an earlier
	// run did that. bySource leads to them from their keys in the source.
	refused  map[RowID]bool
	bySource map[RowID]RowID
}

// OpenTable creates the table if it is missing. It returns nil for a job that has none.
func OpenTable(ctx context.Context, j *resolve.Job) (*Table, error) {
	if j.Settings.Rejects.Table == "" {
		return nil, nil
	}
	d, err := describe(ctx, j)
	if err != nil {
		return nil, err
	}
	if !d.exists() {
		if err := d.create(ctx, j); err != nil {
			return nil, d.explain(err)
		}
		if d, err = describe(ctx, j); err != nil {
			return nil, err
		}
	}
	t := &Table{catalog: d, job: j, refused: map[RowID]bool{}, bySource: map[RowID]RowID{}}
	return t, d.explain(transact(ctx, j, false, func(tx connector.Tx) error {
		rows, err := d.rows.Refused(ctx, tx)
		for _, row := range rows {
			if t.refused[parseID(row.ID)] = true; row.SourceID != "" {
				t.bySource[parseID(row.SourceID)] = parseID(row.ID)
			}
		}
		return err
	}))
}

// keyID is part of the stored format.
func keyID(key []byte) RowID { return xxh3.Hash128(key).Bytes() }

func (id RowID) text() string {
	if id == (RowID{}) {
		return ""
	}
	return hex.EncodeToString(id[:])
}

func parseID(text string) (id RowID) {
	decoded, _ := hex.DecodeString(text) // a damaged ID matches no row
	copy(id[:], decoded)
	return id
}

// Change is what one transaction does to a Table.
type Change struct {
	table    *Table
	resolved map[RowID]string
	// refused holds the ID of each refused row's key in the source, or none.
	refused map[RowID]RowID
}

// NewChange starts one that does nothing.
func (t *Table) NewChange() *Change {
	return &Change{table: t, resolved: map[RowID]string{}, refused: map[RowID]RowID{}}
}

// AnyRefused reports whether a written row could resolve one that was refused.
func (t *Table) AnyRefused() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.refused) > 0
}

// Written notes a key that the transaction writes, with the status that gives its
// refused row. sourceKey may be empty.
func (c *Change) Written(key, sourceKey []byte, status string) {
	t := c.table
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, id := range [...]RowID{keyID(key), t.bySource[keyID(sourceKey)]} {
		if _, refused := t.refused[id]; refused {
			c.resolved[id] = status
		}
	}
}

// Retried notes that a source key which an earlier run refused has been read again.
// It must come before Written.
func (c *Change) Retried(sourceKey string) {
	t := c.table
	t.mu.RLock()
	defer t.mu.RUnlock()
	if id := t.bySource[keyID([]byte(sourceKey))]; t.refused[id] {
		c.resolved[id] = state.RowCleared
	}
}

// Refusal is a refused row and its keys, which may be empty. With no Key it is known
// by all its values, so that rows whose keys cannot tell them apart are all kept.
type Refusal struct {
	Line           Line
	Key, SourceKey []byte
}

// Write resolves the rows that were noted, and then stores so many refused ones.
func (c *Change) Write(ctx context.Context, tx connector.Tx, rows int, refusal func(i int) (Refusal, error)) error {
	if rows+len(c.resolved) == 0 {
		return nil
	}
	// Two ranges may refuse one key, so they take turns.
	if _, err := tx.ExecAll(ctx, connector.Statements{Fence: connector.ExclusiveFence}); err != nil {
		return connector.Blame("destination", err)
	}
	for _, status := range []string{state.RowLoaded, state.RowCleared} {
		var ids []string
		for id, given := range c.resolved {
			if given == status {
				ids = append(ids, id.text())
			}
		}
		if err := c.table.catalog.rows.Resolve(ctx, tx, ids, status); err != nil {
			return c.table.catalog.explain(err)
		}
	}
	const mostBytes = 4 << 20
	some, size := map[string]state.RejectedRow{}, 0
	for i := range rows {
		r, err := refusal(i)
		if err != nil {
			return err
		}
		row := c.note(r)
		if some[row.ID], size = row, size+len(row.Values); len(some) < state.RejectsAtOnce && size < mostBytes && i < rows-1 {
			continue
		}
		if err := c.table.catalog.rows.Refuse(ctx, tx, r.Line.Destination, r.Line.RunID, some); err != nil {
			return c.table.catalog.explain(err)
		}
		clear(some)
		size = 0
	}
	return nil
}

func (c *Change) note(r Refusal) state.RejectedRow {
	key, _ := json.Marshal(r.Line.Key) // its values have been marshalled already
	values, _ := json.Marshal(r.Line.Row)
	var id, source RowID
	if id = keyID(r.Key); r.Key == nil {
		id = keyID(values)
	}
	if len(r.SourceKey) > 0 {
		source = keyID(r.SourceKey)
	}
	c.refused[id] = source
	return state.RejectedRow{ID: id.text(), SourceID: source.text(), Key: string(key), Column: r.Line.Column, Reason: r.Line.Reason, Values: string(values)}
}

// Committed follows the transaction's commit. c may be nil.
func (c *Change) Committed() {
	if c == nil {
		return
	}
	t := c.table
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range c.resolved {
		delete(t.refused, id)
	}
	for id, source := range c.refused {
		if t.refused[id] = false; source != (RowID{}) {
			t.bySource[source] = id
		}
	}
}

// Swept clears the rows that a pass over the whole source, which a slice is not, has
// not refused. t may be nil.
func (t *Table) Swept(ctx context.Context, runID string) error {
	if t == nil || t.job.Settings.IsSlice() || !slices.Contains(slices.Collect(maps.Values(t.refused)), true) {
		return nil
	}
	return t.catalog.explain(transact(ctx, t.job, true, func(tx connector.Tx) error {
		if err := t.job.Store.Confirm(ctx, tx); err != nil {
			return err
		}
		return t.catalog.rows.ClearEarlier(ctx, tx, runID)
	}))
}
