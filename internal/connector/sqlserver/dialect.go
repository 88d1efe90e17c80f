package sqlserver

import (
	"fmt"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/connector/sqlserver/sqltype"
	"deltasync/internal/table"
)

const (
	binaryCollationName = "Latin1_General_100_BIN2"
	// The most bytes in the key of an index.
	clusteredKeyBytes    = 900
	nonclusteredKeyBytes = 1700
)

type dialect struct{ d *destination }

func (l dialect) Design(source table.Column, key bool) (table.Column, error) {
	var c table.Column
	switch t := source.Type; {
	case t.Kind == table.Unsupported:
		return c, invalidf("column %s: no SQL Server column can be created for type %s; map it to {sql: %q}", source.Name, t.Native, t.Cast)
	case t.Native == "rowversion" && t.Dialect == sqltype.Dialect:
		c = sqltype.Declared{Name: "binary", Bytes: t.Length}.Column(source.Name)
	case t.Dialect == sqltype.Dialect && (!key || indexable(source)):
		c = table.Column{Name: source.Name, Type: t, Collation: source.Collation, Equality: source.Equality, PadSpace: source.PadSpace}
	default:
		c = l.holding(t, key).Column(source.Name)
	}
	c.NotNull = source.NotNull
	return c, nil
}

func indexable(c table.Column) bool {
	return c.Equality != table.Incomparable && keyBytes(c) <= nonclusteredKeyBytes
}

// keyBytes is no less than what a column takes in an index.
func keyBytes(c table.Column) int {
	const widestFixed = 17
	switch {
	case c.Type.Kind != table.Text && c.Type.Kind != table.Binary:
		return widestFixed
	case c.Type.Length == 0:
		return sqltype.LongestBytes
	case c.Type.Kind == table.Text && !sqltype.Narrow(c):
		return 2 * c.Type.Length
	}
	return c.Type.Length
}

// holding chooses the type for the values of another database's type.
func (l dialect) holding(t table.Type, key bool) sqltype.Declared {
	if t.Loose {
		// SQLite enforces none of the limits that it lets one declare.
		t.Min, t.Max, t.Length, t.Scale = sqltype.IntegerLimits["bigint"][0], sqltype.IntegerLimits["bigint"][1], 0, max(t.Scale, 0)
	}
	switch t.Kind {
	case table.Bool:
		return sqltype.Declared{Name: "bit"}
	case table.Int:
		return integerHolding(t)
	case table.Float:
		if t.Precision == 32 && !t.Loose {
			return sqltype.Declared{Name: "real"}
		}
		return sqltype.Declared{Name: "float"}
	case table.Decimal:
		scale := max(t.Scale, 0)
		if digits := max(t.Precision-t.Scale, 0) + scale; t.Precision > 0 && digits <= sqltype.MostDigits {
			return sqltype.Declared{Name: "decimal", Precision: digits, Scale: scale}
		}
		return l.textHolding(0, key)
	case table.UUID:
		return sqltype.Declared{Name: "uniqueidentifier"}
	case table.Binary:
		return sqltype.Declared{Name: "varbinary", Bytes: variableBytes(t.Length, key)}
	case table.Date:
		return sqltype.Declared{Name: "date"}
	case table.Time, table.Timestamp, table.Instant:
		return l.timeHolding(t)
	default:
		return l.textHolding(t.Length, key)
	}
}

func integerHolding(t table.Type) sqltype.Declared {
	for _, name := range []string{"tinyint", "smallint", "int"} {
		if limits := sqltype.IntegerLimits[name]; t.Min >= limits[0] && t.Max <= limits[1] {
			return sqltype.Declared{Name: name}
		}
	}
	return sqltype.Declared{Name: "bigint"}
}

func (l dialect) timeHolding(t table.Type) sqltype.Declared {
	finest := sqltype.FinestSeconds
	if l.d.db.babelfish {
		finest--
	}
	if t.Loose {
		t.Scale = finest
	}
	names := map[table.Kind]string{table.Time: "time", table.Timestamp: "datetime2", table.Instant: "datetimeoffset"}
	return sqltype.Declared{Name: names[t.Kind], Scale: min(max(t.Scale, 0), finest)}
}

