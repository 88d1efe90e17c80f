package mapping

import (
	"context"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/infer"
	"deltasync/internal/job"
	"deltasync/internal/table"
)

// resolveInference checks that the reference can take a row that has only the values
// to match, and that such a row has something to take.
func (r *lookupResolver) resolveInference(ctx context.Context) error {
	if r.settings.Missing != job.InsertMissing {
		return nil
	}
	in, m, setting := r.pairer.in, r.pairer.m, r.setting+".missing"
	if r.settings.Table == "" || len(r.spec.Match) == 0 {
		m.Add("%s: insert needs a table to add to, and a match to fill the row from; set both, or choose another missing", setting)
		return nil
	}
	into, beside := connector.Into{Table: r.settings.Table}, r.db.Address() == in.DestinationDB.Address()
	if beside {
		into.StateSchema = in.Settings.Destination.StateSchema
	}
	dimension, err := r.db.Destination(ctx, into)
	if err != nil {
		return r.note("table", err)
	}
	shape := dimension.Shape()
	if beside && shape.Name == in.Destination.Shape().Name {
		m.Add("%s: insert cannot add to the job's own table; choose another missing", setting)
		return nil
	}
	members, matched := &infer.Dimension{Table: dimension, Log: in.Log}, table.Names(r.spec.Match)
	for _, name := range matched {
		column, found := shape.Column(name)
		if !found || column.Computed {
			m.Add("%s: insert cannot fill %s of %s; match on columns that take a value", setting, name, shape.Name)
		}
		members.Columns = append(members.Columns, column)
	}
	var unfilled []string
	for _, c := range shape.Columns {
		if (c.NotNull || c.Name == r.lookup.Take.Name) && !c.HasDefault && !c.Identity && !c.Computed && !slices.Contains(matched, c.Name) {
			unfilled = append(unfilled, c.Name)
		}
	}
	if len(unfilled) > 0 {
		m.Add("%s: an inferred member of %s would have no value for %s; give each a default or an identity", setting, shape.Name, strings.Join(unfilled, ", "))
	}
	// Only this lookup's misses become members, so no other shares its table.
	if r.spec.ID += " inferred"; in.Writes {
		r.spec.Infer = members.Add
	}
	return nil
}
