package stored

import (
	"bytes"
	"slices"

	"deltasync/internal/mapping"
	"deltasync/internal/table"
)

// History sums up all the rows that a type 2 dimension has for a key.
type History struct {
	// Versions is the count of the rows, or their highest number if that is more.
	Versions int64
	rows     int64
	// Until is the latest bound of any of them, before which no version may start.
	Until table.Value
	// Open has the Marks of the open rows, each once.
	Open table.List
}

func (h *History) add(row mapping.StoredPeriod, period *mapping.Period) {
	h.rows++
	h.Versions = max(h.Versions, h.rows, row.Number)
	if mapping.Before(h.Until, row.From) {
		h.Until = row.From.Clone()
	}
	if !row.Open {
		if mapping.Before(h.Until, row.To) && !row.Endless {
			h.Until = row.To.Clone()
		}
		return
	}
	marks := row.Marks(period)
	if !slices.ContainsFunc(h.Open, func(other table.Row) bool {
		return bytes.Equal(table.AppendRow(nil, other), table.AppendRow(nil, marks))
	}) {
		h.Open = append(h.Open, marks)
	}
}
