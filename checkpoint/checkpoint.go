// Package checkpoint describes a run's plan: the ranges that it cuts a source
// into, which of them are done, and whether a later process may take it up.
package checkpoint

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

// Range is a half-open part of the source. Its bounds are opaque here: the
// source chose them and the source compares them.
type Range struct {
	Number int
	// Low is included and High is not. An empty bound leaves that side open.
	Low, High []byte
	// Nulls marks the range of rows whose chunk column is NULL.
	Nulls bool

	// Done commits with the range's rows, as do the fields below.
	Done               bool
	Inserted, Rejected int64
	// Sentinel is one key that the range inserted, if it inserted any.
	Sentinel []byte
}

// Cut returns the ranges that ascending bounds make. The first and the last are
// open-ended, so together they cover every value, and with nulls every row.
func Cut(bounds [][]byte, nulls bool) []Range {
	ranges := make([]Range, len(bounds)+1, len(bounds)+2)
	for i, bound := range bounds {
		ranges[i].High, ranges[i+1].Low = bound, bound
	}
	if nulls {
		ranges = append(ranges, Range{Nulls: true})
	}
	for i := range ranges {
		ranges[i].Number = i + 1
	}
	return ranges
}

// Basis is what a plan rests on.
type Basis struct {
	// Fingerprint covers all that decides which rows and values the job copies.
	Fingerprint string
	// TableID is the destination's identity in its catalog.
	TableID string
	// Rows is how many rows of the destination are the job's.
	Rows int64
}

// Plan is one pass over a source.
type Plan struct {
	RunID string
	// AsOf precedes every read of the plan, so rows committed by then are covered.
	AsOf time.Time
	// Basis is as it was when the plan was made.
	Basis Basis
	// Streamed marks a source that cannot seek. Its ranges have no bounds, and
	// are added as it is read.
	Streamed bool
	Ranges   []Range
}

// Pending returns the ranges that are not done.
func (p *Plan) Pending() []Range {
	var pending []Range
	for _, r := range p.Ranges {
		if !r.Done {
			pending = append(pending, r)
		}
	}
	return pending
}

// Whole reports whether the ranges are those that Cut would make, so that no row
// falls between them.
func (p *Plan) Whole(nulls bool) bool {
	var bounds [][]byte
	for _, r := range p.Ranges {
		if len(r.High) > 0 {
			bounds = append(bounds, r.High)
		}
	}
	return slices.EqualFunc(p.Ranges, Cut(bounds, nulls), func(a, b Range) bool {
		return a.Number == b.Number && a.Nulls == b.Nulls && bytes.Equal(a.Low, b.Low) && bytes.Equal(a.High, b.High)
	})
}

// Obstacle says why the plan cannot be resumed on today's basis, or is empty
// when it can. The caller should still look for each range's Sentinel.
func (p *Plan) Obstacle(now Basis) string {
	expected := p.Basis.Rows
	for _, r := range p.Ranges {
		expected += r.Inserted
	}
	switch {
	case now.TableID != p.Basis.TableID:
		return "the destination table was created again"
	case now.Fingerprint != p.Basis.Fingerprint:
		return "the job or its columns changed"
	case now.Rows < expected:
		return fmt.Sprintf("the destination has %d rows where the plan left %d", now.Rows, expected)
	case p.Streamed:
		return "a source with no chunk column is read from the front"
	}
	return ""
}

// Stale reports whether even a plan that was paused on purpose needs a fresh pass
// after it, so that finishing last night's run does not pass for today's.
func (p *Plan) Stale(now time.Time) bool { return now.Sub(p.AsOf) > 12*time.Hour }
