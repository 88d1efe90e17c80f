package resolve

import (
	"deltasync/internal/job"
	"deltasync/internal/mapping"
	"deltasync/internal/table"
)

// chooseChunk returns the column to cut ranges on: the one named, or the one
// whose index is best for it. With nil the source is streamed.
func chooseChunk(shape *table.Shape, name string, unquote func(string) string, m *job.Mistakes) *table.Column {
	if name != "" {
		column, found := mapping.ColumnSet{Side: "source", Columns: shape.Columns, Unquote: unquote}.Find("chunk.column", name, m)
		if found && !column.Orderable() {
			m.Add("chunk.column: the source cannot order %s (%s); choose another column", column.Name, column.Type.Native)
		}
		return &column
	}
	var best *table.Column
	bestScore := -1
	for _, index := range shape.Indexes {
		if !index.Seekable {
			continue
		}
		column, found := shape.Column(index.Columns[0])
		if score := chunkScore(index); found && column.Orderable() && score > bestScore {
			best, bestScore = &column, score
		}
	}
	return best
}

// chunkScore favours an index that holds the rows, since a range of any other
// looks up each row, and a column that is unique and so seldom changes.
func chunkScore(index table.Index) (score int) {
	for _, quality := range []bool{index.Unique && index.Clustered, index.Unique && len(index.Columns) == 1, index.Clustered, index.Primary, index.Unique} {
		score *= 2
		if quality {
			score++
		}
	}
	return score
}
