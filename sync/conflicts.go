package sync

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/latest"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// conflictSearch finds the keys that stand for more than one row. A first read
// picks out the keys in doubt. Only if there are any does a second read compare
// all the rows that the whole source has for them.
type conflictSearch struct {
	*pass
	// doubts counts the keys in doubt, and doubtedRows the rows read for them.
	doubts, doubtedRows int64
	// questions hold those keys, as long as they are few.
	questions []question
	// unchecked are keys whose rows are yet to be compared with the stored ones.
	unchecked []keyCount
}

const conflictsAtOnce = 50_000

// findConflicts fails on the first such key, or makes suspects of them all.
func (p *pass) findConflicts(ctx context.Context) error {
	s := &conflictSearch{pass: p}
	p.suspects = make(map[string]int64)
	// The other row of a key may be one that this pass does not read.
	compare := p.readsPart() || p.mustMatchStored()
	err := p.takeCensus(ctx, &census{values: compare, each: func(key *keyCount) error {
		if key.source > 1 {
			s.doubt(key)
		}
		if !compare {
			return nil
		}
		if s.unchecked = append(s.unchecked, *key); len(s.unchecked) < conflictsAtOnce {
			return nil
		}
		return s.compareWithStored(ctx)
	}})
	if err == nil {
		err = s.compareWithStored(ctx)
	}
	if err != nil || s.doubts == 0 {
		return err
	}
	return s.confirm(ctx)
}

// readsPart reports whether the pass leaves out rows that earlier runs have read.
func (p *pass) readsPart() bool {
	return p.cursor != nil && !p.sweeping() || p.tally.summary.FilesSkipped > 0
}

// mustMatchStored reports whether a row that differs from the stored one cannot be
// an update of it: its key is only its place in a file, or its file is a new one.
func (p *pass) mustMatchStored() bool {
	return p.job.Mode != Versions && (p.pairs.keyedByLine() || p.files != nil && !p.files.readBefore)
}

func (p *pairing) keyedByLine() bool {
	return slices.ContainsFunc(p.fills[:len(p.key)], func(f fill) bool { return f.Generate == GenerateLine })
}

func (s *conflictSearch) doubt(key *keyCount) {
	s.doubts, s.doubtedRows = s.doubts+1, s.doubtedRows+key.source
	for _, spelling := range key.spellings {
		if s.doubts <= conflictsAtOnce {
			s.questions = append(s.questions, s.pairs.fromDestination(spelling))
		}
	}
}

// compareWithStored doubts each unchecked key that is stored with other values.
func (s *conflictSearch) compareWithStored(ctx context.Context) error {
	unchecked, err := s.maybeStored(ctx)
	if err != nil {
		return err
	}
	stored, err := s.storedValues(ctx, firstSpellings(unchecked))
	unlike := make(map[string]bool)
	for i, hashes := range stored {
		switch key := &unchecked[i]; {
		case len(hashes) == 0 || slices.ContainsFunc(key.sourceHashes, func(hash uint64) bool { return slices.Contains(hashes, hash) }):
		case s.mustMatchStored():
			unlike[string(key.spellings[0])] = true
		case key.source == 1:
			s.doubt(key)
		}
	}
	if len(unlike) == 0 || err != nil {
		return err
	}
	return s.judgeUnlike(ctx, unlike)
}

// judgeUnlike looks at rows that must match the stored ones and do not, column by column.
func (s *conflictSearch) judgeUnlike(ctx context.Context, keys map[string]bool) error {
	pairs := s.pairs.existing(true)
	rows, err := s.pairWithStored(ctx, pairs, -1, func(key []byte) bool { return keys[string(key)] })
	telling := pairs.telling()
	for _, r := range rows {
		if !slices.ContainsFunc(telling, func(i int) bool {
			// A column that joined later is NULL in the rows before it.
			return !sameValue(r.source[i], r.stored[i], &pairs.to[i]) && (!s.grown || !r.stored[i].IsNull())
		}) {
			continue
		}
		if !s.rejectsConflicts() || s.pairs.keyedByLine() {
			return s.reusedInFile(ctx, r.key)
		}
		s.suspects[string(r.key)] = 2
	}
	return err
}

