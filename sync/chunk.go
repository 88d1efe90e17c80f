package sync

import (
	"cmp"
	"slices"

	"deltasync/internal/table"
)

// chooseChunk returns the column to cut ranges on: the one named, or the one
// whose index is best for it. With nil the source is streamed.
func chooseChunk(shape *table.Shape, name string, unquote func(string) string, m *mistakes) *table.Column {
	if name != "" {
		column, found := columnSet{side: "source", columns: shape.Columns, unquote: unquote}.find("chunk.column", name, m)
		if found && !orderable(column) {
			m.add("chunk.column: the source cannot order %s (%s); choose another column", column.Name, column.Type.Native)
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
		if score := chunkScore(index); found && orderable(column) && score > bestScore {
			best, bestScore = &column, score
		}
	}
	return best
}

func orderable(column table.Column) bool {
	return column.Equality != table.Incomparable && column.Type.Kind != table.Unsupported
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

// keyIndex returns an index that serves lookups by the business key: it starts
// with the whole key or, when unique, consists of a part of it.
func keyIndex(shape *table.Shape, key []string) (table.Index, bool) {
	for _, index := range shape.Indexes {
		leading := 0
		for leading < len(index.Columns) && slices.Contains(key, index.Columns[leading]) {
			leading++
		}
		if index.Seekable && (leading == len(key) || index.Unique && leading == len(index.Columns)) {
			return index, true
		}
	}
	return table.Index{}, false
}

// The memory budget is shared between the lookup, the ranges in flight and any references.
func (s *session) lookupMemory() int64 { return s.job.Memory - s.rangeMemory() - s.referenceMemory() }
func (s *session) rangeMemory() int64  { return s.job.Memory / 4 }

func (s *session) referenceMemory() int64 {
	if s.job.Destination.looksUp() {
		return s.job.Memory / 4
	}
	return 0
}

const (
	// A range larger than this gains no speed, and costs more when it is lost.
	largestRange  = 8 << 20
	smallestRange = 256 << 10
	// rowOverhead is what the engine keeps in memory for a row, besides its values.
	rowOverhead = 64
)

func (s *session) rangeBytes() int64 {
	largest := int64(largestRange)
	if rows := s.source.Shape().Rows; rows > 0 && s.destination.Shape().Rows > rows/2 && s.chunk != nil {
		// Few rows will be fetched, and each range costs several round trips.
		largest *= 4
	}
	return min(max(s.rangeMemory()/int64(s.job.Workers), smallestRange), largest)
}

func (s *session) rowBytes() int64 {
	const perColumn = 24
	return cmp.Or(s.source.Shape().RowBytes, perColumn*int64(len(s.pairs.from))) + rowOverhead
}

// rangeRows returns how many rows a range should hold.
func (s *session) rangeRows() int64 {
	if s.job.Chunk.Rows > 0 {
		return s.job.Chunk.Rows
	}
	// Keys arrive a range at a time, so narrow rows must not make that too many.
	const mostRows = 120_000
	rows := min(max(s.rangeBytes()/s.rowBytes(), 1), mostRows)
	if perSecond := s.job.Source.MaxRowsPerSecond; perSecond > 0 {
		// A slowed read holds its locks longer, so keep it to a few seconds.
		rows = min(rows, perSecond)
	}
	// Ranges come out a little uneven, and one below the batch size loads slowly.
	return max(rows, s.destination.Shape().BatchRows*5/4)
}
