package sync

import (
	"context"
	"errors"
	"slices"

	"deltasync/internal/latest"
	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// knowledge is what a runner knows of the destination's rows.
type knowledge struct {
	// For Versions, lookup stays empty and only keeps writers of one key apart.
	lookup *lookup.Lookup
	latest *latest.Cache
	// ask is the probe of the pass that is using lookup.
	ask func(context.Context, *lookup.Keys) ([]bool, error)
	// scanned says that the destination was read, and used that a pass has ended since.
	scanned, used bool

	// It holds for as long as the fingerprint does and no other run comes between.
	basis string
	epoch int64
}

func (k *knowledge) close() {
	if k != nil && k.lookup != nil {
		k.lookup.Close()
	}
}

// fresh reports whether the destination was read for this pass.
func (k *knowledge) fresh() bool { return k.scanned && !k.used }

// loaded returns how many rows were read, and whether all their keys are cached.
func (k *knowledge) loaded() (rows int64, complete bool) {
	if k.latest != nil {
		return k.latest.Loaded()
	}
	return k.lookup.Loaded()
}

// seemsNew guesses whether the destination lacks key.
func (k *knowledge) seemsNew(key []byte) bool {
	if k.latest != nil {
		_, verdict := k.latest.Find(key)
		return verdict == latest.Absent
	}
	return k.lookup.SeemsNew(key)
}

func (s *session) keyIndexed() bool {
	_, indexed := keyIndex(s.destination.Shape(), s.pairs.keyNames)
	return indexed
}

// recall takes up the last run's knowledge, or reads the destination, or for a few
// rows leaves all to probes.
func (p *pass) recall(ctx context.Context) (err error) {
	warm, indexed := p.warm, p.keyIndexed()
	p.warm, p.unique = nil, p.uniqueInSource()
	// With no index each probe is a scan, so a Runner pays for one and keeps it.
	scan := !p.files.idle() && (p.kind == state.Sweep || !p.few || p.keepsWarm && !indexed)
	if p.spreads() {
		// Workers load their own keys. Only the choice to drop indexes needs them here.
		scan = scan && p.job.Destination.Indexes == RebuildIndexes
	}
	if warm != nil && p.kind != state.Sweep && warm.basis == p.fingerprint() && warm.epoch == p.store.Epoch()-1 &&
		(warm.scanned || !scan) && (warm.latest == nil || !indexed || !warm.latest.Spent()) {
		p.knowledge, warm.ask = warm, p.pooledProbe
		// Someone may have deleted rows since. A feed's change is a new version either way.
		if warm.latest == nil {
			warm.lookup.Doubt()
		} else if p.kind == state.Cursor {
			warm.latest.Doubt()
		}
		return nil
	}
	warm.close()
	k := &knowledge{ask: p.pooledProbe, scanned: scan, basis: p.fingerprint()}
	options := p.lookupOptions(func(ctx context.Context, keys *lookup.Keys) ([]bool, error) { return k.ask(ctx, keys) })
	switch {
	case p.job.Mode == Versions:
		options.Scan, options.Memory = func(context.Context, func([]byte)) error { return nil }, 0
		if k.latest = latest.New(p.lookupMemory(), options.Fold, false); scan {
			k.latest, err = p.loadLatest(ctx, options.Fold, p.grown)
		}
	case !scan:
		options.Scan = nil
	}
	if err == nil {
		k.lookup, err = p.loadLookup(ctx, options)
	}
	p.knowledge = k
	return err
}

var errNoHash = errors.New("a stored row has no hash")

// loadLatest reads the stored versions. Their hashes are enough while the rows
// that seem changed can be fetched by an index, unless the columns have grown;
// otherwise it hashes whole rows.
func (s *session) loadLatest(ctx context.Context, fold func(dst, key []byte) ([]byte, bool), grown bool) (cache *latest.Cache, err error) {
	stamps, hasher := s.pairs.stampReader(), s.pairs.hasher()
	scan := func(whole bool) error {
		cache = latest.New(s.lookupMemory(), fold, true)
		columns := []table.Column(s.pairs.key)
		if whole {
			columns = s.pairs.to
		}
		var key []byte
		return s.destination.Scan(ctx, slices.Concat(columns, stamps.columns), s.pairs.scope, false, func(row table.Row) error {
			stored := stamps.read(row)
			v := latest.Version{Number: max(stored.number, 1), Hash: stored.hash, Deleted: stored.deleted}
			if whole {
				v.Hash = hasher.hash(row)
				v.Sure = stored.hash == noHash || stored.hash == v.Hash
			} else if stored.hash == noHash {
				return errNoHash
			}
			key = s.pairs.key.Append(key[:0], row)
			cache.Load(key, v)
			return nil
		})
	}
	err = s.retry(ctx, func() error {
		err := scan(grown || !s.keyIndexed())
		if errors.Is(err, errNoHash) {
			err = scan(true)
		}
		return blame("destination", err)
	})
	return cache, err
}
