package sqlserver

import (
	"context"

	"deltasync/internal/connector"
)

const foreignKeys = `SELECT OBJECT_SCHEMA_NAME(parent_object_id), OBJECT_NAME(parent_object_id),
 OBJECT_SCHEMA_NAME(referenced_object_id), OBJECT_NAME(referenced_object_id) FROM sys.foreign_keys`

func (db *database) ForeignKeys(ctx context.Context) (keys []connector.ForeignKey, err error) {
	err = db.pool.with(ctx, false, func(s *session) error {
		rows, err := s.list(ctx, sqlText(foreignKeys))
		for _, row := range rows {
			keys = append(keys, connector.ForeignKey{Child: qualified(text(row[0]), text(row[1])), Parent: qualified(text(row[2]), text(row[3]))})
		}
		return err
	})
	return keys, err
}
