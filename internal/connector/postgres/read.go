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

func (r *relation) Shape() *table.Shape { return &r.shape }

// narrow returns s with the conditions of every read of the relation.
func (r *relation) narrow(s *statement) *statement {
	s = s.and(r.filters...)
	for _, span := range r.spans {
		s.keepSpan(&span)
	}
	return s
}

// one returns a copy of the row of a query that has at most one.
func (r *relation) one(ctx context.Context, t reading, columns []table.Column, query string, parameters [][]byte) (only table.Row, err error) {
	reader := r.newReader(columns, func(row table.Row) error {
		only = row.Clone()
		return nil
	})
	err = r.transact(ctx, t, func(c *pgconn.PgConn) error { return reader.stream(ctx, c, query, parameters) })
	return only, err
}

// read serves both Read and Scan. s holds the conditions besides the relation's own.
func (r *relation) read(ctx context.Context, s *statement, selection connector.Selection, each func(table.Row) error) error {
	s = r.narrow(s)
	if selection.Span != nil {
		s.keepSpan(selection.Span)
	}
	reader := r.newReader(selection.Columns, each)
	query := "SELECT " + joinEach(selection.Columns, ", ", reference) + " FROM " + r.from
	t := reading{columns: slices.Concat(selection.Columns, s.compared)}
	if selection.Match != nil {
		return r.readMatches(ctx, t, query, s, *selection.Match, reader)
	}
	work := func(c *pgconn.PgConn) error { return reader.stream(ctx, c, query+s.where(), s.parameters) }
	if selection.KeysOnly && reader.legacy == nil && packable(selection.Columns) {
		p := newPacker(r.from, selection.Columns, reader)
		t.packs = r.shape.Rows > walkKeys
		switch ranged := selection.Span != nil || len(r.spans) > 0; {
		case len(s.conditions) == 0 && r.walkable(selection.Columns):
			return r.walk(ctx, selection.Columns, each)
		case !ranged && r.sliceable && r.pages > slicePages:
			t.start, work = r.oneSnapshot(), func(c *pgconn.PgConn) error { return p.readSlices(ctx, c, s) }
		case ranged || r.stored && r.shape.Rows < int64(p.most):
			var packed bool
			if err := r.transact(ctx, t, func(c *pgconn.PgConn) (err error) {
				packed, err = p.readAll(ctx, c, s, !r.mayCallFunctions(t))
				return err
			}); packed || err != nil {
				return err
			}
		}
	}
	return r.transact(ctx, t, work)
}

// readMatches reads each row once, as no row belongs to two groups of keys.
func (r *relation) readMatches(ctx context.Context, t reading, query string, s *statement, keys connector.Keys, reader *rowReader) error {
	list, err := r.groupKeys(ctx, keys)
	if err != nil || len(list.groups) == 0 {
		return err
	}
	t.columns, t.settings = append(t.columns, keys.Columns...), []string{list.workMemory()}
	return r.transact(ctx, t, func(c *pgconn.PgConn) error {
		access, err := r.accessToMatches(ctx, c, s, keys)
		if err != nil {
			return err
		}
		batches := list.batches()
		if access.seeks {
			batches = slices.Collect(slices.Chunk(list.groups, 1))
		}
		for _, groups := range batches {
			part := s.and()
			part.conditions = append(part.conditions, matchCondition(part, groups, access))
			if err := reader.stream(ctx, c, query+part.where(), part.parameters); err != nil {
				return err
			}
		}
		return nil
	})
}

// accessToMatches passes over the indexes when the keys are so many of the rows
// that s selects that reading all of those is quicker than seeking each.
func (r *relation) accessToMatches(ctx context.Context, c *pgconn.PgConn, s *statement, keys connector.Keys) (access, error) {
	const worthCounting, rowsForASeek = 10_000, 6
	indexed := r.accessTo(keys.Columns, nil)
	if !indexed.seeks || keys.Rows.Len() < worthCounting {
		return indexed, nil
	}
	beyond := c.ExecParams(ctx, fmt.Sprintf("SELECT FROM %s%s OFFSET %d LIMIT 1", r.from, s.where(), rowsForASeek*keys.Rows.Len()),
		s.parameters, nil, allBinary, nil).Read()
	if len(beyond.Rows) == 0 {
		return access{lead: -1}, beyond.Err
	}
	return indexed, beyond.Err
}

func matchCondition(s *statement, groups []*keyGroup, access access) string {
	if g := groups[0]; access.seeks && len(g.present()) == len(g.columns) && (len(g.columns) > 1 || !g.codecs[0].HashesArrays()) {
		// As a join, this can seek by all the columns.
		return g.among(g.bind(s))
	}
	filters := make([]string, len(groups))
	for i, g := range groups {
		filters[i] = g.filter(g.bind(s), access.lead)
	}
	return "(" + strings.Join(filters, " OR ") + ")"
}
