package reference

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"deltasync/internal/table"
)

// rowIndex holds rows of a reference by the exact bytes of their keys, with no
// pointer per row. Once sealed it is only read.
type rowIndex struct {
	table *Table
	// pages hold each row as the length of its key, the key and the record.
	pages [][]byte
	// entries are sorted by hash and key, and within a key by the start of Between
	// or else by rank.
	entries []entry
	// buckets says where the entries start whose hashes have the same first bits.
	buckets []uint32
	shift   int
	size    int64

	encoded []byte
}

type entry struct {
	hash, page, start uint32
	// reach is the entry that ends last, among this one and those before it with its key.
	reach uint32
}

// rowOverhead covers an entry, its bucket and its folded hash, and room to grow.
const rowOverhead = 32

func hashOf(key []byte) uint32 { return uint32(xxh3.Hash(key)) }

func (s *rowIndex) add(key []byte, record table.Row) {
	const smallestPage, largestPage = 1 << 10, 64 << 10
	s.encoded = table.AppendRow(append(binary.AppendUvarint(s.encoded[:0], uint64(len(key))), key...), record)
	last := len(s.pages) - 1
	if last < 0 || cap(s.pages[last])-len(s.pages[last]) < len(s.encoded) {
		size := max(len(s.encoded), int(min(max(s.size/4, smallestPage), largestPage)))
		s.pages, s.size = append(s.pages, make([]byte, 0, size)), s.size+int64(size)
		last++
	}
	s.entries = append(s.entries, entry{hash: hashOf(key), page: uint32(last), start: uint32(len(s.pages[last]))})
	s.pages[last] = append(s.pages[last], s.encoded...)
	s.size += rowOverhead
}

// row returns an entry's key, and bytes that start with its record.
func (s *rowIndex) row(e entry) (key, record []byte) {
	page := s.pages[e.page][e.start:]
	length, n := binary.Uvarint(page)
	return page[n : n+int(length)], page[n+int(length):]
}

func (s *rowIndex) key(i int) []byte {
	key, _ := s.row(s.entries[i])
	return key
}

// decode fills row with the first values of an entry's record.
func (s *rowIndex) decode(row table.Row, e entry) {
	_, record := s.row(e)
	decode(row, record)
}

func decode(row table.Row, record []byte) {
	_ = table.DecodeRow(row, record) // this package wrote it
}

func (s *rowIndex) seal() {
	t := s.table
	a, b := make(table.Row, len(t.kept)), make(table.Row, len(t.kept))
	slices.SortFunc(s.entries, func(x, y entry) int {
		if x.hash != y.hash {
			return cmp.Compare(x.hash, y.hash)
		}
		keyX, recordX := s.row(x)
		keyY, recordY := s.row(y)
		if order := bytes.Compare(keyX, keyY); order != 0 {
			return order
		}
		decode(a, recordX)
		decode(b, recordY)
		if len(t.Between) > 0 {
			return compare(a[0], b[0])
		}
		return t.precedes(a, b)
	})
	s.shift = 32 - bits.Len(uint(len(s.entries)/2))
	s.buckets = make([]uint32, 1<<(32-s.shift)+1)
	for _, e := range s.entries {
		s.buckets[e.hash>>s.shift+1]++
	}
	for i := 1; i < len(s.buckets); i++ {
		s.buckets[i] += s.buckets[i-1]
	}
	if len(t.Between) > 0 {
		s.markReach()
	}
}

func (s *rowIndex) markReach() {
	var span [2]table.Value
	for g := range s.groups() {
		var reach int
		var end table.Value
		for i := g.start; i < g.end; i++ {
			if s.decode(span[:], s.entries[i]); i == g.start || !end.IsNull() && endsAfter(span[1], end) {
				reach, end = i, span[1]
			}
			s.entries[i].reach = uint32(reach)
		}
	}
}

// group is the entries that have one key.
type group struct{ start, end int }

func (g group) empty() bool { return g.start == g.end }

func (s *rowIndex) groups() iter.Seq[group] {
	return func(yield func(group) bool) {
		for g := (group{}); g.end < len(s.entries); {
			for g.start, g.end = g.end, g.end+1; g.end < len(s.entries) && s.against(g.end, s.entries[g.start].hash, s.key(g.start)) == 0; {
				g.end++
			}
			if !yield(g) {
				return
			}
		}
	}
}

// against orders entry i against a key.
func (s *rowIndex) against(i int, hash uint32, key []byte) int {
	if own := s.entries[i].hash; own != hash {
		return cmp.Compare(own, hash)
	}
	return bytes.Compare(s.key(i), key)
}

func (s *rowIndex) find(key []byte) group {
	hash := hashOf(key)
	start, end := int(s.buckets[hash>>s.shift]), int(s.buckets[hash>>s.shift+1])
	start += sort.Search(end-start, func(i int) bool { return s.against(start+i, hash, key) >= 0 })
	return group{start, start + sort.Search(end-start, func(i int) bool { return s.against(start+i, hash, key) > 0 })}
}

// answer is what a reference has for one source row.
type answer struct {
	rows int
	// record starts with that of the first row.
	record []byte
}

// pick answers from the rows of one key.
func (s *rowIndex) pick(g group, point table.Value) (found answer) {
	if g.empty() {
		return found
	}
	if len(s.table.Between) == 0 {
		_, record := s.row(s.entries[g.start])
		return answer{g.end - g.start, record}
	}
	var span [2]table.Value
	begun := sort.Search(g.end-g.start, func(i int) bool {
		s.decode(span[:1], s.entries[g.start+i])
		return compare(span[0], point) > 0
	})
	for _, e := range slices.Backward(s.entries[g.start : g.start+begun]) {
		if s.decode(span[:], s.entries[e.reach]); !endsAfter(span[1], point) {
			break
		}
		_, record := s.row(e)
		if decode(span[:], record); covers(span[0], span[1], point) {
			found = s.table.join(found, answer{1, record})
		}
	}
	return found
}

// join returns the answer for the rows of both.
func (t *Table) join(a, b answer) answer {
	switch {
	case a.rows == 0:
		return b
	case b.rows == 0:
		return a
	}
	x, y := make(table.Row, len(t.kept)), make(table.Row, len(t.kept))
	decode(x, a.record)
	if decode(y, b.record); t.precedes(y, x) < 0 {
		a.record = b.record
	}
	return answer{a.rows + b.rows, a.record}
}
