package sqlite

import (
	"cmp"
	"context"
	"os"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// guard keeps a transaction from using a file, a table or columns that are no
// longer as described. Its zero value is that of a table which did not exist.
type guard struct {
	file os.FileInfo
	// table is nil for a view or a query.
	table *entry
	from  string
	shape *table.Shape
	// declared holds each column's declared type, by its name.
	declared map[string]string
}

func (c *conn) declaredTypes(ctx context.Context, from string) (map[string]string, error) {
	_, results, err := c.compile(ctx, "SELECT * FROM "+from)
	declared := make(map[string]string, len(results))
	for _, r := range results {
		declared[r.name] = r.declared
	}
	if isSQLError(err) {
		// A generated column calls a function that only its own program has.
		return declared, nil
	}
	return declared, err
}

// read runs work in a scratch transaction, in which the guard holds for these columns.
func (g *guard) read(ctx context.Context, db *database, columns []table.Column, work func(*conn) error) error {
	return db.read(ctx, func(c *conn) error {
		return c.scratch(ctx, func() error {
			if err := g.check(ctx, c, columns); err != nil {
				return err
			}
			return work(c)
		})
	})
}

func (g *guard) checkFile(c *conn) error {
	if g.file != nil && !os.SameFile(g.file, c.file) {
		return connector.Changed(c.path)
	}
	return nil
}

// check needs a transaction, which keeps the catalog as it finds it.
func (g *guard) check(ctx context.Context, c *conn, columns []table.Column) error {
	if err := g.checkFile(c); err != nil || g.shape == nil {
		return err
	}
	// Reading the catalog also makes the connection forget an older one.
	var name string
	if g.table != nil {
		name = g.table.name
	}
	now, err := c.findEntry(ctx, name)
	switch {
	case err != nil:
		return err
	case g.table == nil:
	case now == nil || now.rootPage != g.table.rootPage || now.strict != g.table.strict:
		return connector.Changed(g.shape.Name)
	case now.sql == g.table.sql:
		return nil
	}
	declared, err := c.declaredTypes(ctx, g.from)
	if err != nil {
		return err
	}
	for _, column := range columns {
		described, known := g.shape.Column(column.Name)
		if !known {
			continue
		}
		current := described
		if err := c.findCollation(ctx, g.from, &current); err != nil && !isSQLError(err) {
			return err
		} else if err != nil || current.Collation != described.Collation || declared[column.Name] != g.declared[column.Name] {
			return connector.Changed("column " + quote(column.Name) + " of " + cmp.Or(g.shape.Name, "the query"))
		}
	}
	return nil
}
