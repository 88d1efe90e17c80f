package sync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/lookup"
)

var errDuplicate = errors.New("the source has this key more than once")

// duplicateRemedy allows for keys that only the destination's rounding makes equal.
func (p *pairing) duplicateRemedy() string {
	const usual = "correct the source, add columns to destination.key, or set duplicates: first to keep only one of the rows"
	for i, to := range p.key {
		if rounds(p.from[i].Type, to.Type) {
			return fmt.Sprintf("column %s (%s) rounds its times, so if they differ in the source, give it more digits of seconds; otherwise %s", to.Name, to.Type.Native, usual)
		}
	}
	return usual
}

// plainDuplicates is the setting whose ranges and feed work as they do with none.
func (m Mode) plainDuplicates() Duplicates {
	if m == Versions {
		return FailOnDuplicates
	}
	return KeepFirst
}

// rejectsConflicts reports whether the second row of a key goes to the rejects file.
func (s *session) rejectsConflicts() bool {
	return s.job.Duplicates == RejectDuplicates || s.job.Duplicates == "" && s.job.Mode != Versions && s.job.Rejects.File != ""
}

// stopsAt reports whether the source's rows for key fail the run.
func (s *session) stopsAt(key *keyCount) bool {
	return key.source > 1 && (s.job.Duplicates == FailOnDuplicates || s.job.Duplicates == "" && !s.rejectsConflicts() && key.conflicts())
}

// drops counts a row whose key the destination has, and reports whether it is one.
func (p *pass) drops(key []byte, verdict lookup.Verdict, c *counts) bool {
	switch {
	case verdict == lookup.New:
		return false
	// A key comes again without being a duplicate if an earlier pass or a feed inserted
	// it, or its row has moved to another range.
	case verdict == lookup.Present || p.unique || p.job.Mode != Versions && (p.used || p.feed != nil):
		c.skipped++
		p.skippedKeys.add(key)
	default:
		if c.duplicates++; c.duplicate == "" {
			c.duplicate = p.pairs.labelKey(key)
		}
	}
	return true
}

func (s *session) duplicateError(ctx context.Context, source connector.Source, key []byte) error {
	names, err := s.filesWith(ctx, source, key)
	switch label := s.pairs.labelKey(key); {
	case err != nil:
		return err
	case len(names) > 1:
		return fmt.Errorf("row %s: %w, in %s; %s", label, errDuplicate, names, s.severalFilesRemedy())
	default:
		return fmt.Errorf("row %s: %w; %s", label, errDuplicate, s.pairs.duplicateRemedy())
	}
}

func (s *session) severalFilesRemedy() string {
	const inKey = "if each file has keys of its own, add a {generate: file_name} column to destination.key"
	if s.job.Mode == Versions {
		return "all the files are read as one table, so if each is a snapshot, leave only the newest in source.file; " + inKey
	}
	return "if each file is a snapshot, set mode: versions and leave only the newest in source.file; " + inKey
}

type fileNames []string

func (n fileNames) String() string { return strings.Join(n[:min(len(n), 2)], " and ") }

// filesWith names the files that have a key, if the source is one of files.
func (s *session) filesWith(ctx context.Context, source connector.Source, key []byte) (names fileNames, err error) {
	files, ok := source.(connector.Files)
	if !ok || len(files.Names()) == 1 {
		if ok {
			names = files.Names()
		}
		return names, nil
	}
	converter, columns := s.pairs.converter(), append(s.pairs.sourceKey(), files.FileName())
	err = s.withReferences(s.paced(source))(ctx, connector.Selection{Columns: columns}, func(row table.Row) error {
		if converter.convertKey(row) == nil && slices.Equal(converter.encoded, key) {
			names = slices.Compact(append(names, string(row[len(columns)-1].Bytes)))
		}
		return nil
	})
	return names, err
}

// duplicateCheck is a pass's one search for conflicts.
type duplicateCheck struct {
	mu   sync.Mutex
	done bool
	err  error
}

// checkDuplicates searches for conflicts before any write. New files are spared that
// read until one of their rows is about to be skipped.
func (p *pass) checkDuplicates(ctx context.Context) error {
	newFiles := p.files != nil && p.job.Mode != Versions && p.job.Duplicates != FailOnDuplicates &&
		!(p.files.recorded && p.pairs.keyedByLine())
	if newFiles && p.job.Duplicates != KeepFirst {
		p.skippedKeys = p.newSkippedKeys()
	}
	return p.checkSkipped(ctx, !newFiles)
}

// checkSkipped precedes each commit. It waits for a search that is under way, and
// makes the search if it is now needed.
func (p *pass) checkSkipped(ctx context.Context, needed bool) error {
	check := &p.duplicateCheck
	check.mu.Lock()
	defer check.mu.Unlock()
	if check.done || !needed {
		return check.err
	}
	check.done = true
	if p.job.Duplicates == KeepFirst && p.job.Mode != Versions || p.unique {
		return nil
	}
	check.err = p.stage(ctx, "find duplicates", &p.tally.source, p.findConflicts)
	return check.err
}

// unsuspected reports whether no row of the pass is due for syncSuspects.
func (p *pass) unsuspected() bool {
	p.duplicateCheck.mu.Lock()
	defer p.duplicateCheck.mu.Unlock()
	return len(p.suspects) == 0
}

