// Package recent remembers the answers to recent probes, within a budget of memory.
package recent

import "github.com/dgraph-io/ristretto/v2"

// Cache drops entries at will, and is safe for concurrent use.
type Cache[K []byte | string, V any] struct{ *ristretto.Cache[K, entry[V]] }

// entry holds the whole key, because ristretto compares only hashes.
type entry[V any] struct {
	value V
	key   string
}

// New returns a cache for this many entries of about this size.
func New[K []byte | string, V any](entries, entryBytes int64) (Cache[K, V], error) {
	cache, err := ristretto.NewCache(&ristretto.Config[K, entry[V]]{NumCounters: 10 * entries, MaxCost: entries * entryBytes, BufferItems: 64})
	return Cache[K, V]{cache}, err
}

// Get returns the value of exactly this key, if it is still there.
func (c Cache[K, V]) Get(key K) (V, bool) {
	stored, ok := c.Cache.Get(key)
	return stored.value, ok && stored.key == string(key)
}

// Offer stores a value that takes this many bytes besides its key. Get sees it after Wait.
func (c Cache[K, V]) Offer(key K, value V, bytes int) {
	c.Set(key, entry[V]{value, string(key)}, int64(len(key)+bytes))
}
