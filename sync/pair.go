package sync

import (
	"context"
	"maps"
	"slices"
	"strings"

	"deltasync/internal/table"
)

// pairer works out a pairing, and collects all that is wrong with it.
type pairer struct {
	*session
	m        *mistakes
	from, to columnSet
	// mapped holds the sound entries of map, by the names that the job gives them.
	mapped map[string]fill
	// fills is by destination column.
	fills map[string]fill
	key   []string
	// timeZone finds zone at its first call, since most jobs never need it.
	timeZone func() *timeZone
	zone     *timeZone
}

// pair decides what fills each destination column.
func (s *session) pair(ctx context.Context, m *mistakes) (*pairing, error) {
	p := &pairer{
		session: s, m: m, mapped: map[string]fill{}, fills: map[string]fill{},
		from: s.sourceColumns(), to: s.destinationColumns(),
	}
	var zoneErr error
	p.timeZone = func() *timeZone {
		if p.zone == nil {
			p.zone, zoneErr = s.findTimeZone(ctx)
		}
		return p.zone
	}
	if err := p.readMap(ctx); err != nil {
		return nil, err
	}
	lacking := p.designVersionColumns(p.designLacking())
	p.to.columns = slices.Concat(p.to.columns, lacking)
	p.applyMap()
	p.pairByName()
	p.chooseKey()
	p.checkKeyLookups()
	p.dropUnwanted()
	p.checkMode()
	pairs := p.build()
	pairs.lacking, pairs.unpaired = lacking, p.unpaired(pairs)
	p.checkVersions(pairs)
	pairs.zone = p.zone
	return pairs, zoneErr
}

// reported stands for a column whose mistake is on the list, so that it causes no more.
var reported = fill{mapped: true, faulty: true}

func (p *pairer) applyMap() {
	for _, name := range slices.Sorted(maps.Keys(p.job.Destination.Map)) {
		f, sound := p.mapped[name]
		if !p.tableExists() && (!sound || f.Default) {
			continue
		}
		setting := "destination.map." + name
		to, found := p.to.find(setting, name, p.m)
		if !found {
			continue
		}
		switch _, twice := p.fills[to.Name]; {
		case twice:
			p.m.add("%s: column %s is mapped twice; keep one entry", setting, to.Name)
		case !sound:
			f = reported
		case to.Computed && !f.Default:
			p.m.add("%s: the database computes %s; remove it from map", setting, to.Name)
			f = reported
		}
		p.fills[to.Name] = f
	}
}

func (p *pairer) pairByName() {
	for _, to := range p.to.columns {
		if _, mapped := p.fills[to.Name]; mapped || to.Computed {
			continue
		}
		found := p.from.named(to.Name)
		switch {
		case len(found) == 0:
		case len(found) > 1 && p.wanted(to):
			p.m.add("column %s: the source has %s; say which in destination.map", to.Name, strings.Join(namesOf(found), " and "))
			p.fills[to.Name] = reported
		case found[0].Name == to.Name || len(p.to.named(found[0].Name)) == 1 && p.to.named(found[0].Name)[0].Name == to.Name:
			p.fills[to.Name] = fill{Mapping: Mapping{Column: found[0].Name}, from: found[0]}
		case len(p.to.named(found[0].Name)) > 1 && p.wanted(to):
			p.m.add("column %s: the source's %s matches several columns; say which it fills in destination.map", to.Name, found[0].Name)
			p.fills[to.Name] = reported
		}
	}
}

func (p *pairer) wanted(to table.Column) bool {
	settings := p.job.Destination
	return len(settings.Columns) == 0 || p.to.lists(settings.Columns, to.Name) || p.to.lists(settings.Key, to.Name)
}

func (p *pairer) chooseKey() {
	const setting = "destination.key"
	for _, name := range p.job.Destination.Key {
		to, found := p.to.find(setting, name, p.m)
		if !found {
			continue
		}
		switch f, filled := p.fills[to.Name]; {
		case slices.Contains(p.key, to.Name):
			p.m.add("%s: %s is named twice", setting, to.Name)
		case f.faulty:
		case !filled || f.Default:
			p.m.add("%s: nothing fills %s; pair it with a source column in destination.map (--map %s=COLUMN)", setting, to.Name, to.Name)
			p.fills[to.Name] = reported
		case f.Generate != "" && !f.copied():
			p.m.add("%s: %s is generated, so no row would ever match; use the columns that identify a source row", setting, to.Name)
		default:
			p.key = append(p.key, to.Name)
		}
	}
	if len(p.job.Destination.Key) > 0 {
		return
	}
	primary := primaryKey(p.source.Shape())
	if len(primary) == 0 {
		p.m.add("%s: the source has no primary key; name the columns that identify a row (--key)", setting)
	}
	for _, name := range primary {
		if filled := p.filledFrom(name); len(filled) == 1 {
			p.key = append(p.key, filled[0])
		} else {
			p.m.add("%s: the source's primary key column %s fills %d destination columns; name the key (--key), and pair it in destination.map (--map)",
				setting, name, len(filled))
		}
	}
}

