package state

import (
	"context"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// DroppedIndex is an index that was dropped for a load and has not been restored.
type DroppedIndex struct {
	number        int64
	Name, restore string
}

// DroppedIndexes returns the table's dropped indexes, the last one dropped first.
func (s *Store) DroppedIndexes(ctx context.Context) (all []DroppedIndex, err error) {
	err = s.transact(ctx, false, func(tx connector.Tx) error {
		if exists, err := s.exists(ctx, tx); !exists || err != nil {
			return err
		}
		all, err = s.droppedIndexes(ctx, tx)
		return err
	})
	return all, err
}

func (s *Store) droppedIndexes(ctx context.Context, tx connector.Tx) ([]DroppedIndex, error) {
	rows, err := tx.Query(ctx, s.sql(`SELECT index_no, index_name, restore_sql FROM {indexes} WHERE table_key = ? ORDER BY index_no DESC`), s.key)
	all := make([]DroppedIndex, len(rows))
	for i, row := range rows {
		all[i] = DroppedIndex{row[0].Int, string(row[1].Bytes), string(row[2].Bytes)}
	}
	return all, err
}

// DropIndex drops an index and records its definition in one transaction.
func (s *Store) DropIndex(ctx context.Context, index table.Index) error {
	return s.fenced(ctx, func(tx connector.Tx) error {
		all, err := s.droppedIndexes(ctx, tx)
		if err != nil {
			return err
		}
		number := int64(1)
		for _, dropped := range all {
			if dropped.Name == index.Name {
				return nil
			}
			number = max(number, dropped.number+1)
		}
		if _, err := tx.Exec(ctx, index.Drop); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, s.sql(`INSERT INTO {indexes} (table_key, index_no, index_name, restore_sql) VALUES (?, ?, ?, ?)`),
			s.key, integer(number), text(index.Name), text(index.Restore))
		return err
	})
}

// RestoreIndex clears the record of a dropped index. Unless someone has made the index again, it restores it
// in the same transaction.
func (s *Store) RestoreIndex(ctx context.Context, dropped DroppedIndex, indexExists bool) error {
	return s.fenced(ctx, func(tx connector.Tx) error {
		all, err := s.droppedIndexes(ctx, tx)
		if err != nil || !slices.Contains(all, dropped) {
			return err
		}
		if !indexExists {
			if _, err := tx.Exec(ctx, dropped.restore); err != nil {
				return err
			}
		}
		// Last, so that its lock does not keep status waiting through the build.
		_, err = tx.Exec(ctx, s.sql(`DELETE FROM {indexes} WHERE table_key = ? AND index_no = ?`), s.key, integer(dropped.number))
		return err
	})
}
