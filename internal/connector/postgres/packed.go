package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"deltasync/internal/connector/postgres/sqltype"
	"deltasync/internal/table"
)

const (
	// packBytes bounds one pack.
	packBytes = 16 << 20
	// longestPacked is the longest text in a pack, which bounds the server's memory.
	longestPacked = 256
	// separator stands between the texts of a pack.
	separator  = 1
	slicePages = 512
	// slicesAtOnce are sent together, so the server works while keys are handed on.
	slicesAtOnce = 32
)

// packer reads keys as one value for each column, which spares the server a
// message for every row. Keys that spoil a pack, by being too many, too long or
// NULL, or by holding the separator, are read again row by row.
type packer struct {
	*rowReader
	from    string
	columns []table.Column
	// most is the number of keys that a pack may hold.
	most int
	// last is the first column of the last key of the last pack.
	last table.Value
	// turn is shared by the packers that hand keys to one callback.
	turn *sync.Mutex
}

func packable(columns []table.Column) bool {
	return len(columns) > 0 && !slices.ContainsFunc(sqltype.CodecsOf(columns), func(c sqltype.Codec) bool { return c.Width == 0 && !c.Character() })
}

func newPacker(from string, columns []table.Column, reader *rowReader) *packer {
	const typicalText = 16
	size := 0
	for _, c := range reader.codecs {
		size += cmp.Or(c.Width, typicalText)
	}
	return &packer{rowReader: reader, from: from, columns: columns, most: packBytes / size, turn: new(sync.Mutex)}
}

// roomForPacks returns a statement the first time that it is given a connection. Once glibc
// has freed a block of that size, it keeps a pack's memory for the next, where it would
// otherwise hand it back to the system and fault every page in again.
func roomForPacks(c *pgconn.PgConn) []string {
	const key = "room for packs"
	if _, made := c.CustomData()[key]; made {
		return nil
	}
	c.CustomData()[key] = true
	return []string{"SELECT octet_length(repeat(repeat(' ', 5000), 1000))"}
}

// rows is the query for the keys one by one.
func (p *packer) rows(s *statement) string {
	return "SELECT " + joinEach(p.columns, ", ", reference) + " FROM " + p.from + s.where()
}

// pack is the query for the number of rows and each of their columns as one
// value. It returns no row if there are more than most.
func (p *packer) pack(rows string, most int) string {
	var names, values, sizes []string
	for i := range p.codecs {
		name := fmt.Sprint("k", i)
		value := aggregate(&p.codecs[i], name)
		names, values, sizes = append(names, name), append(values, value), append(sizes, "octet_length("+value+")")
	}
	return fmt.Sprintf("SELECT count(*), %s FROM (%s) AS keys (%s) HAVING count(*) <= %d AND coalesce(%s, 0) <= %d",
		strings.Join(values, ", "), rows, strings.Join(names, ", "), most, strings.Join(sizes, " + "), packBytes)
}

// aggregate joins a column's values. A NULL leaves fixed-width values too short.
// A text that is NULL or too long adds a separator, as does one that holds it,
// so no two faults can cancel out.
func aggregate(c *sqltype.Codec, name string) string {
	value, mark := c.Send(name), fmt.Sprintf(`'\x%02x'::bytea`, separator)
	if c.Width > 0 {
		return "string_agg(" + value + ", NULL)"
	}
	if c.OID == sqltype.TextOID {
		value, mark = name+"::text", fmt.Sprintf("chr(%d)", separator)
	}
	return fmt.Sprintf("string_agg(CASE WHEN octet_length(%s) <= %d THEN %s ELSE %s END, %[4]s)", name, longestPacked, value, mark)
}

// unpack hands on the keys of a pack's result, and returns their number, or -1
// if the pack is spoilt.
func (p *packer) unpack(ctx context.Context, result *pgconn.ResultReader) (int, error) {
	count := -1
	for result.NextRow() {
		fields := result.Values()
		if n := int(binary.BigEndian.Uint64(fields[0])); p.intact(n, fields[1:]) {
			if err := p.deliverPack(ctx, n, slices.Clone(fields[1:])); err != nil {
				return 0, err
			}
			count = n
		}
	}
	_, err := result.Close()
	return count, err
}

func (p *packer) intact(count int, packs [][]byte) bool {
	for i, pack := range packs {
		width := p.codecs[i].Width
		if width > 0 && len(pack) != count*width || width == 0 && bytes.Count(pack, []byte{separator}) != max(count-1, 0) {
			return false
		}
	}
	return true
}

