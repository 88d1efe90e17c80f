package batch

import (
	"bytes"
	"cmp"
	"slices"

	"deltasync/internal/job"
	"deltasync/internal/mapping"
	"deltasync/internal/resolve"
	"deltasync/internal/table"
)

// Sort puts positions of rows in the order of the destination's clustered key. An
// upsert's deletes come first, so that no row is tried while one of them is in its way.
func (b *Batch) Sort(positions []int) {
	if b.sortKeys.Len() > 0 {
		slices.SortFunc(positions, func(i, j int) int { return cmp.Or(bytes.Compare(b.sortKeys.At(i), b.sortKeys.At(j)), i-j) })
	}
	if pairs := b.Converter.Pairs; pairs.Edits && pairs.Period == nil {
		rank := func(position int) int64 { return table.BoolValue(b.Stamps[position].Write != Delete).Int }
		slices.SortStableFunc(positions, func(i, j int) int { return cmp.Compare(rank(i), rank(j)) })
	}
}

// orderColumn is a column of the clustered key, by its position in a row.
type orderColumn struct {
	position   int
	descending bool
}

// writeOrder returns the start of the clustered key, as far as rows differ in
// it. A column that is generated, or left to the database, ascends by itself.
func writeOrder(j *resolve.Job) (order []orderColumn) {
	for _, index := range j.Destination.Shape().Indexes {
		if !index.Clustered {
			continue
		}
		for n, name := range index.Columns {
			if position := slices.Index(table.Names(j.Pairs.To), name); position >= 0 {
				order = append(order, orderColumn{position, n < len(index.Descending) && index.Descending[n]})
			} else if !slices.ContainsFunc(j.Pairs.Made, func(c mapping.MadeColumn) bool { return c.To.Name == name && c.Generate != job.GenerateUUID }) {
				break
			}
		}
		break
	}
	return order
}
