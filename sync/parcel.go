package sync

import (
	"bytes"
	"context"
	"slices"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/state"
	"deltasync/internal/table"
)

// parcel is the changes of a feed that commit together.
type parcel struct {
	follower *follower
	batch    *batch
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
	oldKey []byte
}

func (f *follower) newParcel(at connector.Position) *parcel {
	b := f.newBatch()
	if b.unfiltered, b.inOrder = true, true; f.checksInserts() {
		b.known, b.inserts = func([]byte) bool { return false }, make(map[int]bool)
	}
	return &parcel{follower: f, batch: b, at: at}
}

func (p *parcel) close() { p.batch.close() }

// fill reads until the parcel is full or has waited long enough. What it holds
// after the stream's error is still good.
func (p *parcel) fill(ctx context.Context, enough func(connector.Position) bool) (last bool, err error) {
	const linger = 100 * time.Millisecond
	f, started := p.follower, time.Now()
	most, largest := f.changesAtOnce(), f.rangeBytes()
	for {
		change, err := f.stream.Next(ctx)
		if err != nil {
			return true, err
		}
		if err := p.add(change); err != nil {
			p.broken = true
			return true, err
		}
		p.at = change.Position
		full := p.truncates || p.changes >= most || p.batch.rows.Size() >= largest
		if full || change.Kind == connector.Mark {
			if last = enough(p.at); last || full || time.Since(started) >= linger {
				return last, f.pace(ctx, p.changes)
			}
		}
	}
}

func (s *session) changesAtOnce() int {
	if rows := s.job.Chunk.Rows; rows > 0 {
		return int(min(rows, int64(s.questionsAtOnce())))
	}
	return s.questionsAtOnce()
}

// pace holds a feed of rows to source.max_rows_per_second.
func (f *follower) pace(ctx context.Context, rows int) (err error) {
	for ; f.limiter != nil && f.job.Changes.Feed.carriesRows() && rows > 0 && err == nil; rows -= f.limiter.Burst() {
		err = f.limiter.WaitN(ctx, min(rows, f.limiter.Burst()))
	}
	return err
}

func (p *parcel) add(change *connector.Change) error {
	f := p.follower
	if change.Kind == connector.Mark {
		return nil
	}
	p.changes++
	switch {
	case change.Kind == connector.Touch:
		p.keys = append(p.keys, string(table.AppendRow(nil, change.New)))
		return nil
	case change.Kind == connector.Truncate:
		p.truncates, p.beforeTruncate = f.job.Mode == Versions, p.at
		return nil
	case f.job.Mode == Versions:
		return p.addVersions(change)
	case change.Kind != connector.Delete:
		next := p.batch.keys.Len()
		if err := p.batch.add(change.New); err != nil {
			return err
		}
		if p.batch.inserts != nil && p.batch.keys.Len() > next {
			p.batch.inserts[next] = change.Kind == connector.Insert
		}
	}
	// The sweep may come too late for a row that leaves.
	if change.Kind != connector.Insert && f.kind == state.Sweep {
		return p.batch.add(change.Old)
	}
	return nil
}

func (p *parcel) addVersions(change *connector.Change) error {
	c := p.batch.converter
	if change.Kind != connector.Insert && c.convertKey(change.Old) == nil {
		p.oldKey = append(p.oldKey[:0], c.encoded...)
		var roles []role
		if p.meet(p.oldKey) {
			roles = append(roles, former)
		}
		if change.Kind == connector.Delete || c.convertKey(change.New) != nil {
			roles = append(roles, departed)
		} else if !bytes.Equal(p.oldKey, c.encoded) {
			roles = append(roles, moved)
		}
		if err := p.addOld(change.Old, roles); err != nil {
			return err
		}
	}
	if change.Kind == connector.Delete {
		return nil
	}
	if c.convertKey(change.New) == nil {
		p.meet(c.encoded)
	}
	had := len(p.batch.stamps)
	err := p.batch.add(change.New)
	if len(p.batch.stamps) > had {
		p.batch.stamps[had].arrives = change.Kind == connector.Insert || !bytes.Equal(p.oldKey, c.encoded)
	}
	return err
}

// meet reports whether a sweep that is at work may have yet to store key's row.
func (p *parcel) meet(key []byte) (first bool) {
	f := p.follower
	if f.touched != nil {
		p.touched = append(p.touched, string(key))
	}
	if f.met == nil || f.met[string(key)] {
		return false
	}
	f.met[string(key)] = true
	return true
}

func (p *parcel) addOld(old table.Row, roles []role) error {
	if len(roles) == 0 {
		return nil
	}
	b, c := p.batch, p.batch.converter
	if c.convertKey(old) != nil || c.convertRest(old) != nil {
		// The row was never stored, but an earlier version of its key may be live.
		if slices.Max(roles) != former {
			b.unsettled = append(b.unsettled, string(table.AppendRow(nil, old[:len(c.key)])))
		}
		return nil
	}
	hash := b.hasher.hash(c.row)
	for _, role := range roles {
		if err := b.keepVersion(old, c.row, c.encoded, stamp{hash: hash, role: role}); err != nil {
			return err
		}
	}
	return nil
}
