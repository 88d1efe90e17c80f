package table

import "slices"

// Names returns the names of columns.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// PrimaryKey returns the columns of the primary key, if there is one.
func (s *Shape) PrimaryKey() []string {
	for _, index := range s.Indexes {
		if index.Primary {
			return index.Columns
		}
	}
	return nil
}

// KeyIndex returns an index that serves lookups by the business key: it starts
// with the whole key or, when unique, consists of a part of it.
func (s *Shape) KeyIndex(key []string) (Index, bool) {
	for _, index := range s.Indexes {
		leading := 0
		for leading < len(index.Columns) && slices.Contains(key, index.Columns[leading]) {
			leading++
		}
		if index.Seekable && (leading == len(key) || index.Unique && leading == len(index.Columns)) {
			return index, true
		}
	}
	return Index{}, false
}

// SeeksBy reports whether an index starts with this column.
func (s *Shape) SeeksBy(column string) bool {
	return slices.ContainsFunc(s.Indexes, func(index Index) bool { return index.Seekable && index.Columns[0] == column })
}

// Orderable reports whether the database can sort by the column.
func (c Column) Orderable() bool {
	return c.Equality != Incomparable && c.Type.Kind != Unsupported
}
