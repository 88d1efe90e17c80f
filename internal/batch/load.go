package batch

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"deltasync/internal/connector"
	"deltasync/internal/job"
	"deltasync/internal/mapping"
	"deltasync/internal/table"
)

// Load is some rows of a batch as the destination takes them: in the order
// picked, with the made columns at the end.
type Load struct {
	rows  table.Rows
	picks []int
	made  []mapping.MadeColumn
	// ids holds each row's UUID, for the made columns that need one.
	ids [][]uuid.UUID
	// given has what gives each row's value, for the made columns where rows differ.
	given []func(c *mapping.MadeColumn, position int) (table.Value, error)
	// states, if set, are those of rows.
	states []RowState
	// shown is the state whose version columns row has, if any.
	shown   *RowState
	row     table.Row
	scratch table.Scratch
}

func (l *Load) Len() int { return len(l.picks) }

func (l *Load) At(n int) (table.Row, error) {
	row, err := l.rows.At(l.picks[n])
	if err != nil || len(l.made) == 0 {
		return row, err
	}
	copy(l.row, row)
	l.scratch.Reset()
	var state *RowState
	if l.states != nil {
		state = &l.states[l.picks[n]]
	}
	alike := l.shown != nil && l.shown.Number == state.Number && l.shown.Deleted == state.Deleted
	l.shown = nil
	for i, ids := range l.ids {
		switch made := &l.made[i]; {
		case l.given[i] != nil:
			l.row[len(row)+i], err = l.given[i](made, l.picks[n])
		case ids != nil:
			l.row[len(row)+i], err = made.At(time.Time{}, ids[n][:], &l.scratch)
		case alike && made.Generate != job.GenerateHash && l.row[len(row)+i].Bytes == nil:
			// The last row's value holds, unless it lay in the scratch space.
		case state != nil && made.Generate.Versioning():
			l.row[len(row)+i], err = made.VersionValue(&state.Version, &l.scratch)
		}
		if err != nil {
			return nil, &connector.Error{Class: connector.Refused, Column: l.made[i].To.Name, Err: err}
		}
	}
	l.shown = state
	return l.row, nil
}

// NewLoad generates the values of the made columns. states may be nil.
func NewLoad(p *mapping.Pairing, rows table.Rows, states []RowState, picks []int, runID uuid.UUID) (*Load, error) {
	l := &Load{states: states, rows: rows, picks: picks, made: p.Made, ids: make([][]uuid.UUID, len(p.Made)), row: make(table.Row, len(p.To)+len(p.Made))}
	l.given = make([]func(*mapping.MadeColumn, int) (table.Value, error), len(p.Made))
	now := time.Now()
	for i, made := range p.Made {
		var err error
		if l.row[len(p.To)+i], err = made.At(now, runID[:], new(table.Scratch)); err != nil {
			return nil, fmt.Errorf("column %s: %w", made.To.Name, err)
		}
		if made.Generate != job.GenerateUUID {
			continue
		}
		l.ids[i] = make([]uuid.UUID, len(picks))
		for n := range picks {
			if l.ids[i][n], err = mapping.NextUUID(&made.To); err != nil {
				return nil, err
			}
		}
	}
	return l, nil
}

// Pick returns some of rows as they are.
func Pick(rows table.Rows, picks []int) *Load { return &Load{rows: rows, picks: picks} }

// Load returns some rows with all their generated values.
func (b *Batch) Load(picks []int, runID uuid.UUID, asOf time.Time) (*Load, error) {
	l, err := NewLoad(b.Converter.Pairs, b.Rows, b.States, picks, runID)
	if err == nil {
		l.Give(job.GenerateChangedAt, func(c *mapping.MadeColumn, position int) (table.Value, error) {
			return c.TimeOf(b.ChangedAt(position, asOf), &l.scratch)
		})
	}
	return l, err
}

// Give says what the columns of a generator hold for the row at each position.
func (l *Load) Give(g job.Generator, value func(c *mapping.MadeColumn, position int) (table.Value, error)) {
	for i := range l.made {
		if l.made[i].Generate == g {
			l.given[i] = value
		}
	}
}