// filledFrom returns the columns that a source column fills: through map if it
// fills any that way, and otherwise by name.
func (p *pairer) filledFrom(source string) []string {
	var mapped, named []string
	for name, f := range p.fills {
		switch {
		case f.Column == "" || f.from.Name != source:
		case f.mapped:
			mapped = append(mapped, name)
		default:
			named = append(named, name)
		}
	}
	if len(mapped) > 0 {
		return mapped
	}
	return named
}

// dropUnwanted undoes the pairs by name that identity and columns rule out.
func (p *pairer) dropUnwanted() {
	var only []string
	for _, name := range p.job.Destination.Columns {
		to, found := p.to.find("destination.columns", name, p.m)
		if _, filled := p.fills[to.Name]; found && !filled {
			p.m.add("destination.columns: nothing fills %s; pair it in destination.map, or remove it from the list", to.Name)
			p.fills[to.Name] = reported
		}
		only = append(only, to.Name)
	}
	for _, to := range p.to.columns {
		unwanted := to.Identity || len(only) > 0 && !slices.Contains(only, to.Name)
		if unwanted && !p.fills[to.Name].mapped && !slices.Contains(p.key, to.Name) {
			delete(p.fills, to.Name)
		}
	}
}

// build checks each fill against its column, and lays out the pairing.
func (p *pairer) build() *pairing {
	pairs := &pairing{keyNames: p.key, triggers: len(p.destination.Shape().Triggers) > 0}
	for _, name := range p.key {
		p.place(pairs, p.to.named(name)[0], true)
	}
	if pairs.key = table.Key(slices.Clip(pairs.to)); p.job.Mode != Versions {
		pairs.allowSpellings()
	}
	for _, to := range p.to.columns {
		if !slices.Contains(p.key, to.Name) {
			p.place(pairs, to, false)
		}
	}
	if pairs.keyLookedUp() {
		pairs.from = append(pairs.from, p.references.set.Inputs(pairs.from[:len(pairs.key)])...)
	}
	switch {
	case len(p.key) > 0 && len(p.key) == len(p.job.Destination.Key) && len(pairs.key) == 0:
		p.m.add("destination.key: it holds only constants; add the columns that identify a source row")
	case len(p.key) > mostKeyColumns:
		p.m.add("destination.key: %d columns are over the limit of %d", len(p.key), mostKeyColumns)
	}
	if len(p.fills) > mostColumns {
		p.m.add("%d columns are over the limit of %d; choose some with destination.columns", len(p.fills), mostColumns)
	}
	return pairs
}

func (p *pairer) place(pairs *pairing, to table.Column, key bool) {
	f, filled := p.fills[to.Name]
	if key && to.Equality == table.Incomparable {
		p.m.add("destination.key: the database cannot compare %s (%s); use another column", to.Name, to.Type.Native)
	}
	switch {
	case f.faulty:
	case !filled || f.Default:
		// A trigger may fill the column, which the job can say with default.
		if to.NotNull && !to.HasDefault && !to.Identity && !to.Computed && (!f.Default || !pairs.triggers) {
			p.m.add("column %s is NOT NULL and nothing fills it; add it to destination.map, or give it a default", to.Name)
		}
	case to.Type.Kind == table.Unsupported:
		p.m.add("column %s: %s cannot be written; leave it out with {default: true} in destination.map, or copy it to a text column%s",
			to.Name, to.Type.Native, castHint(f.from))
	case f.copied():
		f.from = p.readAs(f, to.Type)
		p.checkTypes(f, to)
		f.localize = p.localizer("column "+to.Name, &f.from, to.Type, key)
		pairs.from, pairs.to = append(pairs.from, f.from), append(pairs.to, to)
		pairs.fills = append(pairs.fills, f)
	default:
		f.Value = p.localConstant("destination.map."+to.Name, f.Value, to.Type)
		if err := pairs.addMade(to, f.Mapping, key); err != nil {
			p.m.add("destination.map.%s: %v; change the value or the column's type", to.Name, err)
		}
	}
}

func (p *pairer) checkTypes(f fill, to table.Column) {
	switch from, setting := f.from, "destination.map."+to.Name; {
	case f.Lookup != nil && !table.Convertible(&from.Type, &to.Type):
		p.m.add("%s.lookup.take: %s cannot convert to %s; take another column, or cast it in a query", setting, from.Type.Native, to.Type.Native)
	case f.Lookup != nil && f.Lookup.Missing == ValueOnMissing && f.Lookup.Value == nil && to.NotNull && len(p.destination.Shape().Triggers) == 0:
		p.m.add("%s.lookup.missing: %v; give a value, or let the column be NULL", setting, errNull)
	case f.Lookup != nil:
		p.fitSubstitute(setting, f, to)
	case from.Type.Kind == table.Unsupported:
		p.m.add("column %s: %s cannot be read; map it%s, or leave it out with {default: true}", to.Name, from.Type.Native, castHint(from))
	case !table.Convertible(&from.Type, &to.Type):
		p.m.add("column %s: %s cannot convert to %s; cast it with {sql: …} in destination.map, or leave it out with {default: true}",
			to.Name, from.Type.Native, to.Type.Native)
	}
}

func castHint(from table.Column) string {
	if from.Type.Cast == "" {
		return " with {sql: …}"
	}
	return ` with {sql: "` + from.Type.Cast + `"}`
}
