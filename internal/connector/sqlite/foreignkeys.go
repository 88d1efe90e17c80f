package sqlite

import (
	"context"

	"deltasync/internal/connector"
)

// foreignKeys joins the parent, since REFERENCES may spell its name in another case.
const foreignKeys = `SELECT c.name, p.name FROM sqlite_schema c, pragma_foreign_key_list(c.name) k, sqlite_schema p
WHERE c.type = 'table' AND p.type = 'table' AND p.name = k."table" COLLATE NOCASE`

func (d *database) ForeignKeys(ctx context.Context) (keys []connector.ForeignKey, err error) {
	err = d.read(ctx, func(c *conn) error {
		rows, err := c.list(ctx, foreignKeys)
		for _, row := range rows {
			keys = append(keys, connector.ForeignKey{Child: quote(string(row[0].Bytes)), Parent: quote(string(row[1].Bytes))})
		}
		return err
	})
	return keys, err
}
