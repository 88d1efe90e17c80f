package reference

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"deltasync/internal/recent"
)

// recentAnswers remembers what probes answered.
type recentAnswers struct {
	recent.Cache[string, answer]
	start sync.Once
	err   error
	// most is how many answers of one probe are worth offering.
	most    int
	entries int64
	offered atomic.Int64
}

// open makes the cache at the first probe, since most runs have none.
func (r *recentAnswers) open(budget int64) error {
	const entryBytes, mostOffered = 192, 8192
	r.start.Do(func() {
		r.entries = max(budget/entryBytes, 64)
		r.most = int(min(r.entries, mostOffered))
		r.Cache, r.err = recent.New[string, answer](r.entries, entryBytes)
	})
	return r.err
}

func (r *recentAnswers) remember(questions []*question) {
	const overhead = 96
	// Once the cache is full each entry costs an eviction. A question that comes
	// often is soon among a sample.
	const sampled = 8
	first, step := 0, 1
	if r.offered.Add(int64(min(len(questions), r.most))) > r.entries {
		first, step = rand.IntN(sampled), sampled
	}
	for i := first; i < min(len(questions), r.most*step); i += step {
		q := questions[i]
		r.Offer(q.text, q.answer, len(q.record)+overhead)
	}
	r.Wait()
}