// uniqueInSource reports whether an index of the source rules out duplicates.
func (s *session) uniqueInSource() bool {
	var distinct []string
	for i, from := range s.pairs.from[:len(s.pairs.key)] {
		if from.SQL == "" && from.NotNull && s.staysDistinct(i) {
			distinct = append(distinct, from.Name)
		}
	}
	return slices.ContainsFunc(s.source.Shape().Indexes, func(index table.Index) bool {
		return index.Unique && index.Seekable && !slices.ContainsFunc(index.Columns, func(name string) bool { return !slices.Contains(distinct, name) })
	})
}

// staysDistinct reports whether the destination tells apart all the values of a
// key part that the source does.
func (s *session) staysDistinct(part int) bool {
	from, to := &s.pairs.from[part], &s.pairs.to[part]
	switch kind := from.Type.Kind; {
	case s.pairs.key[part].Spelling.Time && (from.Type.Loose || kind == table.Text):
		return false
	case s.keepsApart(part):
		return true
	case from.Type.Dialect == to.Type.Dialect && from.Type.Native == to.Type.Native && from.Collation == to.Collation:
		// A PostgreSQL collation's name means the same only within one database.
		return s.sourceDB == s.destinationDB || from.Type.Dialect != "postgres" || to.Equality == table.Bytewise
	case kind == table.Text && to.Type.Kind == table.Text:
		return to.Equality == table.Bytewise && (from.PadSpace || !to.PadSpace) || from.Type.Dialect == "sqlserver" && from.Collation == to.Collation
	case from.Type.Loose:
		return false
	case kind == table.Timestamp || kind == table.Instant:
		return kind == to.Type.Kind && to.Type.Scale > from.Type.Scale
	default:
		// These convert exactly or not at all.
		return kind == table.Int || kind == table.Decimal || kind == table.UUID || kind == table.Date
	}
}

// syncSuspects reads the rows of the suspects together, since what becomes of each
// must not depend on ranges. For Versions it chooses one. Otherwise the ranges have
// stored one, and it rejects those that differ from that.
func (p *pass) syncSuspects(ctx context.Context) error {
	if len(p.suspects) == 0 {
		return nil
	}
	b, converter := p.newBatch(), p.pairs.converter()
	defer b.close()
	b.unfiltered = true
	source, add := p.whole, b.add
	if p.job.Mode != Versions {
		stored, err := p.storedSuspects(ctx)
		if err != nil {
			return err
		}
		source, add = p.source, b.refuseUnlike(stored)
	}
	if err := p.retry(ctx, func() error {
		b.reset(counts{})
		return p.inTurn(ctx, "fetch", &p.tally.source, func(ctx context.Context) error {
			return p.withReferences(p.paced(source))(ctx, connector.Selection{Columns: p.pairs.from}, func(row table.Row) error {
				if converter.convertKey(row) != nil || p.suspects[string(converter.encoded)] == 0 {
					return nil
				}
				return add(row)
			})
		})
	}); err != nil {
		return err
	}
	if p.job.Mode == Versions {
		return p.deliverRead(ctx, destiny{}, b)
	}
	// The ranges have counted these rows already, as duplicates or as skipped.
	uncounted := min(max(int64(len(b.refusals))-p.tally.summary.Duplicates, 0), p.tally.summary.Skipped)
	b.counts = counts{duplicates: uncounted, skipped: -uncounted}
	return p.deliver(ctx, destiny{}, b)
}

// storedSuspects returns the stored values of the suspects that still have a row to reject.
func (p *pass) storedSuspects(ctx context.Context) (map[string][]uint64, error) {
	var keys lookup.Keys
	for _, key := range slices.Sorted(maps.Keys(p.suspects)) {
		if p.rejectedKeys.count(key) < p.suspects[key]-1 {
			keys.Add([]byte(key))
		}
	}
	hashes, err := p.storedValues(ctx, &keys)
	stored := make(map[string][]uint64)
	for i, some := range hashes {
		stored[string(keys.At(i))] = some
	}
	return stored, err
}

// refuseUnlike returns an add that keeps only the rows that differ from a stored one.
func (b *batch) refuseUnlike(stored map[string][]uint64) func(table.Row) error {
	c, compared := b.converter, b.pass.pairs.existing(true)
	values, row := new(census), make(table.Row, len(compared.to))
	positions := make([]int, len(row))
	for i, column := range compared.to {
		positions[i] = slices.Index(namesOf(c.to), column.Name)
	}
	return func(source table.Row) error {
		if c.convertKey(source) != nil || len(stored[string(c.encoded)]) == 0 {
			return nil
		}
		if c.convertRest(source) == nil {
			for i, position := range positions {
				row[i] = c.row[position]
			}
			if slices.Contains(stored[string(c.encoded)], values.hashValues(compared, row)) {
				return nil
			}
		}
		return b.refuse(source, refusal{reason: errDuplicate}, nil)
	}
}

// keyTally counts rows by their key. It is safe for concurrent use.
type keyTally struct {
	mu   sync.Mutex
	rows map[string]int64
}

func (t *keyTally) add(key []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows = make(map[string]int64)
	}
	t.rows[string(key)]++
}

func (t *keyTally) count(key string) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rows[key]
}
