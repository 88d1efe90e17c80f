package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// designLacking returns the columns that create or new_columns: add will make.
// A source column that map sends elsewhere is taken as renamed, not as lacking.
func (p *pairer) designLacking() []table.Column {
	settings, creating := p.job.Destination, !p.tableExists()
	if !creating && settings.NewColumns == IgnoreColumns {
		return nil
	}
	var lacking []table.Column
	for _, want := range p.wantedColumns(creating) {
		if p.destinationHas(want) {
			continue
		}
		key, twin := p.inKey(want), cmp.Or(p.namesake(p.to.columns, want.name), p.namesake(lacking, want.name))
		switch {
		case !creating && p.isVersionColumn(want.name):
		case !creating && settings.NewColumns == FailOnColumns:
			p.m.add("the destination lacks column %s; add it, pair it with its other name in destination.map, or set destination.new_columns to add or ignore", want.name)
		case !creating && key:
			// Old rows would have NULL there, so every row would seem new.
		case twin != "":
			p.m.add("columns %s and %s would have the same name in the destination; map one to another name", twin, want.name)
		case want.from.Type.Kind == table.Unsupported:
			p.m.add("column %s: %s cannot be read; map it%s, or choose the others with destination.columns",
				want.name, want.from.Type.Native, castHint(want.from))
		default:
			want.from.Name, want.from.SQL, want.from.NotNull = want.name, "", want.from.NotNull && creating
			column, err := p.destination.Dialect().Design(want.from, key)
			if err != nil {
				p.m.add("column %s: %v", want.name, err)
				continue
			}
			lacking = append(lacking, column)
		}
	}
	return lacking
}

// destinationHas does not take the column of ab for that of a_b, in a source that has both.
func (p *pairer) destinationHas(want wantedColumn) bool {
	return slices.ContainsFunc(p.to.named(want.name), func(to table.Column) bool {
		return to.Name == want.name || want.name != want.from.Name || p.from.index(to.Name) < 0
	})
}

// namesake returns the column whose name the destination cannot tell from this one.
func (p *pairer) namesake(columns []table.Column, name string) string {
	if fold := p.destination.Shape().FoldName; fold != nil {
		for _, column := range columns {
			if fold(column.Name) == fold(name) {
				return column.Name
			}
		}
	}
	return ""
}

// wantedColumn is a column that the destination should have, and what it is like.
type wantedColumn struct {
	name string
	from table.Column
}

// wantedColumns keeps the source's order, and ends with what only map names.
func (p *pairer) wantedColumns(creating bool) []wantedColumn {
	settings := p.job.Destination
	allMapped, sound := slices.Collect(maps.Keys(settings.Map)), slices.Sorted(maps.Keys(p.mapped))
	var wanted []wantedColumn
	for _, from := range p.from.columns {
		renamed := false
		for _, name := range sound {
			if f := p.mapped[name]; f.Column != "" && f.from.Name == from.Name {
				wanted, renamed = append(wanted, wantedColumn{p.to.unquote(name), from}), true
			}
		}
		want := wantedColumn{from.Name, from}
		listed := p.to.lists(settings.Columns, from.Name) || p.to.lists(settings.Key, from.Name)
		if !p.to.lists(allMapped, from.Name) && (listed || !renamed && (len(settings.Columns) == 0 || creating && p.inKey(want))) {
			wanted = append(wanted, want)
		}
	}
	for _, name := range sound {
		switch f := p.mapped[name]; {
		case f.copied() && f.Column == "":
			wanted = append(wanted, wantedColumn{p.to.unquote(name), f.from})
		case f.Value != nil || f.Generate != "":
			wanted = append(wanted, wantedColumn{p.to.unquote(name), table.Column{Type: madeType(f.Mapping), NotNull: true}})
		}
	}
	return wanted
}

func (p *pairer) inKey(want wantedColumn) bool {
	if key := p.job.Destination.Key; len(key) > 0 {
		return p.to.lists(key, want.name)
	}
	return slices.Contains(primaryKey(p.source.Shape()), want.from.Name)
}

// schemaChanges returns the statements that give the destination what it lacks.
func (s *session) schemaChanges() []string {
	if !s.tableExists() {
		return s.destination.Dialect().CreateTable(s.pairs.lacking, s.pairs.uniqueNames())
	}
	var statements []string
	for _, column := range s.pairs.lacking {
		statements = append(statements, s.destination.Dialect().AddColumn(column))
	}
	return statements
}

// changeSchema creates the table or adds its new columns, and resolves the job
// again. A failure is none if the columns are there all the same: another runner
// was first, or the commit's answer was lost.
func (s *session) changeSchema(ctx context.Context) error {
	creating, names := !s.tableExists(), namesOf(s.pairs.lacking)
	failure := s.retry(ctx, func() error { return s.execute(ctx, s.schemaChanges()) })
	if err := s.resolve(ctx, false); err != nil {
		return cmp.Or(failure, err)
	}
	switch {
	case len(s.pairs.lacking) > 0:
		return fmt.Errorf("changing %s: %w", s.job.Destination.Table, cmp.Or(failure, errors.New("its columns are not as they were made")))
	case failure == nil && creating:
		s.log.InfoContext(ctx, "created the destination table", "table", s.job.Destination.Table)
	case failure == nil:
		s.log.InfoContext(ctx, "added columns to the destination", "columns", names)
	}
	return nil
}

func (s *session) execute(ctx context.Context, statements []string) error {
	tx, err := s.destination.Begin(ctx, true)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := runAll(ctx, tx, statements); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func runAll(ctx context.Context, tx connector.Tx, statements []string) error {
	if err := tx.LockSchema(ctx); err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
