package sync

import (
	"bytes"
	"context"
	"slices"

	"deltasync/internal/latest"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// stamp is what makes a row a version. Its number is set when the row is picked.
type stamp struct {
	number  int64
	hash    latest.Hash
	deleted bool
	role    role
	// after is the version that a gone row was read from.
	after int64
	// arrives says that a feed gave the row as new to its key.
	arrives bool
	// filled counts the values that are not NULL.
	filled int
}

// role says where a row of a batch came from.
type role uint8

const (
	// current rows are in the source.
	current role = iota
	// former rows are what a feed says was there before a change.
	former
	// gone rows are stored rows whose key the source no longer has.
	gone
	// departed rows are what a feed says was deleted, and moved rows what it says
	// took the key of the next row.
	departed
	moved
)

// addVersion is add for Versions, once the key has converted.
func (b *batch) addVersion(source table.Row) error {
	c, cache := b.converter, b.pass.latest
	if !b.unfiltered && b.pass.suspects[string(c.encoded)] > 0 {
		return nil
	}
	if refused := c.convertRest(source); refused != nil {
		cache.Find(c.encoded) // the key is seen, so it gets no tombstone
		return b.refuse(source, *refused, bytes.Clone(c.encoded))
	}
	hash := b.hasher.hash(c.row)
	if !b.unfiltered {
		if v, verdict := cache.Find(c.encoded); verdict == latest.Known && !v.Deleted && v.Hash == hash {
			b.counts.skipCached()
			return nil
		}
	}
	b.counts.keysRead++
	return b.keepVersion(source, c.row, c.encoded, stamp{hash: hash})
}

func (b *batch) keepVersion(source, row table.Row, key []byte, s stamp) error {
	s.deleted, s.filled = s.role >= gone, filled(row)
	b.stamps = append(b.stamps, s)
	return b.keep(source, row, key)
}

// numbering gives the rows of one attempt their version numbers.
type numbering struct {
	*delivery
	counts *counts
	// first is for each live row the first with its key, and heads is by those.
	first []int
	heads []head
	// settled is for each key the row that will be its latest, plus one.
	settled []int
}

// pickVersions is pickNew for Versions.
func (d *delivery) pickVersions(ctx context.Context, claim *lookup.Claim, c *counts) (choice, error) {
	n := &numbering{delivery: d, counts: c, first: make([]int, len(d.live)), heads: make([]head, len(d.live)), settled: make([]int, len(d.live))}
	for i := range n.first {
		n.first[i] = i
	}
	err := d.stage(ctx, "lookup", &d.tally.lookup, func(ctx context.Context) (err error) {
		if slices.Contains(claim.Verdicts, lookup.Repeat) {
			if n.first, err = d.sameKeys(ctx, d.keys); err != nil {
				return err
			}
		}
		return n.findHeads(ctx)
	})
	if err != nil {
		return choice{}, err
	}
	chosen, winners := choice{learn: n.learn}, n.winners()
	for i, position := range d.live {
		s, h := n.stamp(i), &n.heads[n.first[i]]
		if s.arrives && h.live() && !n.respelt(i-1) {
			d.follower.crowded[string(d.keys.At(i))] = true
			chosen.unsettled = append(chosen.unsettled, string(d.batch.sourceKeys.At(position)))
		}
		switch {
		case s.role == current && winners != nil && winners[n.first[i]] != i:
			if d.drops(d.keys.At(i), lookup.Repeat, c); n.refusesTwin(i, winners[n.first[i]]) {
				chosen.rejected = append(chosen.rejected, rejection{refusal{reason: errDuplicate}, d.batch.rows, position})
			}
		case !s.deleted && h.holds(s):
			if s.role == current {
				c.skipped++
			}
			n.settled[n.first[i]] = i + 1
		case s.deleted && !h.live(), s.role == gone && h.number != s.after, n.respelt(i):
		case s.role >= departed && (d.follower.crowded[string(d.keys.At(i))] || !h.holds(s)):
			// Another row has the key by now, as when one statement shifts all keys.
			chosen.unsettled = append(chosen.unsettled, string(d.batch.sourceKeys.At(position)))
		default:
			s.number = h.number + 1
			*h, n.settled[n.first[i]] = head{number: s.number, stored: s.hash, actual: s.hash, deleted: s.deleted}, i+1
			chosen.picks = append(chosen.picks, position)
			n.count(s)
		}
	}
	return chosen, nil
}

func (n *numbering) stamp(i int) *stamp { return &n.batch.stamps[n.live[i]] }

// refusesTwin reports whether row i, which has the key of the winner, may not just be
// counted. A range may meet a row twice as it moves; true duplicates are not left to it.
func (n *numbering) refusesTwin(i, winner int) bool {
	if n.job.Duplicates == "" {
		return n.batch.unfiltered && n.suspects[string(n.keys.At(i))] == 0 && n.stamp(i).hash != n.stamp(winner).hash
	}
	return n.batch.unfiltered && n.job.Duplicates != KeepFirst
}

// respelt reports whether row i moved to a key that equals its old one.
func (n *numbering) respelt(i int) bool {
	return i >= 0 && i+1 < len(n.live) && n.stamp(i).role == moved && n.first[i+1] == n.first[i]
}

func (n *numbering) count(picked *stamp) {
	if picked.role != current {
		n.counts.keysRead++
	}
	if picked.deleted {
		n.counts.tombstones++
	}
}

// findHeads asks the cache, and the destination where the cache is not sure.
func (n *numbering) findHeads(ctx context.Context) error {
	var asked lookup.Keys
	var positions []int
	for i, first := range n.first {
		if first != i {
			continue
		}
		switch v, verdict := n.latest.Find(n.keys.At(i)); {
		case verdict == latest.Absent:
		case verdict == latest.Known && (v.Sure || v.Deleted || v.Hash == n.stamp(i).hash):
			n.heads[i] = head{number: v.Number, stored: v.Hash, actual: v.Hash, deleted: v.Deleted}
			n.counts.lookup.CacheHits++
		default:
			asked.Add(n.keys.At(i))
			positions = append(positions, i)
		}
	}
	heads, err := n.fetchHeads(ctx, &asked, false)
	if err != nil {
		return err
	}
	for k, i := range positions {
		n.heads[i] = heads[k]
	}
	n.counts.lookup.Probed += int64(len(positions))
	return nil
}

// winners picks one row for each key that the source has twice: the one that is
// stored, so that runs do not take turns between them, or else the first.
func (n *numbering) winners() []int {
	if n.batch.inOrder {
		return nil
	}
	winners := slices.Clone(n.first)
	for i, first := range slices.Backward(n.first) {
		if s := n.stamp(i); s.role == current && n.heads[first].holds(s) {
			winners[first] = i
		}
	}
	return winners
}

// learn tells the cache what has committed.
func (n *numbering) learn() {
	for first, row := range n.settled {
		if h := &n.heads[first]; row > 0 {
			n.latest.Set(n.keys.At(row-1), latest.Version{
				Number: h.number, Hash: n.stamp(row - 1).hash, Deleted: h.deleted, Sure: h.stored == h.actual || h.stored == noHash,
			})
		}
	}
}

// overtaken reports whether another writer has used the number of a picked row.
func (d *delivery) overtaken(ctx context.Context, picks []int) (bool, error) {
	var keys lookup.Keys
	for _, position := range picks {
		keys.Add(d.batch.keys.At(position))
	}
	heads, err := d.fetchHeads(ctx, &keys, false)
	for i, h := range heads {
		if h.number >= d.batch.stamps[picks[i]].number {
			d.latest.Distrust()
			return err == nil, err
		}
	}
	return false, err
}
