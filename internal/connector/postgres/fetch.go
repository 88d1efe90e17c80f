package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// Fetch leaves the planner no choice of method, for the same reason as Probe.
func (d *destination) Fetch(ctx context.Context, columns []table.Column, keys connector.Keys, scope []connector.Constant, each func(int, table.Row) error) error {
	list, err := d.groupKeys(ctx, keys)
	if err != nil || len(list.groups) == 0 {
		return err
	}
	access := d.accessTo(keys.Columns, scope)
	query, methods := d.scanningFetch, []string{"enable_nestloop = off", list.workMemory()}
	if access.seeks {
		query, methods = d.seekingFetch, seekOnly
	}
	reader := d.newReader(slices.Concat([]table.Column{positionColumn}, columns), func(row table.Row) error {
		return each(int(row[0].Int), row[1:])
	})
	t := reading{columns: slices.Concat(columns, keys.Columns, scoped(scope).compared), settings: methods}
	return d.transact(ctx, t, func(c *pgconn.PgConn) error {
		for _, groups := range list.batches() {
			s := scoped(scope)
			sql := query(s, columns, groups, access)
			if err := reader.stream(ctx, c, sql, s.parameters); err != nil {
				return err
			}
		}
		return nil
	})
}

// seekingFetch looks each key up in the index. OFFSET keeps that from becoming a join.
func (d *destination) seekingFetch(s *statement, columns []table.Column, groups []*keyGroup, _ access) string {
	return joinEach(groups, " UNION ALL ", func(g *keyGroup) string {
		return fmt.Sprintf("SELECT "+keyPosition+", found.* FROM %s, LATERAL (SELECT %s FROM %s%s OFFSET 0) AS found",
			g.numbered(s, g.bind(s)), joinEach(columns, ", ", reference), d.from, s.and(g.equal()).where())
	})
}

// scanningFetch collects the rows that have any of the keys in one pass over the table.
func (d *destination) scanningFetch(s *statement, columns []table.Column, groups []*keyGroup, access access) string {
	collected, given := joinEach(groups[0].columns, ", ", reference), keyPosition
	for i, column := range columns {
		name := fmt.Sprintf(`"deltasync value %d"`, i)
		collected += ", " + reference(column) + " AS " + name
		given += ", " + name
	}
	var filters, answers []string
	for _, g := range groups {
		placeholders := g.bind(s)
		filters = append(filters, g.filter(placeholders, access.lead))
		answers = append(answers, fmt.Sprintf("SELECT %s FROM %s JOIN found ON %s", given, g.numbered(s, placeholders), g.equal()))
	}
	return fmt.Sprintf("WITH found AS MATERIALIZED (SELECT %s FROM %s%s) %s",
		collected, d.from, s.and("("+strings.Join(filters, " OR ")+")").where(), strings.Join(answers, " UNION ALL "))
}
