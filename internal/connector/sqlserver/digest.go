package sqlserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/connector/sqlserver/sqltype"
	"deltasync/internal/table"
)

type digester struct {
	columns []table.Column
	// rows returns the relation of a span, whose arguments follow those of earlier.
	rows func(earlier relation, span *connector.Span) relation
	// reading lends a session for a read of these columns.
	reading func(context.Context, []table.Column, func(*session) error) error
}

// Digester takes only the stored columns of a table. The server may work out anything
// else once for the row and again for its hash, with two results.
func (src *source) Digester(columns []table.Column) connector.Digester {
	if src.tableID == 0 || slices.ContainsFunc(columns, workedOut) {
		return nil
	}
	return digester{columns: columns, reading: src.readingColumns, rows: func(earlier relation, span *connector.Span) relation {
		narrowed := *src
		narrowed.relation.args = earlier.args
		r := within(narrowed.narrowed(), span)
		r.from += src.scanHint(span)
		return r
	}}
}

func (d *destination) Digester(columns []table.Column, scope []connector.Constant) connector.Digester {
	if !d.onDisk && !d.inMemory || slices.ContainsFunc(columns, workedOut) {
		return nil
	}
	return digester{columns: columns, reading: d.reading, rows: func(earlier relation, span *connector.Span) relation {
		r := d.scoped(nil)
		r.args = earlier.args
		for _, constant := range scope {
			r = r.comparing(constant.Column, "=", constant.Value)
		}
		return within(r, span)
	}}
}

func workedOut(c table.Column) bool {
	return c.SQL != "" || c.Computed && c.Type.Native != "rowversion"
}

// hash is that of one text, which has each of the row's values and then a mark. The
// values are joined as text because Babelfish adds up binary ones as numbers.
func (d digester) hash() table.Column {
	// Babelfish's CONCAT takes 100 arguments, and a column has up to four.
	const columnsAtOnce, mostOtherCharacters = 24, 50
	characters := 0
	for _, c := range d.columns {
		if characters += mostOtherCharacters; c.Type.Kind == table.Text {
			characters += cmp.Or(c.Type.Length, sqltype.LongestBytes)
		}
	}
	// Unless its first part is as long, the server would cut a long text short.
	whole := sqltype.Sized("nvarchar", characters)
	var texts []string
	for some := range slices.Chunk(d.columns, columnsAtOnce) {
		values := joined(some, func(_ int, c table.Column) string { return exactText(c) + ", N'|'" })
		texts = append(texts, fmt.Sprintf("CAST(CONCAT(CAST(N'' AS %[1]s), %[2]s) AS %[1]s) COLLATE %[3]s", whole, values, anyCollation))
	}
	hash := sqltype.Declared{Name: "bigint"}.Column("")
	hash.SQL = hashOf("CAST(" + strings.Join(texts, " + ") + " AS " + whole + ")")
	return hash
}

// anyCollation lets columns of different collations be joined. It changes no Unicode text.
const anyCollation = "Latin1_General_BIN2"

// hashOf is the SQL for the first 8 bytes of a value's SHA-256, as a bigint.
func hashOf(value string) string {
	return "CAST(CAST(HASHBYTES('SHA2_256', " + value + ") AS binary(8)) AS bigint)"
}

// exactText is arguments of CONCAT that tell all the values of a column apart. NULL
// gives no digit and no letter.
func exactText(c table.Column) string {
	switch name := reference(c); {
	case c.Type.Kind == table.Text:
		// The length shows where the text ends, and what a column that has just been
		// widened holds beyond the cast.
		text := "CAST(" + name + " AS " + sqltype.Sized("nvarchar", c.Type.Length) + ")"
		if c.Type.Length == 0 {
			name = text
		}
		return "DATALENGTH(" + name + "), N':', " + text + " COLLATE " + anyCollation
	case c.Type.Kind == table.Binary:
		return "DATALENGTH(" + name + "), N':', " + hashOf("CAST("+name+" AS "+sqltype.Sized("varbinary", c.Type.Length)+")")
	case c.Type.Kind == table.Int:
		return name
	case c.Type.Kind == table.Bool:
		return "CAST(" + name + " AS int)"
	case c.Type.Kind == table.Float:
		return "CAST(CAST(CAST(" + name + " AS float) AS varbinary(8)) AS bigint)"
	case c.Type.Kind == table.Decimal:
		// As text, money would lose two digits.
		return fmt.Sprintf("CAST(CAST(%s AS decimal(%d,%d)) AS varchar(50))", name, c.Type.Precision, c.Type.Scale)
	case c.Type.Native == "datetime" || c.Type.Native == "smalldatetime":
		// As text, these would lose their seconds.
		return "CAST(CAST(" + name + " AS datetime2) AS varchar(50))"
	default:
		return "CAST(" + name + " AS varchar(50))"
	}
}

// used returns the columns that a read of these spans gives or compares.
func (d digester) used(spans ...*connector.Span) []table.Column {
	columns := slices.Clone(d.columns)
	for _, span := range spans {
		if span != nil {
			columns = append(columns, span.Columns()...)
		}
	}
	return columns
}

func (d digester) Digests(ctx context.Context, spans []*connector.Span) ([]connector.Digest, error) {
	// Each span repeats the hash, which takes the server a while to compile.
	const spansAtOnce = 8
	digests, hash := make([]connector.Digest, len(spans)), d.hash()
	return digests, d.reading(ctx, d.used(spans...), func(s *session) error {
		for first := 0; first < len(spans); first += spansAtOnce {
			var r relation
			var selects []string
			for i := first; i < min(first+spansAtOnce, len(spans)); i++ {
				r = d.rows(r, spans[i])
				selects = append(selects, fmt.Sprintf("SELECT %d AS span, COUNT_BIG(*) AS row_count, CAST(COALESCE(SUM(CAST(%s AS decimal(38,0))), 0) AS varchar(50)) AS total%s",
					i, hash.SQL, r.body()))
			}
			rows, err := s.list(ctx, r.outermost(strings.Join(selects, " UNION ALL ")))
			if err != nil {
				return err
			}
			for _, row := range rows {
				if digests[row[0].Int], err = connector.NewDigest(row[1].Int, text(row[2])); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (d digester) Read(ctx context.Context, span *connector.Span, _ bool, each func(table.Row) error) (digest connector.Digest, err error) {
	columns := append(slices.Clip(d.columns), d.hash())
	err = d.reading(ctx, d.used(span), func(s *session) error {
		return s.read(ctx, d.rows(relation{}, span).selecting(columns), columns, digest.Summing(each))
	})
	return digest, err
}
