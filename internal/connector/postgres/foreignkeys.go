package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"deltasync/internal/connector"
)

const foreignKeys = `SELECT cn.nspname, c.relname, pn.nspname, p.relname FROM pg_constraint
JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace WHERE contype = 'f'`

func (db *database) ForeignKeys(ctx context.Context) (keys []connector.ForeignKey, err error) {
	err = db.use(ctx, func(c *pgx.Conn) (err error) {
		rows, _ := c.Query(ctx, foreignKeys) // the rows carry the error
		keys, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (connector.ForeignKey, error) {
			var child, parent place
			err := row.Scan(&child.schema, &child.name, &parent.schema, &parent.name)
			return connector.ForeignKey{Child: child.String(), Parent: parent.String()}, err
		})
		return err
	})
	return keys, err
}