// textHolding allows four bytes for each character, as the widest take.
func (l dialect) textHolding(characters int, key bool) sqltype.Declared {
	d := sqltype.Declared{Name: "nvarchar", Bytes: variableBytes(4*characters, key), Collation: l.d.db.collation}
	if key {
		d.Collation = l.binaryCollation()
	}
	return d
}

func (l dialect) binaryCollation() sqltype.Collation {
	if l.d.db.babelfish {
		return sqltype.Collation{Name: "bbf_unicode_bin2", CodePage: 1252} // its catalog's name for every BIN2
	}
	return sqltype.Collation{Name: binaryCollationName, CodePage: 1252}
}

// variableBytes is the max_length for values of up to n bytes, 0 for any.
func variableBytes(n int, key bool) int {
	switch {
	case key && (n == 0 || n > nonclusteredKeyBytes):
		return nonclusteredKeyBytes
	case n == 0 || n > sqltype.LongestBytes:
		return -1
	}
	return n
}

func (l dialect) CreateTable(columns []table.Column, key []string) []string {
	name := l.d.shape.Name
	statements := []string{"CREATE TABLE " + name + " (" + joined(columns, func(_ int, c table.Column) string { return columnDefinition(c) }) + ")"}
	if len(key) == 0 {
		return statements
	}
	unique, bytes := "UNIQUE ", 0
	for _, c := range columns {
		if slices.Contains(key, c.Name) {
			if bytes += keyBytes(c); !c.NotNull {
				unique = ""
			}
		}
	}
	kind := "CLUSTERED"
	if bytes > clusteredKeyBytes {
		kind = "NONCLUSTERED"
	}
	// An index's name need only be unique within its table.
	return append(statements, "CREATE "+unique+kind+" INDEX [business_key] ON "+name+
		" ("+joined(key, func(_ int, name string) string { return quote(name) })+")")
}

func columnDefinition(c table.Column) string {
	null := " NULL"
	if c.NotNull {
		null = " NOT NULL"
	}
	return quote(c.Name) + " " + c.Type.Native + collate(c) + null
}

func (l dialect) AddColumn(c table.Column) string {
	c.NotNull = false
	return "ALTER TABLE " + l.d.shape.Name + " ADD " + columnDefinition(c)
}

func (l dialect) Widen(c table.Column, wider table.Type) connector.Widening {
	old := sqltype.Base(c)
	if c.Type = wider; sqltype.Base(c) != old && wider.Kind != table.Int && wider.Kind != table.Float {
		return connector.Widening{}
	}
	var checks []string
	definition := columnDefinition(c)
	switch {
	case !l.d.db.babelfish:
		// ALTER COLUMN takes away whatever it does not repeat.
		checks = []string{fmt.Sprintf("IF EXISTS (SELECT 1 FROM sys.columns WHERE object_id = %d AND name = %s AND (is_masked = 1 OR is_sparse = 1)) "+
			"THROW 50000, 'it is masked or sparse, which the statement must repeat', 1", l.d.id, literal(c.Name))}
	case c.Collation == "" || c.Collation == l.d.db.collation.Name:
		// Babelfish takes only the type. It keeps NOT NULL, but resets the collation to the database's.
		definition = quote(c.Name) + " " + wider.Native
	default:
		return connector.Widening{}
	}
	return connector.Widening{Checks: checks, SQL: "ALTER TABLE " + l.d.shape.Name + " ALTER COLUMN " + definition}
}

func (l dialect) StateTable(name string) string { return qualified(l.d.stateSchema, name) }

func (dialect) StateTypes() (integer, short, long string) {
	return "bigint", "nvarchar(128) COLLATE " + binaryCollationName, "nvarchar(max)"
}

func (dialect) Placeholder(n int) string { return placeholder(n) }

func (l dialect) Grants(stateTables []string) []string {
	grants := []string{need{"OBJECT", l.d.shape.Name, l.d.rights.Names()}.grant(l.d.db.user)}
	for _, name := range stateTables {
		grants = append(grants, need{"OBJECT", l.StateTable(name), stateRights}.grant(l.d.db.user))
	}
	return grants
}

// CanSkipTriggers is false where rows may go in by INSERT, which always fires them.
func (l dialect) CanSkipTriggers() bool {
	return len(l.d.shape.Triggers) == 0 || !slices.ContainsFunc(l.d.shape.Columns, l.d.needsStaging)
}