func (p *packer) deliverPack(ctx context.Context, count int, packs [][]byte) error {
	p.turn.Lock()
	defer p.turn.Unlock()
	if c := &p.codecs[0]; len(packs) == 1 && count > 0 && c.Integer() {
		return cmp.Or(p.deliverIntegers(packs[0], c.Width), ctx.Err())
	}
	for n := range count {
		for i, pack := range packs {
			c := &p.codecs[i]
			end, next := c.Width, c.Width
			if end == 0 {
				if end = bytes.IndexByte(pack, separator); end < 0 {
					end = len(pack)
				}
				next = min(end+1, len(pack))
			}
			c.Decode(&p.row[i], pack[:end:end], &p.scratch)
			packs[i] = pack[next:]
		}
		if n == count-1 {
			p.last = p.row[0].Clone()
		}
		if err := p.each(p.row); err != nil {
			return callbackError{err}
		}
		p.scratch.Reset()
	}
	return ctx.Err()
}

// deliverIntegers is deliverPack for the commonest key.
func (p *packer) deliverIntegers(pack []byte, width int) error {
	key := &p.row[0]
	*key = table.IntValue(0)
	for ; len(pack) > 0; pack = pack[width:] {
		if width == 8 {
			key.Int = int64(binary.BigEndian.Uint64(pack))
		} else {
			key.Int = int64(int32(binary.BigEndian.Uint32(pack)))
		}
		if err := p.each(p.row); err != nil {
			return callbackError{err}
		}
	}
	p.last = *key
	return nil
}

// readPack reads up to limit of the rows as one pack, with a result as unpack's.
func (p *packer) readPack(ctx context.Context, c *pgconn.PgConn, rows string, limit int, s *statement) (int, error) {
	result := c.ExecParams(ctx, p.pack(fmt.Sprintf("%s LIMIT %d", rows, limit), p.most), s.parameters, nil, allBinary, allBinary)
	count, err := p.unpack(ctx, result)
	_, _ = result.Close() // unpack has reported how it ended
	return count, err
}

// read reads the keys that s selects, in one pack if they fit.
func (p *packer) read(ctx context.Context, c *pgconn.PgConn, s *statement) error {
	if packed, err := p.readAll(ctx, c, s, false); packed || err != nil {
		return err
	}
	return p.stream(ctx, c, p.rows(s), s.parameters)
}

// readAll reads the keys that s selects, if they fit in one pack. With last set, it
// ends the transaction in the same round trip.
func (p *packer) readAll(ctx context.Context, c *pgconn.PgConn, s *statement, last bool) (packed bool, err error) {
	var batch pgconn.Batch
	batch.ExecParams(p.pack(fmt.Sprintf("%s LIMIT %d", p.rows(s), p.most+1), p.most), s.parameters, nil, allBinary, allBinary)
	if last {
		batch.ExecParams("ROLLBACK", nil, nil, nil, nil)
	}
	results, count := c.ExecBatch(ctx, &batch), -1
	if results.NextResult() {
		pack := results.ResultReader()
		count, err = p.unpack(ctx, pack)
		_, _ = pack.Close() // unpack has reported how it ended
	}
	return count >= 0, cmp.Or(err, results.Close())
}

// readSlices reads a heap as one pack for each slice of its pages. It needs a
// snapshot: an update moves a row to another page, where it would be read twice
// or not at all.
func (p *packer) readSlices(ctx context.Context, c *pgconn.PgConn, s *statement) error {
	size := c.ExecParams(ctx, "SELECT pg_relation_size($1::regclass) / current_setting('block_size')::int8", [][]byte{[]byte(p.from)}, nil, nil, allBinary).Read()
	if size.Err != nil {
		return size.Err
	}
	var parts []*statement
	for page, pages := uint64(0), binary.BigEndian.Uint64(size.Rows[0][0]); page < pages; page += slicePages {
		parts = append(parts, s.and(fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", page, page+slicePages)))
	}
	for group := range slices.Chunk(parts, slicesAtOnce) {
		if err := p.readTogether(ctx, c, group); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) readTogether(ctx context.Context, c *pgconn.PgConn, parts []*statement) error {
	var batch pgconn.Batch
	for _, part := range parts {
		batch.ExecParams(p.pack(p.rows(part), p.most), part.parameters, nil, allBinary, allBinary)
	}
	query, cancel := context.WithCancel(ctx)
	defer cancel()
	results := c.ExecBatch(query, &batch)
	var spoilt []*statement
	for i := 0; results.NextResult(); i++ {
		count, err := p.unpack(ctx, results.ResultReader())
		if err != nil {
			cancel() // or Close would read all the remaining packs
			_ = results.Close()
			return err
		}
		if count < 0 {
			spoilt = append(spoilt, parts[i])
		}
	}
	err := results.Close()
	for i := 0; err == nil && i < len(spoilt); i++ {
		err = p.stream(ctx, c, p.rows(spoilt[i]), spoilt[i].parameters)
	}
	return err
}
