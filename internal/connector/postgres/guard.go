package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"deltasync/internal/connector"
	"deltasync/internal/connector/postgres/sqltype"
	"deltasync/internal/table"
)

// columnDefinition is what a column was when it was described.
type columnDefinition struct {
	// table and number are where it is stored, or zero for a computed value.
	table  uint32
	number uint16
	// baseType and modifier are its type, looking through domains.
	baseType  uint32
	modifier  int32
	collation string
}

// define records a column's definition, for each guard to compare.
func (r *relation) define(column table.Column, d columnDefinition) {
	if sqltype.CodecOf(column).Character() {
		d.collation = column.Collation
	}
	r.definitions.Store(reference(column), d)
}

func (r *relation) definitionOf(column table.Column) (columnDefinition, bool) {
	stored, _ := r.definitions.Load(reference(column))
	d, ok := stored.(columnDefinition)
	return d, ok
}

// guard keeps a transaction from using columns that are no longer as described.
// Its query locks their tables against DDL until the transaction ends.
type guard struct {
	*relation
	columns []table.Column
}

func (r *relation) guard(columns []table.Column) guard {
	g, seen := guard{relation: r}, map[string]bool{}
	for _, column := range columns {
		if inputs, hashed := r.inputs.Load(reference(column)); hashed {
			columns = slices.Concat(columns, inputs.([]table.Column))
		}
	}
	for _, column := range columns {
		if _, known := r.definitionOf(column); known && !seen[reference(column)] {
			g.columns, seen[reference(column)] = append(g.columns, column), true
		}
	}
	return g
}

// query gives one row: the columns' collations, and a NULL for each column.
func (g guard) query() string {
	var list, collations []string
	for i, column := range g.columns {
		collation := "''"
		if sqltype.CodecOf(column).Character() {
			collation = fmt.Sprintf(`coalesce(nullif(pg_collation_for(c%d), '"default"'), '')`, i)
		}
		list, collations = append(list, fmt.Sprintf("%s AS c%d", reference(column), i)), append(collations, collation)
	}
	return fmt.Sprintf("SELECT array_to_string(ARRAY[%s]::text[], chr(%d)), q.* FROM (SELECT) AS one LEFT JOIN (SELECT %s FROM %s%s) AS q ON true",
		strings.Join(collations, ", "), separator, strings.Join(list, ", "), g.from, (&statement{conditions: g.filters}).and("false").where())
}

// check judges the outcome of statements that end with the guard's query.
func (g guard) check(results []*pgconn.Result, err error) error {
	name := cmp.Or(g.shape.Name, "the query")
	if e := serverError(err); hasCode(e, undefinedTable, undefinedColumn, undefinedSchema) {
		return fmt.Errorf("%s: %w", e.Message, connector.Changed(cmp.Or(g.shape.Name, "a table of the query")))
	} else if err != nil {
		return err
	}
	result := results[len(results)-1]
	collations := strings.Split(string(result.Rows[0][0]), string(rune(separator)))
	for i, field := range result.FieldDescriptions[1:] {
		switch then, _ := g.definitionOf(g.columns[i]); {
		case then.table != field.TableOID:
			return connector.Changed(cmp.Or(g.shape.Name, "a table of the query"))
		case then != columnDefinition{field.TableOID, field.TableAttributeNumber, field.DataTypeOID, field.TypeModifier, collations[i]}:
			return connector.Changed("column " + oneLine(reference(g.columns[i])) + " of " + name)
		}
	}
	return nil
}

// TRUNCATE and an ALTER that rewrites leave a table that looks empty to any
// snapshot taken before they commit. So a read must take its snapshot after the
// locks of its tables. Under READ COMMITTED each statement does.
const readCommitted = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY"

// oneSnapshot starts a transaction whose statements all see the same rows of a table.
func (r *relation) oneSnapshot() string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK TABLE " + r.from + " IN ACCESS SHARE MODE"
}

// A function in the user's SQL locks its tables only after the statement has its
// snapshot. This cursor sees the catalog as it was before the read, and runs after
// it, to name each table that was rewritten in between.
const declareRewritten = `DECLARE rewritten CURSOR FOR SELECT relation::regclass FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation
	WHERE pid = pg_backend_pid() AND locktype = 'relation' AND (c.oid IS NULL OR relfilenode NOT IN (0, pg_relation_filenode(relation)))`

// reading is the transaction of one read.
type reading struct {
	// start defaults to readCommitted.
	start string
	// columns are those that the read gives or compares.
	columns []table.Column
	// settings, such as "work_mem = 1024", last as long as the transaction.
	settings []string
	// packs says that it may read large packs of keys.
	packs bool
}

func (r *relation) mayCallFunctions(t reading) bool {
	return !r.stored || len(r.filters) > 0 || slices.ContainsFunc(t.columns, func(c table.Column) bool { return c.SQL != "" })
}

// transact lends work a connection in a read-only transaction, once the guard holds. Work may
// end that along with its last query, unless it mayCallFunctions.
func (r *relation) transact(ctx context.Context, t reading, work func(*pgconn.PgConn) error) error {
	g := r.guard(t.columns)
	start := strings.Join(slices.Concat([]string{cmp.Or(t.start, readCommitted)}, r.settings, t.settings), "; SET LOCAL ")
	statements := []string{g.query(), transactionIdentity}
	mayCallFunctions := r.mayCallFunctions(t)
	if mayCallFunctions {
		statements = append(statements, declareRewritten)
	}
	return r.db.lend(ctx, func(conn *pgx.Conn) error {
		c := conn.PgConn()
		if t.packs {
			statements = append(statements, roomForPacks(c)...)
		}
		results, err := begin(ctx, c, start, statements...)
		if err := g.check(results[:min(len(results), 1)], err); err != nil {
			return err
		}
		err = r.db.givingWay(ctx, string(results[1].Rows[0][0]), func() error { return work(c) })
		if err != nil || !mayCallFunctions {
			return err
		}
		rewritten := c.ExecParams(ctx, "FETCH rewritten", nil, nil, nil, nil).Read()
		if len(rewritten.Rows) > 0 {
			return &connector.Error{Class: connector.Transient, Err: fmt.Errorf("%s was truncated or rewritten while it was being read", rewritten.Rows[0][0])}
		}
		return rewritten.Err
	})
}
