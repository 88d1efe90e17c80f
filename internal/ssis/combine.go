package ssis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"deltasync/internal/ssis/dtsx"
	"deltasync/internal/ssis/expr"
	"deltasync/internal/tsql"
)

var errInQuery = errors.New("its rows do not come from one database by SQL alone; write its work in source.query")

// readCombined starts a route at a Merge Join or an Aggregate, as a query over its inputs.
func (r *route) readCombined(s step) error {
	if len(s.Inputs) == 0 || r.depth > mostNesting {
		return errInQuery
	}
	r.depth++
	defer func() { r.depth-- }()
	query := r.aggregate
	if s.Class() == dtsx.MergeJoin {
		query = r.mergeJoin
	}
	values, from, err := query(s)
	if err != nil {
		return err
	}
	var list []string
	for i, c := range s.output.Columns {
		list, r.columns[c.Lineage] = append(list, values[i]+" AS "+expr.TSQL.Quote(c.Name)), expr.TSQL.Column(c.Name, typeOf(c))
	}
	r.rows = tsql.Scan("SELECT " + strings.Join(list, ", ") + "\nFROM " + from)
	r.source.Relation = r.spell(r.task.where(s.Component), &relation{database: *r.from, sql: r.rows})
	return nil
}

// subselect returns the rows of an input as a derived table, and its columns by their RefID and lineage.
func (r *route) subselect(input *dtsx.Input, alias string) (string, map[string]expr.Value, error) {
	ways := r.task.trailsTo(input)
	if len(ways) > 1 || ways[0].err != nil {
		return "", nil, cmp.Or(ways[0].err, errInQuery)
	}
	side := r.task.newRoute(ways[0].steps, r.to)
	side.scope, side.targets = r.scope, nil
	if err := side.walk(); err != nil {
		return "", nil, err
	}
	rows := side.rows
	if !rows.Has("TOP", "OFFSET") {
		rows, _, _ = rows.Cut("ORDER")
	}
	switch {
	case side.from == nil, r.from != nil && !r.from.is(*side.from), len(side.lookups)+len(side.distinct)+len(side.checks) > 0, side.loop != nil,
		!rows.IsQuery(), rows[0].Is("WITH"), rows.Index("OPTION") >= 0, holdsSecret(rows), len(input.Columns) == 0:
		return "", nil, errInQuery
	case r.to.database.is(*side.from) && rows.Mentions(r.to.name):
		return "", nil, fmt.Errorf("it reads %s, which the flow fills; if that is to find the new rows, destination.key does it", r.to.name)
	}
	r.from, r.rejects, r.covers = side.from, r.rejects || side.rejects, slices.Concat(r.covers, side.covers, components(side.steps))
	var list []string
	columns := map[string]expr.Value{}
	for i, c := range input.Columns {
		v, name := side.column(c.Lineage), "c"+strconv.Itoa(i+1)
		if v.NoSQL != nil {
			return "", nil, v.NoSQL
		}
		list = append(list, v.SQL+" AS "+name)
		columns[c.Lineage] = expr.Value{Type: v.Type, SQL: alias + "." + name}
		columns[c.RefID] = columns[c.Lineage]
	}
	sql := "(SELECT " + strings.Join(list, ", ") + " FROM (" + rows.String() + ") AS ds_rows"
	if len(side.conditions) > 0 {
		sql += " WHERE " + strings.Join(side.conditions, " AND ")
	}
	return sql + ") AS " + alias, columns, nil
}

var joinTypes = map[string]string{"0": "FULL", "1": "LEFT", "2": "INNER"}

func (r *route) mergeJoin(s step) (values []string, from string, err error) {
	kind := joinTypes[strings.TrimSpace(s.Properties.Get("JoinType"))]
	keys, _ := strconv.Atoi(strings.TrimSpace(s.Properties.Get("NumKeyColumns"))) // 0 is refused
	if len(s.Inputs) != 2 || kind == "" || keys < 1 {
		return nil, "", errors.New("its join is not set; set it in the designer")
	}
	left, a, err := r.subselect(&s.Inputs[0], "a")
	if err != nil {
		return nil, "", err
	}
	right, b, err := r.subselect(&s.Inputs[1], "b")
	if err != nil {
		return nil, "", err
	}
	var tests []string
	for position := 1; position <= keys; position++ {
		at := func(c dtsx.Column) bool { return max(c.SortKey, -c.SortKey) == position }
		i, j := slices.IndexFunc(s.Inputs[0].Columns, at), slices.IndexFunc(s.Inputs[1].Columns, at)
		if i < 0 || j < 0 || s.Inputs[0].Columns[i].Comparison != "" {
			return nil, "", errors.New("the package does not name its keys, or compares them with options; join in source.query")
		}
		x, y := a[s.Inputs[0].Columns[i].Lineage], b[s.Inputs[1].Columns[j].Lineage]
		test := x.SQL + " = " + y.SQL
		if x.Type.Class == expr.Text {
			test += " AND " + x.SQL + " = " + expr.TSQL.Exactly(y.SQL)
		}
		if s.Properties.On("TreatNullsAsEqual") {
			test = "(" + test + " OR " + x.SQL + " IS NULL AND " + y.SQL + " IS NULL)"
		}
		tests = append(tests, test)
	}
	for _, c := range s.output.Columns {
		id := referent(c.Properties.Get("InputColumnID"))
		if values = append(values, cmp.Or(a[id].SQL, b[id].SQL)); id == "" || values[len(values)-1] == "" {
			return nil, "", fmt.Errorf("its column %s comes from neither input; correct that in the designer", c.Name)
		}
	}
	return values, left + "\n" + kind + " JOIN " + right + "\nON " + strings.Join(tests, " AND "), nil
}

// aggregations is by AggregationType. An average is not there, since SQL keeps other digits of it.
var aggregations = map[string]string{"1": "COUNT_BIG(%s)", "3": "COUNT_BIG(DISTINCT %s)", "4": "SUM(%s)", "6": "MIN(%s)", "7": "MAX(%s)"}

func (r *route) aggregate(s step) (values []string, from string, err error) {
	from, columns, err := r.subselect(&s.Inputs[0], "a")
	if err != nil {
		return nil, "", err
	}
	var groups []string
	for _, c := range s.output.Columns {
		v, kind := columns[referent(c.Properties.Get("AggregationColumnId"))], strings.TrimSpace(c.Properties.Get("AggregationType"))
		text := v.Type.Class == expr.Text
		switch flags := strings.TrimSpace(c.Properties.Get("AggregationComparisonFlags")); {
		case kind == "2":
			values = append(values, "COUNT_BIG(*)")
		case v.SQL == "", flags != "" && flags != "0", kind != "0" && (aggregations[kind] == "" || text && kind != "1"):
			return nil, "", fmt.Errorf("SQL would compute %s in its own way; use GROUP BY in source.query", c.Name)
		case kind == "0" && text:
			values, groups = append(values, v.SQL), append(groups, v.SQL, expr.TSQL.Exactly(v.SQL))
		case kind == "0":
			values, groups = append(values, v.SQL), append(groups, v.SQL)
		case kind == "4" && v.Type.Class == expr.Integer:
			values = append(values, "SUM(CAST("+v.SQL+" AS bigint))")
		default:
			values = append(values, fmt.Sprintf(aggregations[kind], v.SQL))
		}
	}
	if len(groups) > 0 {
		from += "\nGROUP BY " + strings.Join(groups, ", ")
	}
	return values, from, nil
}
