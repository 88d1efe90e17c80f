package dbatest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	// highestID bounds the keys, of which the source starts with about two thirds.
	highestID = 72
	// secondPartition is the lowest key of a partitioned table's second part.
	secondPartition = 37
)

// row is a source row. Each write has a number of its own, from which its values follow.
type row struct{ id, write int }

func (r row) v() int       { return r.write*100 + r.id }
func (r row) note() string { return fmt.Sprintf("%d by %d", r.id, r.write) }

// model is what the source holds and has held. It is told of a change before
// the database is.
type model struct {
	live map[int]row
	// held has each row that the source ever had, by its note.
	held map[string]row
	// left has the keys that were ever deleted.
	left   map[int]bool
	writes int
}

func newModel(dice *rand.Rand) *model {
	m := &model{live: map[int]row{}, held: map[string]row{}, left: map[int]bool{}}
	for id := 1; id <= highestID; id++ {
		if dice.IntN(3) > 0 {
			m.write(id)
		}
	}
	return m
}

func (m *model) write(id int) row {
	m.writes++
	r := row{id, m.writes}
	m.live[id], m.held[r.note()] = r, r
	return r
}

func (m *model) remove(id int) {
	delete(m.live, id)
	m.left[id] = true
}

func (m *model) rows() []row {
	return slices.SortedFunc(maps.Values(m.live), func(a, b row) int { return a.id - b.id })
}

// restore goes back to earlier rows.
func (m *model) restore(rows []row) {
	before := m.live
	m.live = map[int]row{}
	for _, r := range rows {
		m.live[r.id] = r
		delete(before, r.id)
	}
	for id := range before {
		m.left[id] = true
	}
}

func insertRows(table string, rows ...row) string {
	values := make([]string, len(rows))
	for i, r := range rows {
		values[i] = fmt.Sprintf("(%d, %d, '%s', %d)", r.id, r.v(), r.note(), r.write)
	}
	return fmt.Sprintf("INSERT INTO %s (id, v, note, changed) VALUES %s", table, strings.Join(values, ", "))
}
