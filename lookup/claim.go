package lookup

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"
)

// Claim is the sole right to insert some keys, and every key that may equal one
// of them. Its verdicts stay true until Commit or Release, and no two of its New
// keys are equal.
type Claim struct {
	Answer

	lookup *Lookup
	keys   *Keys
	// groups holds the hash of each key's folded form, in order of hash.
	groups []member
	// everything says that a key could not be folded, so all keys are claimed.
	everything bool
	released   chan struct{}
}

type member struct {
	hash     uint64
	position int
}

// Claim takes all of keys at once. While another claim holds any of them it
// waits, holding none, so claims cannot deadlock, and a key whose first claim
// is released is New for the next. Leave keys unchanged until the claim ends.
func (l *Lookup) Claim(ctx context.Context, keys *Keys) (*Claim, error) {
	c := &Claim{lookup: l, keys: keys, released: make(chan struct{})}
	c.group()
	if err := l.claims.take(ctx, c); err != nil {
		return nil, err
	}
	var err error
	if c.Answer, err = l.Find(ctx, keys); err == nil {
		err = c.markRepeats(ctx)
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// group sorts the keys by the hash of their folded form, and then by position.
// Hashes are even, so their top bits put each within a few places of its own.
func (c *Claim) group() {
	n := c.keys.Len()
	bucket := func(hash uint64) uint64 { return hash >> 32 * uint64(n) >> 32 }
	hashes, starts := make([]uint64, n), make([]int32, n+1)
	var room []byte
	for i := range hashes {
		folded, known := c.lookup.fold(&room, c.keys.At(i))
		c.everything = c.everything || !known
		hashes[i] = xxh3.Hash(folded)
		starts[bucket(hashes[i])+1]++
	}
	for b := range n {
		starts[b+1] += starts[b]
	}
	c.groups = make([]member, n)
	for i, hash := range hashes {
		next := &starts[bucket(hash)]
		c.groups[*next] = member{hash, i}
		*next++
	}
	start := int32(0)
	for _, end := range starts[:n] {
		if end-start > 1 {
			slices.SortStableFunc(c.groups[start:end], func(a, b member) int { return cmp.Compare(a.hash, b.hash) })
		}
		start = end
	}
}

// markRepeats leaves one New key of each set of equal ones, the first.
func (c *Claim) markRepeats(ctx context.Context) error {
	var alike []int
	for i, m := range c.groups {
		shared := i > 0 && c.groups[i-1].hash == m.hash || i+1 < len(c.groups) && c.groups[i+1].hash == m.hash
		if (shared || c.everything) && c.Verdicts[m.position] == New {
			alike = append(alike, m.position)
		}
	}
	if len(alike) < 2 {
		return nil
	}
	slices.Sort(alike)
	seen := new(byteSet)
	alike = slices.DeleteFunc(alike, func(i int) bool {
		if seen.has(c.keys.At(i)) {
			c.Verdicts[i] = Repeat
			return true
		}
		seen.add(c.keys.At(i))
		return false
	})
	if c.lookup.options.Fold == nil || len(alike) < 2 {
		return nil
	}
	first, err := c.lookup.options.EqualKeys(ctx, c.keys.pick(alike))
	if err != nil {
		return err
	}
	c.Probed += int64(len(alike))
	for n, i := range alike {
		if first[n] != n {
			c.Verdicts[i] = Repeat
		}
	}
	return nil
}

// Fresh returns the positions of the New keys, in order.
func (c *Claim) Fresh() []int {
	fresh := make([]int, 0, len(c.Verdicts))
	for i, verdict := range c.Verdicts {
		if verdict == New {
			fresh = append(fresh, i)
		}
	}
	return fresh
}

// Recheck probes the New keys, and reports whether another writer has added any
// of them. Those are Present from then on.
func (c *Claim) Recheck(ctx context.Context) (bool, error) {
	fresh := c.Fresh()
	found, err := c.lookup.options.Probe(ctx, c.keys.pick(fresh))
	if err != nil {
		return false, err
	}
	c.Probed += int64(len(fresh))
	var taken []int
	for n, i := range fresh {
		if found[n] {
			c.Verdicts[i], taken = Present, append(taken, i)
		}
	}
	c.lookup.learn(&c.lookup.foreign, c.keys, taken)
	return len(taken) > 0, nil
}

// Commit records that the destination now has the New keys, and ends the claim.
func (c *Claim) Commit() {
	c.lookup.learn(&c.lookup.added, c.keys, c.Fresh())
	c.Release()
}

// Release ends the claim with nothing inserted. After Commit it does nothing.
func (c *Claim) Release() { c.lookup.claims.drop(c) }

// overlaps reports whether a key of c may equal a key of other.
func (c *Claim) overlaps(other *Claim) bool {
	a, b := c.groups, other.groups
	if len(a) > 0 && len(b) > 0 && (c.everything || other.everything) {
		return true
	}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch x, y := a[i].hash, b[j].hash; {
		case x == y:
			return true
		case x < y:
			i++
		default:
			j++
		}
	}
	return false
}

// claims is the set of claims that are held.
type claims struct {
	mu   sync.Mutex
	held []*Claim
}

func (s *claims) take(ctx context.Context, c *Claim) error {
	for {
		s.mu.Lock()
		i := slices.IndexFunc(s.held, c.overlaps)
		if i < 0 {
			s.held = append(s.held, c)
			s.mu.Unlock()
			return nil
		}
		rival := s.held[i]
		s.mu.Unlock()
		select {
		case <-rival.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *claims) drop(c *Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.held, c); i >= 0 {
		s.held = slices.Delete(s.held, i, i+1)
		close(c.released)
	}
}
