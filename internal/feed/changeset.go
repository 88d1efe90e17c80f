package feed

import (
	"context"
	"time"

	"deltasync/internal/batch"
	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// changeSet is the changes of a feed that commit together.
type changeSet struct {
	follower *Follower
	batch    *batch.Batch
	addRows  func(*connector.Change) error
	// keys are the source keys of a feed that has no rows.
	keys []string
	// touched are the keys of all rows, while reads are left to the feed.
	touched []string
	changes int
	at      connector.Position
	// truncates says that the last change emptied the source.
	truncates      bool
	beforeTruncate connector.Position
	// broken says that a change is there only in part.
	broken bool
}

func (f *Follower) newChangeSet(at connector.Position) *changeSet {
	s := &changeSet{follower: f, batch: f.reader.NewBatch(), at: at}
	s.batch.Unfiltered, s.batch.InOrder = true, true
	s.addRows = f.reader.Mode.Changes(s.batch, s.meet)
	return s
}

// fill reads until the set is full or has waited long enough. What it holds after
// the stream's error is still good.
func (s *changeSet) fill(ctx context.Context, stream connector.Stream, enough func(connector.Position) bool) (last bool, err error) {
	const linger = 100 * time.Millisecond
	j, started := s.follower.job, time.Now()
	most, largest := j.KeysAtOnce(), j.RangeBytes()
	if rows := j.Settings.Chunk.Rows; rows > 0 {
		most = int(min(rows, int64(most)))
	}
	for {
		change, err := stream.Next(ctx)
		if err != nil {
			return true, err
		}
		if err := s.add(change); err != nil {
			s.broken = true
			return true, err
		}
		s.at = change.Position
		full := s.truncates || s.changes >= most || s.batch.Rows.Size() >= largest
		if full || change.Kind == connector.Mark {
			if last = enough(s.at); last || full || time.Since(started) >= linger {
				// The rows of keys are paced when they are read.
				return last, j.Pace(ctx, s.changes-len(s.keys))
			}
		}
	}
}

func (s *changeSet) add(change *connector.Change) error {
	if change.Kind == connector.Mark {
		return nil
	}
	switch s.changes++; change.Kind {
	case connector.Touch:
		s.keys = append(s.keys, string(table.AppendRow(nil, change.New)))
	case connector.Truncate:
		s.truncates, s.beforeTruncate = s.follower.reader.Mode.Deletes() != nil, s.at
	default:
		s.batch.Committed = change.Committed
		return s.addRows(change)
	}
	return nil
}

// meet reports whether a sweep that is at work may have yet to store key's row.
func (s *changeSet) meet(key []byte) (first bool) {
	f := s.follower
	if f.handover.touched != nil {
		s.touched = append(s.touched, string(key))
	}
	if f.met == nil || f.met[string(key)] {
		return false
	}
	f.met[string(key)] = true
	return true
}
