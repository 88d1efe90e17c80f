package sharedscan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// mergedRead is one read of the source that answers several requests.
type mergedRead struct {
	selection connector.Selection
	receivers []*receiver
	// asked maps each key of a Match to the receivers that want it, a bit for each, and
	// key says where it is in a row.
	asked map[string]uint64
	key   []int
}

// receiver is a request, and where its columns are in the merged row.
type receiver struct {
	request *request
	columns []int
	// passes is the position of its destination's when, or -1.
	passes int
	row    table.Row
}

// mergeReads makes one read of the requests that have no Match, and one of those
// that match on the same columns.
func mergeReads(round []*request) (reads []*mergedRead) {
	for _, r := range round {
		at := slices.IndexFunc(reads, func(m *mergedRead) bool { return sameMatch(m.receivers[0].request.selection.Match, r.selection.Match) })
		if at < 0 {
			at, reads = len(reads), append(reads, &mergedRead{selection: connector.Selection{Span: r.selection.Span, KeysOnly: true}})
		}
		m := reads[at]
		to := &receiver{request: r, columns: m.position(r.selection.Columns...), passes: -1, row: make(table.Row, len(r.selection.Columns))}
		if r.consumer.passes != nil {
			to.passes = m.position(*r.consumer.passes)[0]
		}
		m.receivers, m.selection.KeysOnly = append(m.receivers, to), m.selection.KeysOnly && r.selection.KeysOnly
	}
	return reads
}

func sameMatch(a, b *connector.Keys) bool {
	return a == b || a != nil && b != nil && slices.EqualFunc(a.Columns, b.Columns, sameColumn)
}

func sameColumn(a, b table.Column) bool {
	return a.Name == b.Name && a.SQL == b.SQL && a.Type.Native == b.Type.Native && a.Type.Notation == b.Type.Notation &&
		a.Type.Precision == b.Type.Precision
}

// position returns the positions of columns in the merged row, and adds those it lacks.
func (m *mergedRead) position(columns ...table.Column) (positions []int) {
	for _, column := range columns {
		at := slices.IndexFunc(m.selection.Columns, func(other table.Column) bool { return sameColumn(column, other) })
		if at < 0 {
			at, m.selection.Columns = len(m.selection.Columns), append(m.selection.Columns, column)
		}
		positions = append(positions, at)
	}
	return positions
}

func (m *mergedRead) mergeMatches() error {
	first := m.receivers[0].request.selection.Match
	if first == nil {
		return nil
	}
	var all table.List
	var encoded []byte
	m.asked, m.key = map[string]uint64{}, m.position(first.Columns...)
	for n, to := range m.receivers {
		for i := range to.request.selection.Match.Rows.Len() {
			key, err := to.request.selection.Match.Rows.At(i)
			if err != nil {
				return err
			}
			if encoded = table.AppendRow(encoded[:0], key); m.asked[string(encoded)] == 0 {
				all = append(all, key.Clone())
			}
			m.asked[string(encoded)] |= 1 << n
		}
	}
	m.selection.Match = &connector.Keys{Columns: first.Columns, Rows: all}
	return nil
}

// read answers every receiver. One that fails is told at once, and the rest go on.
func (m *mergedRead) read(ctx context.Context, source connector.Reader) {
	left := len(m.receivers)
	var encoded []byte
	err := m.mergeMatches()
	if err == nil {
		err = source(ctx, m.selection, func(row table.Row) error {
			encoded = encoded[:0]
			for _, at := range m.key {
				encoded = table.AppendRow(encoded, row[at:at+1])
			}
			// A key that is spelt as nobody asked may equal anybody's.
			wanted := cmp.Or(m.asked[string(encoded)], ^uint64(0))
			for n, to := range m.receivers {
				if to == nil || wanted&(1<<n) == 0 {
					continue
				}
				if err := to.receive(row); err != nil {
					to.request.done <- err
					m.receivers[n], left = nil, left-1
				}
			}
			if left == 0 {
				return connector.ErrEnough
			}
			return nil
		})
	}
	// The fault may lie in one destination's SQL, perhaps on a row that its when leaves out.
	apart := err != nil && ctx.Err() == nil && connector.ClassOf(err) != connector.Transient
	if apart {
		err = &connector.Error{Class: connector.Transient, Err: fmt.Errorf("a shared read failed, so each destination reads by itself: %w", err)}
	}
	for _, to := range m.receivers {
		if to == nil {
			continue
		}
		if apart {
			to.request.consumer.alone.Store(true)
		}
		to.request.done <- err
	}
}

func (to *receiver) receive(row table.Row) error {
	if err := to.request.ctx.Err(); err != nil {
		return err
	}
	// A row that cannot be read goes to all, so that none loses it without a word.
	if to.passes >= 0 && row[to.passes].Kind != table.Faulty && row[to.passes].Int == 0 {
		return nil
	}
	for i, at := range to.columns {
		to.row[i] = row[at]
	}
	return to.request.each(to.row)
}
