package sync

import (
	"context"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/reference"
	"deltasync/internal/table"
)

// references are a session's reference tables. A Runner hands them from run to run.
type references struct {
	// databases, by URL, are open beside the source's and the destination's. A probe
	// runs within a read of the source, and must never wait for its connection.
	databases map[string]connector.Database
	// set is nil for a job with no lookups. Each resolve makes a new one.
	set *reference.Set
}

// forget ends each pass, since the next one reads newer rows of the source.
func (r *references) forget() {
	if r.set != nil {
		r.set.Forget()
	}
}

func (r *references) close() {
	r.forget()
	for _, db := range r.databases {
		_ = db.Close() // it was only read
	}
	r.databases = nil
}

// takeMisses is nil for a job with no lookups.
func (r *references) takeMisses() map[string]int64 {
	if r.set == nil {
		return nil
	}
	return r.set.TakeMisses()
}

func (r *references) skip() bool { return r.set != nil && r.set.Skips() }

func (s *session) connectReference(ctx context.Context, url string) (connector.Database, error) {
	if db := s.references.databases[url]; db != nil {
		return db, nil
	}
	db, err := s.connect(ctx, url, url == s.job.Destination.URL && s.job.Destination.Create)
	if err != nil {
		return nil, err
	}
	if s.references.databases == nil {
		s.references.databases = make(map[string]connector.Database)
	}
	s.references.databases[url] = db
	return db, nil
}

// withReferences fills in the looked-up columns of what next reads.
func (s *session) withReferences(next reader) reader {
	set := s.references.set
	if set == nil {
		return next
	}
	return func(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
		reading := reference.Reading{Read: next, Selection: selection, Blocks: s.source.Blocks()}
		// A feed names rows for as long as it is followed, and so outlasts any cache.
		reading.Fresh = s.feed != nil && selection.Span == nil && selection.Match != nil
		if !s.job.hasChanges() {
			reading.Rows = s.source.Shape().Rows
		}
		return set.Read(ctx, reading, each)
	}
}

// keyLookedUp reports whether a reference decides some part of the key.
func (p *pairing) keyLookedUp() bool {
	return slices.ContainsFunc(p.from[:len(p.key)], reference.Virtual)
}

// sourceKey returns what is read for the key, and then the inputs of its lookups.
// The source finds a row again by these.
func (p *pairing) sourceKey() []table.Column {
	return append(slices.Clip(p.from[:len(p.key)]), p.from[len(p.to):]...)
}

// appendSourceKey encodes the sourceKey of a whole row, for the state tables. A
// looked-up value is left NULL, since it may be another by the time it is read.
func (p *pairing) appendSourceKey(dst []byte, row table.Row) []byte {
	if len(row) == 0 || !p.keyLookedUp() {
		return table.AppendRow(dst, row[:min(len(row), len(p.key))])
	}
	for i := range p.key {
		part := row[i : i+1]
		if reference.Virtual(p.from[i]) {
			part = table.Row{{}}
		}
		dst = table.AppendRow(dst, part)
	}
	return table.AppendRow(dst, row[len(p.to):])
}
