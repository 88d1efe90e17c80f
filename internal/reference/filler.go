package reference

import (
	"context"
	"slices"

	"deltasync/internal/table"
)

// filler turns rows of the source's own columns into rows of those that were asked for.
type filler struct {
	set   *Set
	fresh bool
	// columns are what the source must give.
	columns []table.Column
	// steps come after those that they depend on.
	steps   []*step
	askers  []*asker
	outputs []operand
	// keepsSkipped says that the Skipped column was asked for, and skipped is its value.
	keepsSkipped bool
	skipped      table.Value
	// row is the last one filled.
	row table.Row
}

func (s *Set) newFiller(columns []table.Column, fresh bool) *filler {
	f := &filler{set: s, fresh: fresh, row: make(table.Row, len(columns))}
	// A lookup that skips is a filter, so every read obeys it, and first.
	for _, l := range s.lookups {
		if l.Missing == Skip {
			f.step(l)
		}
	}
	for _, column := range columns {
		f.outputs = append(f.outputs, f.operand(column))
	}
	return f
}

func (f *filler) operand(column table.Column) operand {
	if column.SQL == Skipped.SQL {
		f.keepsSkipped = true
		return operand{constant: &f.skipped}
	}
	if l := f.set.Lookup(column); l != nil {
		return operand{step: f.step(l), from: column.Type}
	}
	position := slices.IndexFunc(f.columns, func(c table.Column) bool { return sameColumn(c, column) })
	if position < 0 {
		position, f.columns = len(f.columns), append(f.columns, column)
	}
	return operand{position: position, from: column.Type}
}

func (f *filler) step(l *Lookup) *step {
	if i := slices.IndexFunc(f.steps, func(s *step) bool { return s.Lookup == l }); i >= 0 {
		return f.steps[i]
	}
	s := &step{Lookup: l, asker: f.asker(l.Table), depth: 1, key: make(table.Row, len(l.Match)), record: make(table.Row, l.position+1)}
	for i, input := range l.Match {
		o := operand{constant: input.Constant, unchanged: true}
		if input.Constant == nil {
			o = f.operand(input.Column)
			o.unchanged, o.localize = table.Unchanged(&o.from, &l.Table.Match[i].Type), input.Localize
		}
		if o.step != nil {
			s.depth = max(s.depth, o.step.depth+1)
		}
		s.operands = append(s.operands, o)
	}
	if len(l.Table.Between) > 0 {
		at := f.operand(l.At.Column)
		at.localize = l.At.Localize
		s.operands = append(s.operands, at)
	}
	f.steps = append(f.steps, s)
	for _, marked := range l.marks {
		s.marks = append(s.marks, f.step(marked))
	}
	return s
}

func (f *filler) asker(t *Table) *asker {
	if i := slices.IndexFunc(f.askers, func(a *asker) bool { return a.Table == t }); i >= 0 {
		return f.askers[i]
	}
	a := &asker{Table: t, fresh: f.fresh, asked: make(map[string]*question)}
	f.askers = append(f.askers, a)
	return a
}

// outcome is what fill made of a row.
type outcome uint8

const (
	filled outcome = iota
	leftOut
	// waiting rows must be filled again, after settle.
	waiting
)

func (f *filler) fill(source table.Row) outcome {
	waits, skips := false, false
	for i, s := range f.steps {
		s.run(source)
		waits, skips = waits || s.waits, skips || s.skips
		if skips && !waits && !f.keepsSkipped {
			for _, unasked := range f.steps[i+1:] {
				unasked.misses = false
			}
			return leftOut
		}
	}
	if waits {
		return waiting
	}
	f.skipped = table.BoolValue(skips)
	for i := range f.outputs {
		f.row[i] = *f.outputs[i].in(source)
		if s := f.outputs[i].step; s != nil {
			f.row[i].Missed = s.mark()
		}
	}
	return filled
}

// settle gets the answers that rows wait for, all of which have been through fill.
// They hold until reset.
func (f *filler) settle(ctx context.Context, rows table.Rows) error {
	depth := 0
	for _, s := range f.steps {
		depth = max(depth, s.depth)
	}
	for level := range depth {
		for i := 0; level > 0 && i < rows.Len(); i++ {
			row, err := rows.At(i)
			if err != nil {
				return err
			}
			f.fill(row)
		}
		for _, a := range f.askers {
			if err := a.settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *filler) reset() {
	for _, a := range f.askers {
		a.reset()
	}
}
