package flatfile

import (
	"context"
	"errors"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/suggest"
	"deltasync/internal/table"
)

// enclose lets SQL end in a comment.
func enclose(sql string) string { return "(" + sql + "\n)" }

// compile checks SQL. As a condition it cannot be an aggregate, which would merge rows.
func (d *folder) compile(ctx context.Context, sql string) error {
	if len(d.shape.Columns) == 0 {
		return nil
	}
	sql, used, err := d.bind(sql, false)
	if err != nil {
		return invalid("%w", err)
	}
	var names []string
	for _, r := range used {
		if names = append(names, r.column()); r.usage == asNumber {
			d.noteReading(r.name, table.Decimal)
		}
	}
	box, err := openSandbox(ctx, names)
	if err != nil {
		return err
	}
	defer box.close()
	if _, err = box.drain(ctx, []string{"1"}, enclose(sql)); err == nil || ctx.Err() != nil {
		return err
	}
	if missing, ok := strings.CutPrefix(err.Error(), "no such column: "); ok {
		var columns []string
		for _, column := range d.shape.Columns {
			columns = append(columns, column.Name)
		}
		missing, _, _ = strings.Cut(missing, " - should this be")
		if nearest := suggest.Nearest(strings.Trim(missing, `"`), columns); nearest != "" {
			return invalid("the file has no column %s; did you mean [%s]?", missing, nearest)
		}
		return invalid("the file has no column %s; it has %s", missing, strings.Join(columns, ", "))
	}
	return invalid("%w; SQL over a file is SQLite's", err)
}

// Expression gives values of any kind. After Survey it reads the files to find which.
func (d *folder) Expression(ctx context.Context, sql string) (table.Column, error) {
	column := table.Column{SQL: sql, Type: typeOf(table.Any)}
	if err := d.compile(ctx, sql); err != nil || d.typed.Load() == nil {
		return column, err
	}
	var texts spelling.Tally
	var tallier spelling.Tallier
	kind := table.Null
	err := (&source{d, d.all}).Read(ctx, connector.Selection{Columns: []table.Column{column}}, func(row table.Row) error {
		switch v := row[0]; {
		case v.Kind == table.Null || v.Kind == table.Faulty:
		case min(kind, v.Kind) == table.Int && max(kind, v.Kind) == table.Float:
			kind = table.Float
		default:
			if kind = wider(kind, v.Kind); v.Kind != table.Text {
				break
			}
			// Only ISO dates are sure to convert.
			if !spelling.IsISO(v.Bytes) {
				kind = table.Text
				return errEnough
			}
			tallier.Add(&texts, 1, record.Cell{Text: v.Bytes, Form: record.Moment})
		}
		return nil
	})
	if err == nil && kind == table.Text && isCalendar(kindOf(&texts)) {
		kind = kindOf(&texts)
	} else if err != nil && !errors.Is(err, errEnough) {
		return column, err
	}
	if kind != table.Null {
		column.Type = typeOf(kind)
		column.Type.Loose = true
	}
	return column, nil
}
