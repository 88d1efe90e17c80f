package lookup

import "deltasync/internal/recent"

// recentKeys remembers keys that a probe found.
type recentKeys struct {
	recent.Cache[[]byte, struct{}]
	// most is how many keys of one probe are worth offering.
	most int
}

func newRecentKeys(budget int64) (recentKeys, error) {
	const entryBytes = 128
	entries := max(budget/entryBytes, 64)
	cache, err := recent.New[[]byte, struct{}](entries, entryBytes)
	return recentKeys{cache, int(min(entries, 4096))}, err
}

func (r recentKeys) has(key []byte) bool {
	_, ok := r.Get(key)
	return ok
}

func (r recentKeys) remember(keys *Keys, found []bool) {
	const overhead = 48
	offered := 0
	for i := 0; i < len(found) && offered < r.most; i++ {
		if found[i] {
			r.Offer(keys.At(i), struct{}{}, overhead)
			offered++
		}
	}
	if offered > 0 {
		r.Wait()
	}
}