// maybeStored takes the unchecked keys, less those that the cache knows to be new.
func (s *conflictSearch) maybeStored(ctx context.Context) ([]keyCount, error) {
	unchecked := s.unchecked
	if s.unchecked = nil; s.job.Mode == Versions {
		return slices.DeleteFunc(unchecked, func(key keyCount) bool {
			_, verdict := s.latest.Find(key.spellings[0])
			return verdict == latest.Absent
		}), nil
	}
	if !s.scanned {
		return unchecked, nil
	}
	answer, err := s.lookup.Find(ctx, firstSpellings(unchecked))
	stored := unchecked[:0]
	for i, verdict := range answer.Verdicts {
		if verdict != lookup.New {
			stored = append(stored, unchecked[i])
		}
	}
	return stored, err
}

func firstSpellings(counts []keyCount) *lookup.Keys {
	keys := new(lookup.Keys)
	for _, count := range counts {
		keys.Add(count.spellings[0])
	}
	return keys
}

// storedValues returns for each key the hashes of its current rows, as a census makes them.
func (s *session) storedValues(ctx context.Context, keys *lookup.Keys) (hashes [][]uint64, err error) {
	if keys.Len() == 0 {
		return nil, nil
	}
	pairs, values := s.pairs.existing(true), new(census)
	stamps := s.pairs.stampReader()
	err = s.retry(ctx, func() error {
		hashes = make([][]uint64, keys.Len())
		numbers := make([]int64, keys.Len())
		columns := slices.Concat(pairs.to, stamps.columns)
		spelt, origin := pairs.spellings(keys)
		return blame("destination", s.destination.Fetch(ctx, columns, spelt, pairs.scope, func(position int, row table.Row) error {
			key, number := origin(position), stamps.read(row).number
			if number > numbers[key] {
				numbers[key], hashes[key] = number, nil
			}
			if number == numbers[key] {
				hashes[key] = append(hashes[key], values.hashValues(pairs, row[:len(pairs.to)]))
			}
			return nil
		}))
	})
	return hashes, err
}

// confirm asks a table for just the keys in doubt, where that spares a read of it
// all. If fewer rows come back than were read, it reads it all none the less.
func (s *conflictSearch) confirm(ctx context.Context) error {
	var rows int64
	c := &census{source: s.whole, values: true, each: func(key *keyCount) error {
		rows += key.source
		return s.judge(ctx, key)
	}}
	if s.files == nil && !s.sweeping() && s.doubts <= conflictsAtOnce && !s.pairs.keyLookedUp() {
		c.match = &connector.Keys{Columns: s.pairs.sourceKey(), Rows: sourceKeysOf(s.questions)}
		if err := s.takeCensus(ctx, c); err != nil || rows >= s.doubtedRows {
			return err
		}
		c.match = nil
	}
	return s.takeCensus(ctx, c)
}

func (s *conflictSearch) judge(ctx context.Context, key *keyCount) error {
	switch {
	case key.source < 2:
	case s.stopsAt(key):
		return s.duplicateError(ctx, s.whole, key.spellings[0])
	case key.conflicts() || s.job.Mode == Versions:
		for _, spelling := range key.spellings {
			s.suspects[string(spelling)] = key.source
		}
	}
	return nil
}

var errKeyReused = errors.New("the destination has this key with other values")

// reusedInFile is the error for a row of a file that is not the stored one.
func (s *conflictSearch) reusedInFile(ctx context.Context, key []byte) error {
	label := s.pairs.labelKey(key)
	if s.pairs.keyedByLine() {
		return fmt.Errorf("row %s: %w, so the file was overwritten; give each new file a name of its own, or set destination.key to columns that identify a row", label, errKeyReused)
	}
	names, err := s.filesWith(ctx, s.source, key)
	if err != nil {
		return err
	}
	return fmt.Errorf("row %s: %w than in %s; %s", label, errKeyReused, names, s.severalFilesRemedy())
}
