package sync

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"deltasync/internal/state"
	"deltasync/internal/table"
)

// columnRecord is what a run stores about its pairs, so that the next can tell
// what changed. It is part of the stored format.
type columnRecord struct {
	// Source tells whether the next run reads the same table or query.
	Source  string         `json:"source"`
	Columns []storedColumn `json:"columns"`
	// Grown says that a column has joined the pairs since the table's first run.
	Grown bool `json:"grown,omitempty"`
	// Keys is set for a source that numbers its keys.
	Keys *keyMark `json:"keys,omitempty"`
	// Unpaired are the columns that the run left out.
	Unpaired Unpaired `json:"unpaired,omitzero"`
	// TimeZone is that of the times with none, and empty for UTC.
	TimeZone string `json:"time_zone,omitempty"`
}

type storedColumn struct {
	Name string `json:"name"`
	// From is the source column, for a pair made by name.
	From string     `json:"from,omitempty"`
	Type string     `json:"type"`
	Size columnSize `json:"size"`
}

type columnSize struct {
	Kind      table.Kind `json:"kind"`
	Max       int64      `json:"max,omitempty"`
	Precision int        `json:"precision,omitempty"`
	Scale     int        `json:"scale,omitempty"`
	Length    int        `json:"length,omitempty"`
}

func sizeOf(t table.Type) columnSize {
	return columnSize{t.Kind, t.Max, t.Precision, t.Scale, t.Length}
}

// below reports whether a is the same kind as b, and holds less.
func (a columnSize) below(b columnSize) bool {
	less := func(x, y int) bool { return x != 0 && (y == 0 || x < y) }
	switch {
	case a.Kind != b.Kind:
		return false
	case a.Kind == table.Decimal:
		return less(a.Precision, b.Precision) || a.Precision != 0 && (a.Scale < b.Scale || a.Precision-a.Scale < b.Precision-b.Scale)
	}
	return a.Max < b.Max || a.Scale < b.Scale || less(a.Length, b.Length) || less(a.Precision, b.Precision)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

func (s *session) sourceDigest() string {
	return digest(s.sourceDB.Address(), s.source.Shape().Name, s.job.Source.Query)
}

// fingerprint covers what a plan copies, and what its bounds mean.
func (s *session) fingerprint() string {
	parts := []string{s.contents(), string(cmp.Or(s.job.Duplicates, s.job.Mode.plainDuplicates())), fmt.Sprint(s.job.Chunk.Rows), s.job.Changes.Cursor, string(s.job.Changes.Feed)}
	if s.chunk != nil {
		parts = append(parts, s.chunk.Name, s.chunk.Type.Native, s.chunk.Collation, fmt.Sprint(s.chunk.NotNull))
	}
	return digest(parts...)
}

// contents covers all that decides which rows and values a job copies.
func (s *session) contents() string {
	parts := []string{s.sourceDigest(), s.job.Source.from(s.job.Destination.When).Where, string(s.job.Mode)}
	for _, pair := range s.pairs.list() {
		parts = append(parts, pair.Destination, pair.DestinationType, pair.Source, pair.SourceType, fmt.Sprint(pair.Key))
	}
	for _, column := range s.pairs.key {
		parts = append(parts, column.Collation)
	}
	if zone := s.pairs.zone.storedName(); zone != "" && zone != undecidedZone {
		parts = append(parts, zone)
	}
	return digest(parts...)
}

// grownSince reports whether the pairs have a column that some earlier run lacked.
func (s *session) grownSince(last *state.Run) bool {
	var record columnRecord
	if last.Basis.TableID != s.destination.Shape().ID || json.Unmarshal([]byte(last.Columns), &record) != nil {
		return false
	}
	return record.Grown || slices.ContainsFunc(s.pairs.to, func(to table.Column) bool {
		return !slices.ContainsFunc(record.Columns, func(old storedColumn) bool { return old.Name == to.Name })
	})
}

func (s *session) recordColumns(grown bool) (string, error) {
	record := columnRecord{Source: s.sourceDigest(), Grown: grown, Keys: s.keyMark, Unpaired: s.pairs.unpaired, TimeZone: s.zoneToStore()}
	for i, to := range s.pairs.to {
		stored := storedColumn{Name: to.Name, Type: to.Type.Native, Size: sizeOf(to.Type)}
		if !s.pairs.fills[i].mapped {
			stored.From = s.pairs.from[i].Name
		}
		record.Columns = append(record.Columns, stored)
	}
	text, err := json.Marshal(record)
	return string(text), err
}

// checkDrift reports columns that were dropped or narrowed since the last run.
// A pair made by name would otherwise just stop being copied, without a word.
func (s *session) checkDrift(ctx context.Context, m *mistakes) error {
	if !s.tableExists() {
		return nil
	}
	runs, err := s.store.Runs(ctx, 1)
	if err != nil || len(runs) == 0 || runs[0].Basis.TableID != s.destination.Shape().ID {
		return err
	}
	var record columnRecord
	if err := json.Unmarshal([]byte(runs[0].Columns), &record); err != nil {
		return fmt.Errorf("state tables: the columns of run %s are damaged; run with --restart", runs[0].RunID)
	}
	s.checkZoneDrift(record.TimeZone, m)
	if record.Source == s.sourceDigest() {
		for _, old := range record.Columns {
			s.checkColumnDrift(old, m)
		}
	}
	return nil
}

func (s *session) checkColumnDrift(old storedColumn, m *mistakes) {
	const accept = "or accept that with one run with --restart"
	settings := s.job.Destination
	from, to := s.sourceColumns(), s.destinationColumns()
	inSource, inDestination := from.index(old.From) >= 0, to.index(old.Name) >= 0
	if i := slices.Index(namesOf(s.pairs.to), old.Name); i >= 0 && inDestination {
		now, source := s.pairs.to[i].Type, s.pairs.from[i].Type
		holdsSource := source.Kind == now.Kind && !source.Loose && !sizeOf(now).below(sizeOf(source))
		if sizeOf(now).below(old.Size) && !holdsSource {
			m.add("column %s was narrowed from %s to %s since the last run; widen it again, %s", old.Name, old.Type, now.Native, accept)
		}
		return
	}
	decided := to.lists(slices.Collect(maps.Keys(settings.Map)), old.Name) || len(settings.Columns) > 0
	switch {
	case old.From == "" || decided:
	case inDestination && !inSource:
		m.add("the source no longer has column %s, which filled %s; if it was renamed, add \"%[2]s: NEW_NAME\" to destination.map; if it was dropped, accept that with one run with --restart",
			old.From, old.Name)
	case inSource && !inDestination && !s.keeps(old.From):
		m.add("the destination no longer has column %s, which kept the source's %s; if it was renamed, add \"NEW_NAME: %[2]s\" to destination.map; if it was dropped, add it back, %[3]s",
			old.Name, old.From, accept)
	}
}

// keeps reports whether a source column fills one that the destination has today.
func (s *session) keeps(source string) bool {
	for i, to := range s.pairs.to {
		if s.pairs.from[i].Name == source && s.destinationColumns().index(to.Name) >= 0 {
			return true
		}
	}
	return false
}
