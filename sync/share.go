package sync

import (
	"context"
	"fmt"
	"slices"

	"deltasync/internal/table"
)

// Share names some ranges of a stored plan. It holds no row and no secret.
type Share struct {
	Job, RunID string
	// Epoch is that of the run which holds the table. Once another has taken over,
	// nothing commits for this Share.
	Epoch int64
	// First and Last number the ranges, both included.
	First, Last int
	// Step is how many ranges one call of Worker.Do should take.
	Step int
	// Empty says that the table had none of the job's rows when the Share was made.
	Empty bool
}

// Spread has Workers do all the ranges of a Share, in any order and at least once
// each. It returns the sum of their summaries, also with an error.
type Spread func(ctx context.Context, all Share) (Summary, error)

// SpreadObstacle says why a job's ranges cannot go to several Workers, or is empty
// when they can. It writes nothing.
func SpreadObstacle(ctx context.Context, job Job) (string, error) {
	if parts := job.Split(); len(parts) > 1 {
		return sharedRead, nil
	}
	s := newSession(job.Split()[0], nil)
	defer s.close()
	if err := s.resolve(ctx, false); err != nil {
		return "", s.named(err)
	}
	return s.spreadObstacle(), nil
}

const sharedRead = "its destinations share one read of the source"

// spreadObstacle holds to one rule: Workers do not hear of each other's keys, so
// keys that the destination holds equal must fall in one range.
func (s *session) spreadObstacle() string {
	switch part := s.chunkInKey(); {
	case len(s.job.siblings) > 1:
		return sharedRead
	case s.job.Changes.Feed != "":
		return "a feed is read in order"
	case s.job.Mode == Versions:
		return "mode: versions needs all the keys in one place to find the deleted ones"
	case s.chunk == nil:
		return "its source has no chunk column, and is read front to back"
	case part < 0:
		return fmt.Sprintf("its chunk column %s is not in the key, so equal keys could fall in different ranges", s.chunk.Name)
	case !s.keepsApart(part):
		return fmt.Sprintf("the destination may hold two values of %s equal that the source puts in different ranges", s.chunk.Name)
	}
	return ""
}

// chunkInKey returns the part of the key that the chunk column fills, or -1.
func (s *session) chunkInKey() int {
	return slices.IndexFunc(s.pairs.fills[:len(s.pairs.key)], func(f fill) bool {
		return s.chunk != nil && f.Column != "" && f.from.Name == s.chunk.Name
	})
}

// keepsApart reports whether values of a key part that the source tells apart stay so.
func (s *session) keepsApart(part int) bool {
	from, to := &s.pairs.from[part], &s.pairs.to[part]
	switch kind := from.Type.Kind; {
	case s.sortsAlike(part):
		return true
	case to.Equality != table.Bytewise || to.PadSpace && kind != table.Int:
		return false
	case kind == table.Int:
		return to.Type.Kind == table.Decimal || to.Type.Kind == table.Text
	default:
		// Any other conversion may round, or read two spellings as one.
		return kind == to.Type.Kind && (kind == table.Text || !from.Type.Loose && (kind == table.UUID || kind == table.Decimal && !to.Type.Loose))
	}
}

// sortsAlike reports whether a range of a key part is the same range in the destination.
func (s *session) sortsAlike(part int) bool {
	from, to := &s.pairs.from[part], &s.pairs.to[part]
	switch kind := from.Type.Kind; {
	case kind != to.Type.Kind:
		return false
	case kind == table.Int, kind == table.Date && !from.Type.Loose && !to.Type.Loose:
		return true
	case kind == table.Text || from.Type.Loose:
		// A collation's name means the same only within one database.
		return s.sourceDB.Address() == s.destinationDB.Address() && from.Type.Native == to.Type.Native && from.Collation == to.Collation
	}
	return table.Unchanged(&from.Type, &to.Type)
}
