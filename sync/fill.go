package sync

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// fill is what goes into one destination column.
type fill struct {
	Mapping
	// from is the source's column or expression, or a looked-up one, for a Mapping that has one.
	from table.Column
	// localize is set where a time may need a zone other than UTC.
	localize localize
	// shown is a Lookup's settings.
	shown string
	// mapped is false for a pair made by name.
	mapped bool
	faulty bool
}

// copied reports whether the column's values come with the source's rows.
func (f fill) copied() bool {
	return f.Column != "" || f.SQL != "" || f.Generate.places() || f.Lookup != nil
}

// String shows f as a job file would.
func (f fill) String() string {
	switch {
	case f.Lookup != nil:
		return f.shown
	case f.Generate != "":
		return fmt.Sprintf("{generate: %s}", f.Generate)
	case f.SQL != "":
		return fmt.Sprintf("{sql: %q}", f.SQL)
	case f.Value != nil:
		return fmt.Sprintf("{value: %q}", *f.Value)
	}
	return f.from.Name
}

// readMap resolves the source's side of each entry in map.
func (p *pairer) readMap(ctx context.Context) error {
	p.references.forget()
	p.references.set = nil
	for _, name := range slices.Sorted(maps.Keys(p.job.Destination.Map)) {
		f, err := p.resolveEntry(ctx, "destination.map."+name, p.job.Destination.Map[name], 0)
		if err != nil {
			return err
		}
		if !f.faulty {
			p.mapped[name] = f
		}
	}
	return nil
}

// resolveEntry resolves an entry of map, or of the match of a lookup at some depth.
func (p *pairer) resolveEntry(ctx context.Context, setting string, entry Mapping, depth int) (fill, error) {
	f, before := fill{Mapping: entry, mapped: true}, len(*p.m)
	switch {
	case !entry.single():
		p.m.add("%s: give exactly one of a source column, sql, value, default, generate and lookup", setting)
	case f.Lookup != nil:
		return p.resolveLookup(ctx, setting+".lookup", f.Lookup, depth)
	case f.Column != "":
		f.from, _ = p.from.find(setting, f.Column, p.m)
	case f.SQL != "":
		var err error
		f.from, err = p.source.Expression(ctx, f.SQL)
		if err := p.m.note(setting, err); err != nil {
			return f, blame("source", err)
		}
	case f.Generate.places():
		f.from = p.placeColumn(f.Generate, setting, p.m)
	case f.Generate.stamps() && p.job.Mode != Versions:
		p.m.add("%s: {generate: %s} needs mode: versions", setting, f.Generate)
	case f.Generate != "":
		oneOf(p.m, setting+".generate", f.Generate,
			GenerateUUID, GenerateNow, GenerateLocalNow, GenerateRunID, GenerateFileName, GenerateLine,
			GenerateVersion, GenerateHash, GenerateDeleted)
	}
	f.faulty = len(*p.m) > before
	return f, nil
}

// readAs returns what to read for f, so that a file's text is parsed as this type.
func (p *pairer) readAs(f fill, to table.Type) table.Column {
	if files, ok := p.source.(connector.Files); ok && f.Lookup == nil {
		return files.As(f.from, to)
	}
	return f.from
}
