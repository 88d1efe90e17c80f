package sync

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/cursor"
	"deltasync/internal/state"
	"deltasync/internal/table"
)

func decodeCursor(stored []byte) (c cursor.State, err error) {
	if len(stored) > 0 && json.Unmarshal(stored, &c) != nil {
		return c, state.ErrDamagedPosition
	}
	return c, nil
}

func cursorPosition(stored []byte) (state.Position, error) {
	c, err := decodeCursor(stored)
	return state.Position{Data: stored, Text: c.String()}, err
}

// aimCursor asks the source how far the cursor will get and, unless the pass
// sweeps, narrows the source to the rows that the last one left.
func (p *pass) aimCursor(ctx context.Context, sweeps bool) error {
	old, err := decodeCursor(p.changes.Data)
	if err != nil {
		return err
	}
	var seen cursor.Sighting
	if err := p.retry(ctx, func() (err error) {
		seen, err = p.sight(ctx, old)
		return blame("source", err)
	}); err != nil {
		return err
	}
	next, turn := old.Advance(seen)
	switch turn {
	case cursor.Unfit:
		return &JobError{p.job.Name, []string{"changes.cursor: " + p.cursor.Name + " holds " + seen.High.String() +
			", which is neither a whole number nor an ISO 8601 time; choose another column"}}
	case cursor.Backwards:
		p.log.InfoContext(ctx, "sweeping", "why", "the cursor's highest value fell, or the source's clock went back", "from", old.String(), "to", next.String())
		sweeps, p.changes.SweptAt = true, time.Time{}
	case cursor.Future:
		p.log.WarnContext(ctx, "the cursor's highest value lies in the future, so the cursor goes by the clock", "column", p.cursor.Name)
	}
	if old.HeldBack() && next.HeldBack() {
		p.log.InfoContext(ctx, "a transaction that is open in the source holds the cursor back, so rows are read again until it ends")
	}
	if p.target, err = json.Marshal(next); sweeps || err != nil {
		return err
	}
	p.kind = state.Cursor
	if !old.From.IsNull() {
		span := connector.Span{Column: *p.cursor, Low: old.From.Value}
		if p.source = p.source.Within(span); p.guest.sharing() {
			p.guest.source, p.guest.within = p.guest.source.Within(span), hex.EncodeToString(table.AppendRow(nil, table.Row{span.Low}))
		}
	}
	return p.stage(ctx, "count new keys", &p.tally.source, p.sizeUp)
}

// sight gives a job's destinations the same answer, so that their cursors stay together.
func (p *pass) sight(ctx context.Context, old cursor.State) (cursor.Sighting, error) {
	look := func(source connector.Source) (seen cursor.Sighting, err error) {
		seen = cursor.Sighting{Type: p.cursor.Type, Overlap: p.job.Changes.overlap(), At: time.Now()}
		seen.High, seen.Exact, err = source.Highest(ctx, *p.cursor)
		if server, ok := source.(connector.ActivitySource); ok && err == nil && !seen.Exact {
			seen.At, seen.Open, err = p.openTransactions(ctx, server, slices.Collect(maps.Keys(old.Open)))
		}
		if seen.ZoneKnown = p.job.TimeZone != ""; seen.ZoneKnown {
			zone, _ := time.LoadLocation(p.job.TimeZone) // checkTimeZones reports a bad one
			seen.At = seen.At.In(zone)
		}
		return seen, err
	}
	if g := p.guest; g.sharing() {
		return askOnce(g, g.sightings, p.cursor.Name, func() (cursor.Sighting, error) { return look(g.source) })
	}
	return look(p.source)
}

// openTransactions returns the source's clock, and the transactions that may still
// commit a row below the cursor. One that ends before the run reads is none of them,
// so a busy server's short transactions are given a moment to end.
func (p *pass) openTransactions(ctx context.Context, source connector.ActivitySource, earlier []string) (now time.Time, open []string, err error) {
	activity, err := source.Activity(ctx, earlier)
	now = activity.Now
	for _, tx := range activity.Open {
		// A number is taken by a write, but a time may be that of the transaction's start.
		if kind := p.cursor.Type.Kind; tx.Wrote || kind != table.Int && kind != table.Decimal {
			open = append(open, tx.ID)
		}
	}
	isNew := func(id string) bool { return !slices.Contains(earlier, id) }
	for pause := 10 * time.Millisecond; pause < time.Second/2 && err == nil && slices.ContainsFunc(open, isNew); pause *= 3 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return now, nil, ctx.Err()
		}
		activity, err = source.Activity(ctx, open)
		open = slices.DeleteFunc(open, func(id string) bool {
			return !slices.ContainsFunc(activity.Open, func(tx connector.Transaction) bool { return tx.ID == id })
		})
	}
	return now, open, err
}

// sizeUp counts the rows past the cursor, as far as that changes how they are read.
func (p *pass) sizeUp(ctx context.Context) error {
	// A probe by an index costs about as much as loading this many keys.
	const keysPerProbe, alwaysFew = 50, 20_000
	few, rows := max(alwaysFew, p.destination.Shape().Rows/keysPerProbe), int64(0)
	err := p.retry(ctx, func() error {
		rows = 0
		return p.read(ctx, connector.Selection{Columns: p.pairs.sourceKey(), KeysOnly: true}, func(table.Row) error {
			if rows++; rows > few {
				return errEnough
			}
			return nil
		})
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	p.few, p.oneRange = true, rows <= p.rangeRows()
	return err
}
