package report

import (
	"time"

	"deltasync/lookup"
)

// Counts is what became of the rows of one range. It joins the summary only when
// the range commits.
type Counts struct {
	KeysRead, RowsRead, Inserted, Skipped, Duplicates, Rejected int64
	Tombstones, Updated, Deleted                                int64
	Lookup                                                      LookupCounts
	// Duplicate shows one key that was counted in duplicates.
	Duplicate string
	// Writing is how long the insert that committed took.
	Writing time.Duration
}

func (c *Counts) SkipCached() {
	c.KeysRead++
	c.Skipped++
	c.Lookup.CacheHits++
}

func (c *Counts) Note(answer lookup.Answer) {
	c.Lookup.add(LookupCounts{answer.CacheHits, answer.BloomNew, answer.RecentHits, answer.Probed})
}
