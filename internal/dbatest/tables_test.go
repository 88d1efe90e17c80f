package dbatest

import (
	"fmt"
	"slices"
	"strings"
)

type column struct{ name, sqlType string }

// table is the present definition of the source t or the destination h. Its
// methods change that, and return the statements that do so in the database.
type table struct {
	name, dialect string
	columns       []column
	// keyed gives it a primary key, and fed the replica identity that a feed needs.
	keyed, fed bool
	// parts names the two partitions, if it has any.
	parts []string
	// index names the index on id, if there is one.
	index string
	// names counts the names made up so far.
	names int
}

func (t *table) newName() string {
	t.names++
	return fmt.Sprint(t.name, "_", t.names)
}

func (t *table) columnNames() string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.name
	}
	return strings.Join(names, ", ")
}

func (t *table) position(name string) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
}

func (t *table) definition() string {
	var parts []string
	for _, c := range t.columns {
		parts = append(parts, c.name+" "+c.sqlType)
	}
	if t.keyed {
		parts = append(parts, "PRIMARY KEY (id)")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

var partitionBounds = []string{
	fmt.Sprintf("FOR VALUES FROM (MINVALUE) TO (%d)", secondPartition),
	fmt.Sprintf("FOR VALUES FROM (%d) TO (MAXVALUE)", secondPartition),
}

func (t *table) create() []string {
	statements := []string{"CREATE TABLE " + t.name + " " + t.definition()}
	for i := range t.parts {
		if i == 0 {
			statements[0] += " PARTITION BY RANGE (id)"
		}
		t.parts[i] = t.newName()
		statements = append(statements, "CREATE TABLE "+t.parts[i]+" PARTITION OF "+t.name+" "+partitionBounds[i])
	}
	t.index = ""
	return append(statements, t.identify(append([]string{t.name}, t.parts...)...)...)
}

func (t *table) identify(names ...string) (statements []string) {
	for _, name := range names {
		if t.fed {
			statements = append(statements, "ALTER TABLE "+name+" REPLICA IDENTITY FULL")
		}
	}
	return statements
}

func (t *table) rename(from, to string) string {
	if t.dialect == "sqlserver" {
		return fmt.Sprintf("EXEC sp_rename '%s', '%s', 'OBJECT'", from, to)
	}
	return "ALTER TABLE " + from + " RENAME TO " + to
}

func (t *table) copyRows(from, to string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", to, t.columnNames(), from)
}

func (t *table) empty() string {
	if t.dialect == "sqlite" {
		return "DELETE FROM " + t.name
	}
	return "TRUNCATE TABLE " + t.name
}

// rebuild puts a new table with the same rows in its place.
func (t *table) rebuild() []string {
	old := t.newName()
	return slices.Concat([]string{t.rename(t.name, old)}, t.create(), []string{t.copyRows(old, t.name), "DROP TABLE " + old})
}

func (t *table) retype(name, sqlType string) []string {
	if name == "id" {
		t.columns[t.position(name)].sqlType = sqlType + " NOT NULL"
	} else {
		t.columns[t.position(name)].sqlType = sqlType
	}
	switch t.dialect {
	case "sqlite":
		return t.rebuild()
	case "sqlserver":
		return []string{"ALTER TABLE " + t.name + " ALTER COLUMN " + name + " " + sqlType}
	}
	return []string{"ALTER TABLE " + t.name + " ALTER " + name + " TYPE " + sqlType}
}

func (t *table) add(c column) string {
	t.columns = append(t.columns, c)
	return "ALTER TABLE " + t.name + " ADD " + c.name + " " + c.sqlType
}

func (t *table) drop(name string) string {
	i := t.position(name)
	t.columns = slices.Delete(t.columns, i, i+1)
	return "ALTER TABLE " + t.name + " DROP COLUMN " + name
}

// swapPartition puts a new second partition, which fill fills, in the place of the old.
func (t *table) swapPartition(fill func(old, fresh string) string) []string {
	old, fresh := t.parts[1], t.newName()
	t.parts[1] = fresh
	return slices.Concat([]string{
		"ALTER TABLE " + t.name + " DETACH PARTITION " + old, "CREATE TABLE " + fresh + " " + t.definition(), fill(old, fresh),
	}, t.identify(fresh), []string{
		"ALTER TABLE " + t.name + " ATTACH PARTITION " + fresh + " " + partitionBounds[1], "DROP TABLE " + old,
	})
}
