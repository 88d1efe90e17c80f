package duplicates

import (
	"sync"

	"github.com/zeebo/xxh3"

	"deltasync/internal/table"
)

// skippedKeys spares files that are written anew the search for conflicts, for as long
// as no stored key comes twice in them. A nil one vouches for nothing.
type skippedKeys struct {
	key  table.Key
	most int

	mu sync.Mutex
	// hashes is nil once a key may have come twice, or there are too many to tell.
	hashes map[uint64]struct{}
	folded []byte
}

func (s *skippedKeys) add(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hashes == nil {
		return
	}
	before, known := len(s.hashes), true
	if s.key.Equality() != table.Bytewise {
		s.folded, known = s.key.Fold(s.folded[:0], key)
		key = s.folded
	}
	if s.hashes[xxh3.Hash(key)] = struct{}{}; !known || len(s.hashes) == before || before == s.most {
		s.hashes = nil
	}
}

func (s *skippedKeys) distinct() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hashes != nil
}
