package sqlite

import (
	"context"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

func (t *tx) ExecAll(ctx context.Context, statements connector.Statements) (results []connector.Result, err error) {
	if statements.Commit {
		defer t.Rollback()
	}
	// The write lock serves as the fence, since it shuts out every other writer.
	if statements.Fence != connector.NoFence {
		if err := t.hold(ctx); err != nil {
			return nil, err
		}
	}
	err = t.run(ctx, func(c *conn) error {
		results = nil
		for _, sql := range statements.SQL {
			s, err := c.prepare(ctx, sql)
			if err != nil {
				return err
			}
			var result connector.Result
			// A statement takes no arguments past the last that it marks.
			err = s.each(ctx, statements.Args[:s.parameters()], func(row table.Row) error {
				result.Rows = append(result.Rows, row.Clone())
				return nil
			})
			if s.close(); err != nil {
				return err
			}
			result.Changed = c.changes()
			results = append(results, result)
		}
		return nil
	})
	if statements.Commit && err == nil {
		err = t.Commit(ctx)
	}
	return results, err
}
