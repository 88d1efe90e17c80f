package sync

import (
	"bytes"
	"cmp"
	"slices"

	"deltasync/internal/table"
	"deltasync/lookup"
)

// batch holds the rows of one range that the cache did not rule out.
type batch struct {
	pass      *pass
	converter *converter
	known     func(key []byte) bool
	counts    counts

	// rows are converted, with their keys and the bytes that they sort by.
	rows        *table.Buffer
	keys, order lookup.Keys
	scratch     []byte
	// stamps are kept for Versions, and sourceKeys for a job with Changes.
	hasher     *hasher
	stamps     []stamp
	sourceKeys lookup.Keys
	// unsettled are source keys that only the source's table can tell about.
	unsettled []string
	// unfiltered keeps the rows that seem unchanged, and inOrder says that rows
	// with one key follow each other in time.
	unfiltered, inOrder bool
	// inserts marks the rows that a feed gave as inserted, where that needs a check.
	inserts map[int]bool
	// unfit are the rows that did not convert, as the source gave them.
	unfit    *table.Buffer
	refusals []unfitRow
	// rejected says that the batch has committed without some of its rows.
	rejected bool

	// wanted, if set, holds the keys that were asked for, and whether each has
	// arrived. The source may send more: it can hold two keys equal that the
	// destination tells apart, and the key pass has dealt with those.
	wanted  map[string]bool
	arrived int
}

type unfitRow struct {
	refusal
	// key is nil when the key itself did not convert.
	key       []byte
	sourceKey string
}

func (p *pass) newBatch() *batch {
	width := len(p.pairs.to)
	b := &batch{
		pass: p, converter: p.pairs.converter(), known: p.lookup.Cached(),
		rows: table.NewBuffer(width, p.bufferLimit()), unfit: table.NewBuffer(width, smallestRange),
	}
	if p.job.Mode == Versions {
		b.hasher = p.pairs.hasher()
	}
	return b
}

func (b *batch) close() {
	b.rows.Close()
	b.unfit.Close()
}

// reset empties the batch, for a read that starts over.
func (b *batch) reset(kept counts) {
	b.close()
	b.keys.Reset()
	b.order.Reset()
	b.sourceKeys.Reset()
	b.stamps, b.unsettled = nil, nil
	b.counts, b.refusals, b.wanted, b.arrived = kept, nil, nil, 0
}

// add takes one source row.
func (b *batch) add(source table.Row) error {
	c := b.converter
	b.counts.rowsRead++
	if refused := c.convertKey(source); refused != nil {
		return b.refuse(source, *refused, nil)
	}
	if b.hasher != nil {
		return b.addVersion(source)
	}
	if b.wanted != nil {
		arrived, wanted := b.wanted[string(c.encoded)]
		if !wanted {
			return nil
		}
		if !arrived {
			b.wanted[string(c.encoded)] = true
			b.arrived++
		}
	}
	if b.known(c.encoded) {
		b.counts.skipCached()
		b.pass.skippedKeys.add(c.encoded)
		return nil
	}
	if refused := c.convertRest(source); refused != nil {
		return b.refuse(source, *refused, bytes.Clone(c.encoded))
	}
	b.counts.keysRead++
	return b.keep(source, c.row, c.encoded)
}

// keep holds a converted row. source is nil for a key that the source cannot have.
func (b *batch) keep(source, row table.Row, key []byte) error {
	b.keys.Add(key)
	if order := b.pass.order; len(order) > 0 {
		b.scratch = b.scratch[:0]
		for _, column := range order {
			b.scratch = table.AppendOrder(b.scratch, row[column.position], &b.converter.to[column.position], column.descending)
		}
		b.order.Add(b.scratch)
	}
	if b.pass.changes != nil {
		b.scratch = b.converter.appendSourceKey(b.scratch[:0], source)
		b.sourceKeys.Add(b.scratch)
	}
	return b.rows.Append(row)
}

func (b *batch) refuse(source table.Row, why refusal, key []byte) error {
	b.counts.keysRead++
	b.refusals = append(b.refusals, unfitRow{why, key, string(b.converter.appendSourceKey(nil, source))})
	// The rejects file needs the row's key, but not a value too large to hold.
	row := slices.Clone(source)
	for i := range row {
		if len(row[i].Bytes) > largestValue {
			row[i] = table.TextValue(row[i].String())
		}
	}
	return b.unfit.Append(row)
}

// sort puts positions of rows in the order of the destination's clustered key.
func (b *batch) sort(positions []int) {
	if b.order.Len() > 0 {
		slices.SortFunc(positions, func(i, j int) int { return cmp.Or(bytes.Compare(b.order.At(i), b.order.At(j)), i-j) })
	}
}

// orderColumn is a column of the clustered key, by its position in a row.
type orderColumn struct {
	position   int
	descending bool
}

// writeOrder returns the start of the clustered key, as far as rows differ in
// it. A column that is generated, or left to the database, ascends by itself.
func (s *session) writeOrder() (order []orderColumn) {
	for _, index := range s.destination.Shape().Indexes {
		if !index.Clustered {
			continue
		}
		for n, name := range index.Columns {
			if position := slices.Index(namesOf(s.pairs.to), name); position >= 0 {
				order = append(order, orderColumn{position, n < len(index.Descending) && index.Descending[n]})
			} else if !slices.ContainsFunc(s.pairs.made, func(c madeColumn) bool { return c.to.Name == name && c.Generate != GenerateUUID }) {
				break
			}
		}
		break
	}
	return order
}
