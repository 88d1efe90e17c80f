package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

const walkKeys = 1 << 16

// walkable reports whether an index alone gives each value of a column once.
func (r *relation) walkable(columns []table.Column) bool {
	return r.allVisible && len(columns) == 1 && columns[0].NotNull && slices.ContainsFunc(r.shape.Indexes, func(index table.Index) bool {
		return index.Unique && index.Seekable && slices.Equal(index.Columns, []string{columns[0].Name})
	})
}

// walk reads one unique column that has no NULLs in the order of its index, which
// is far smaller than the heap. Two backends take a half each. They need not
// share a snapshot, since a value lies in one half wherever its row is.
func (r *relation) walk(ctx context.Context, columns []table.Column, each func(table.Row) error) error {
	middle, err := r.middle(ctx, columns)
	if err != nil {
		return err
	}
	halves := []connector.Span{{Column: columns[0], High: middle}, {Column: columns[0], Low: middle}}
	if middle.IsNull() {
		halves = halves[:1]
	}
	var turn sync.Mutex
	var stopped error
	untilStopped := func(row table.Row) error {
		if stopped == nil {
			stopped = each(row)
		}
		return stopped
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, half := range halves {
		group.Go(func() error {
			s, p := &statement{}, newPacker(r.from, columns, newRowReader(columns, untilStopped))
			s.keepSpan(&half)
			p.turn = &turn
			return r.transact(groupCtx, reading{columns: columns, packs: r.shape.Rows > walkKeys}, func(c *pgconn.PgConn) error { return p.walk(groupCtx, c, s) })
		})
	}
	err = group.Wait()
	return cmp.Or(stopped, err)
}

// middle returns about the median of a column, or NULL for a table of one pack.
func (r *relation) middle(ctx context.Context, columns []table.Column) (middle table.Value, err error) {
	const sampledPages = 200
	if r.shape.Rows <= walkKeys || r.pages <= sampledPages {
		return middle, nil
	}
	reader := newRowReader(columns, func(row table.Row) error {
		middle = row[0].Clone()
		return nil
	})
	query := fmt.Sprintf("SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY %s) FROM %s%s",
		reference(columns[0]), r.from, sample(sampledPages/float64(r.pages)))
	err = r.transact(ctx, reading{columns: columns}, func(c *pgconn.PgConn) error { return reader.stream(ctx, c, query, nil) })
	return middle, err
}

// walk reads pack after pack, each starting where the last one ended.
func (p *packer) walk(ctx context.Context, c *pgconn.PgConn, s *statement) error {
	for rest := s; ; {
		count, err := p.readPack(ctx, c, p.rows(rest)+" ORDER BY 1", walkKeys, rest)
		if err == nil && count < 0 {
			p.turn.Lock()
			defer p.turn.Unlock()
			return p.stream(ctx, c, p.rows(rest), rest.parameters)
		}
		if err != nil || count < walkKeys {
			return err
		}
		rest = s.and()
		rest.compare(p.columns[0], ">", p.last)
	}
}
