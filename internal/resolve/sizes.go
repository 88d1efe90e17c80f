package resolve

import "cmp"

// The memory budget is shared between the lookup, the ranges in flight and any references.
func (j *Job) LookupMemory() int64 {
	return j.Settings.Memory - j.RangeMemory() - j.referenceMemory()
}

func (j *Job) RangeMemory() int64 { return j.Settings.Memory / 4 }

func (j *Job) referenceMemory() int64 {
	if j.Settings.Destination.LooksUp() {
		return j.Settings.Memory / 4
	}
	return 0
}

const (
	// A range larger than this gains no speed, and costs more when it is lost.
	largestRange  = 8 << 20
	SmallestRange = 256 << 10
	// rowOverhead is what the engine keeps in memory for a row, besides its values.
	rowOverhead = 64
)

func (j *Job) RangeBytes() int64 {
	largest := int64(largestRange)
	if rows := j.Source.Shape().Rows; rows > 0 && j.Destination.Shape().Rows > rows/2 && j.Chunk != nil {
		// Few rows will be fetched, and each range costs several round trips.
		largest *= 4
	}
	return min(max(j.RangeMemory()/int64(j.Settings.Workers), SmallestRange), largest)
}

func (j *Job) RowBytes() int64 {
	const perColumn = 24
	return cmp.Or(j.Source.Shape().RowBytes, perColumn*int64(len(j.Pairs.From))) + rowOverhead
}

// RangeRows returns how many rows a range should hold.
func (j *Job) RangeRows() int64 {
	if j.Settings.Chunk.Rows > 0 {
		return j.Settings.Chunk.Rows
	}
	// Keys arrive a range at a time, so narrow rows must not make that too many.
	const mostRows = 120_000
	rows := min(max(j.RangeBytes()/j.RowBytes(), 1), mostRows)
	if perSecond := j.Settings.Source.MaxRowsPerSecond; perSecond > 0 {
		// A slowed read holds its locks longer, so keep it to a few seconds.
		rows = min(rows, perSecond)
	}
	// Ranges come out a little uneven, and one below the batch size loads slowly.
	return max(rows, j.Destination.Shape().BatchRows*5/4)
}

// KeysAtOnce keeps the rows of a step within the size of a range.
func (j *Job) KeysAtOnce() int {
	const most = 20_000
	return int(min(max(j.RangeBytes()/j.RowBytes(), 1), most))
}
