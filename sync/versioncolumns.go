package sync

import (
	"bytes"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"deltasync/internal/latest"
	"deltasync/internal/table"
)

// versionColumns are the columns of mode: versions, under their usual names.
var versionColumns = map[Generator]string{
	GenerateVersion: "ds_version", GenerateHash: "ds_hash", GenerateDeleted: "ds_deleted", GenerateNow: "ds_loaded_at",
}

// stamps reports whether g is one of the values that make a row a version.
func (g Generator) stamps() bool {
	return g == GenerateVersion || g == GenerateHash || g == GenerateDeleted
}

// withVersionColumns maps each version column that a job's map has not renamed.
func withVersionColumns(given map[string]Mapping) map[string]Mapping {
	all := make(map[string]Mapping)
	for generator, usual := range versionColumns {
		all[usual] = Mapping{Generate: generator}
	}
	for name, mapping := range given {
		delete(all, versionColumns[mapping.Generate])
		delete(all, strings.ToLower(name))
	}
	maps.Copy(all, given)
	return all
}

func (p *pairer) isVersionColumn(name string) bool {
	for mapped, f := range p.mapped {
		if p.job.Mode == Versions && p.to.unquote(mapped) == name && (f.Generate.stamps() || versionColumns[f.Generate] == mapped) {
			return true
		}
	}
	return false
}

// designVersionColumns adds to lacking the version columns of a table that is adopted.
func (p *pairer) designVersionColumns(lacking []table.Column) []table.Column {
	var statements []string
	for _, mapped := range slices.Sorted(maps.Keys(p.mapped)) {
		name := p.to.unquote(mapped)
		if !p.tableExists() || !p.isVersionColumn(name) || len(p.to.named(name)) > 0 {
			continue
		}
		column, err := p.destination.Dialect().Design(table.Column{Name: name, Type: madeType(p.mapped[mapped].Mapping)}, false)
		if err != nil {
			p.m.add("column %s: %v", name, err)
			continue
		}
		lacking, statements = append(lacking, column), append(statements, p.destination.Dialect().AddColumn(column))
	}
	if settings := p.job.Destination; len(statements) > 0 && !settings.Create && settings.NewColumns != AddColumns && !p.forScript {
		p.m.add("mode: versions needs columns that the destination lacks; set destination.create to have them added, or run: %s",
			strings.Join(statements, "; "))
	}
	return lacking
}

// checkMode finds a table of versions under a job that does not keep them.
func (p *pairer) checkMode() {
	unfilled := func(generator Generator) bool {
		found := p.to.named(versionColumns[generator])
		if len(found) != 1 {
			return false
		}
		_, filled := p.fills[found[0].Name]
		return !filled
	}
	if p.job.Mode == Versions || !unfilled(GenerateVersion) || !unfilled(GenerateHash) {
		return
	}
	p.m.add("the destination has the columns of row versions, such as ds_version, and the job would not fill them; set mode: versions")
	for generator, name := range versionColumns {
		if unfilled(generator) {
			p.fills[p.to.named(name)[0].Name] = reported
		}
	}
}

// needsRanges reports whether a paused job would never get further if it were
// read from the front each time, since its first rows may always have changed.
func (j Job) needsRanges() bool { return j.Mode == Versions && j.StopAfter > 0 }

// checkVersions finds what keeps a table from holding several versions of a key.
func (p *pairer) checkVersions(pairs *pairing) {
	if p.job.Mode != Versions {
		return
	}
	if p.job.needsRanges() && p.chunk == nil {
		p.m.add("stop_after: with mode: versions a source that has no index could never resume; set chunk.column")
	}
	for _, generator := range []Generator{GenerateVersion, GenerateHash, GenerateDeleted} {
		count := 0
		for _, mapping := range p.job.Destination.Map {
			if mapping.Generate == generator {
				count++
			}
		}
		if count != 1 {
			p.m.add("destination.map: mode: versions needs one column with {generate: %s}, and has %d", generator, count)
		}
	}
	for _, index := range p.destination.Shape().Indexes {
		if index.Unique && index.Seekable && !slices.ContainsFunc(index.Columns, func(name string) bool { return !slices.Contains(p.key, name) }) {
			p.m.add("mode: versions: the unique index %s allows a key one row only; replace it with one on (%s)",
				index.Name, strings.Join(pairs.uniqueNames(), ", "))
		}
	}
}

// uniqueNames returns the columns that tell the destination's rows apart.
func (p *pairing) uniqueNames() []string {
	names := slices.Clone(p.keyNames)
	for _, made := range p.made {
		if made.Generate == GenerateVersion {
			names = append(names, made.to.Name)
		}
	}
	return names
}

// stamped returns what a version column holds for a row.
func (c *madeColumn) stamped(s *stamp, scratch *table.Scratch) (table.Value, error) {
	v := table.IntValue(s.number)
	switch {
	case c.Generate == GenerateDeleted:
		v = table.BoolValue(s.deleted)
	case c.Generate == GenerateHash && c.to.Type.Kind == table.Text:
		v = table.Value{Kind: table.Text, Bytes: scratch.Keep(hex.AppendEncode(scratch.Tail(), s.hash[:]))}
	case c.Generate == GenerateHash:
		v = table.Value{Kind: table.Binary, Bytes: s.hash[:]}
	}
	return table.Convert(v, &table.Type{Kind: v.Kind}, &c.to.Type, scratch)
}

// stampReader reads the version columns at the end of stored rows.
type stampReader struct {
	// columns are those of them that the table has today.
	columns []table.Column
	holds   []Generator
	scratch table.Scratch
}

func (p *pairing) stampReader() *stampReader {
	r := new(stampReader)
	for _, made := range p.made {
		if made.Generate.stamps() && !slices.Contains(namesOf(p.lacking), made.to.Name) {
			r.columns, r.holds = append(r.columns, made.to), append(r.holds, made.Generate)
		}
	}
	return r
}

var versionType, deletedType = madeType(Mapping{Generate: GenerateVersion}), madeType(Mapping{Generate: GenerateDeleted})

// read gives zeros for what a row lacks, as one from before the table was adopted does.
func (r *stampReader) read(row table.Row) (s stamp) {
	r.scratch.Reset()
	for i, v := range row[len(row)-len(r.columns):] {
		switch from := &r.columns[i].Type; {
		case r.holds[i] == GenerateVersion:
			if number, err := table.Convert(v, from, &versionType, &r.scratch); err == nil {
				s.number = number.Int
			}
		case r.holds[i] == GenerateDeleted:
			deleted, err := table.Convert(v, from, &deletedType, &r.scratch)
			s.deleted = err == nil && deleted.Int != 0
		case v.Kind == table.Text:
			if hash, err := hex.AppendDecode(r.scratch.Tail(), bytes.TrimSpace(v.Bytes)); err == nil {
				copy(s.hash[:], hash)
			}
		default:
			copy(s.hash[:], v.Bytes)
		}
	}
	return s
}

// noHash is the hash of a stored row that has none.
var noHash latest.Hash
