package mapping

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/job"
	"deltasync/internal/table"
)

// latestVersions is the current rows of a table of versions.
type latestVersions struct {
	connector.Source
	shape table.Shape
}

func (l *latestVersions) Shape() *table.Shape { return &l.shape }

// narrowToLatest returns the current rows of a reference that mode: versions fills,
// and nil for any other reference, or one of which the lookup picks a version itself.
func (r *lookupResolver) narrowToLatest(ctx context.Context, shape *table.Shape) (connector.Source, error) {
	columns, usual := ColumnSet{Columns: shape.Columns, Unquote: r.db.Unquote}, job.VersionColumns[job.GenerateVersion]
	numbers, deletes := columns.named(usual), columns.named(job.VersionColumns[job.GenerateDeleted])
	if r.settings.Table == "" || len(numbers) != 1 || len(deletes) != 1 || Mentions(r.settings.Where, usual) || columns.Lists(slices.Collect(maps.Keys(r.settings.Match)), usual) {
		return nil, nil
	}
	key := versionedKey(shape, numbers[0].Name)
	if key == nil {
		r.pairer.m.Add("%s.table: %s holds versions, and no index shows its business key; index it on that key and %s, or select its current rows in a query",
			r.setting, r.settings.Table, usual)
		return nil, nil
	}
	var same []string
	for _, name := range key {
		equal := "newer.%[1]s = stored.%[1]s"
		if column, _ := shape.Column(name); !column.NotNull {
			equal = "(" + equal + " OR newer.%[1]s IS NULL AND stored.%[1]s IS NULL)"
		}
		same = append(same, fmt.Sprintf(equal, StandardQuote(name)))
	}
	source, err := r.db.Source(ctx, connector.From{Where: r.settings.Where, AcceptRowSecurity: r.settings.RowSecurity == job.AcceptRowSecurity, Query: fmt.Sprintf(
		"SELECT stored.* FROM %[1]s stored WHERE (stored.%[3]s IS NULL OR stored.%[3]s = '0') AND "+
			"NOT EXISTS (SELECT 1 FROM %[1]s newer WHERE %[4]s AND newer.%[2]s > COALESCE(stored.%[2]s, 1))",
		shape.Name, StandardQuote(numbers[0].Name), StandardQuote(deletes[0].Name), strings.Join(same, " AND "))})
	if err != nil {
		return nil, r.note("where", err)
	}
	latest := &latestVersions{Source: source, shape: *shape}
	latest.shape.Columns = source.Shape().Columns
	return latest, nil
}

// versionedKey returns the columns before the version's number in an index, a unique one for choice.
func versionedKey(shape *table.Shape, number string) (key []string) {
	for _, index := range shape.Indexes {
		if last := len(index.Columns) - 1; last > 0 && index.Columns[last] == number && !slices.Contains(index.Columns, "") && (key == nil || index.Unique) {
			key = index.Columns[:last]
		}
	}
	return key
}

// StandardQuote quotes a name as the SQL standard does, which all the databases take.
func StandardQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
