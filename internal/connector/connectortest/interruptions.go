package connectortest

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// failingRows gives an error in place of its last row.
type failingRows struct {
	table.List
	err error
}

func (f failingRows) At(i int) (table.Row, error) {
	if i == f.Len()-1 {
		return nil, f.err
	}
	return f.List.At(i)
}

func (s *suite) callbackErrors() {
	s.exec("CREATE TABLE abandoned (id integer NOT NULL)")
	s.fill("abandoned", numbered(1000, "%d")...)
	source, destination := s.table("abandoned"), s.destination("abandoned")
	columns := destination.Shape().Columns
	mine := errors.New("the caller's own error")
	unchanged := func(what string, err error) {
		s.Helper()
		if !errors.Is(err, mine) || err.Error() != mine.Error() || connector.ClassOf(err) != connector.Fatal {
			s.Errorf("%s gave %v, want the callback's error", what, err)
		}
	}
	// More rounds than workers, so that a connection which is not given back shows.
	for round := range 2 * workers {
		calls, keysOnly := 0, round%2 == 0
		fail := func(table.Row) error { calls++; return mine }
		unchanged("Read", source.Read(s.Context(), connector.Selection{Columns: source.Shape().Columns, KeysOnly: keysOnly}, fail))
		unchanged("Scan", destination.Scan(s.Context(), columns, nil, keysOnly, fail))
		if calls != 2 {
			s.Errorf("two callbacks that failed ran %d times", calls)
		}
		tx := s.begin(destination, true)
		unchanged("Insert", tx.Insert(s.Context(), connector.Load{Columns: columns, Rows: failingRows{s.rows(columns, "-1", "-2"), mine}}))
		tx.Rollback()
	}
	s.sameRows("rows afterwards", s.readAll(source, "id"), numbered(1000, "%d")...)
}

func (s *suite) cancellation() {
	s.exec("CREATE TABLE cancelled (id integer NOT NULL)")
	s.fill("cancelled", numbered(1000, "%d")...)
	source, destination := s.table("cancelled"), s.destination("cancelled")
	columns := source.Shape().Columns
	ignore := func(table.Row) error { return nil }
	stopped := func(what string, err error) {
		s.Helper()
		if err == nil {
			s.Errorf("%s went on after its context had ended", what)
		}
	}

	ended, cancel := context.WithCancel(s.Context())
	cancel()
	stopped("Read", source.Read(ended, connector.Selection{Columns: columns}, ignore))
	stopped("Scan", destination.Scan(ended, columns, nil, true, ignore))
	_, err := destination.Probe(ended, s.keys(columns, "1"), nil)
	stopped("Probe", err)
	_, err = source.Bounds(ended, columns[:1], 10)
	stopped("Bounds", err)
	tx := s.begin(destination, true)
	stopped("Insert", tx.Insert(ended, connector.Load{Columns: columns, Rows: s.rows(columns, "-1")}))
	tx.Rollback()

	// Neither read would ever finish: the first gives 10¹² rows, the second none.
	const product = "SELECT a.id FROM cancelled a, cancelled b, cancelled c, cancelled d"
	queries := []string{product}
	// Babelfish would run the silent one for ever, long after its client had gone.
	if !s.db.Babelfish {
		queries = append(queries, product+" WHERE a.id + b.id + c.id + d.id < 0")
	}
	for _, query := range queries {
		endless := s.source(connector.From{Query: query})
		brief, cancel := context.WithTimeout(s.Context(), 100*time.Millisecond)
		stopped(query, endless.Read(brief, connector.Selection{Columns: endless.Shape().Columns}, ignore))
		cancel()
	}
	s.sameRows("rows afterwards", s.readAll(source, "id"), numbered(1000, "%d")...)
}

// concurrentWorkers copies within one database through two Databases, as a job does.
func (s *suite) concurrentWorkers() {
	const total, size = 2000, 100
	s.exec("CREATE TABLE busy_from (id integer NOT NULL PRIMARY KEY)", "CREATE TABLE busy_into (id integer NOT NULL)")
	s.fill("busy_from", numbered(total, "%d")...)
	source, destination := s.table("busy_from"), s.destinationIn(s.connect(), "busy_into")
	from, into := source.Shape().Columns, destination.Shape().Columns
	group, ctx := errgroup.WithContext(s.Context())
	group.SetLimit(workers)
	for low := int64(0); low < total; low += size {
		group.Go(func() error {
			var rows table.List
			span := &connector.Span{Column: from[0], Low: table.IntValue(low), High: table.IntValue(low + size)}
			if err := source.Read(ctx, connector.Selection{Columns: from, Span: span}, collect(&rows)); err != nil {
				return err
			}
			if _, err := destination.Probe(ctx, connector.Keys{Columns: into, Rows: rows}, nil); err != nil {
				return err
			}
			tx, err := destination.Begin(ctx, true)
			if err != nil {
				return err
			}
			defer tx.Rollback()
			return errors.Join(tx.Insert(ctx, connector.Load{Columns: into, Rows: rows}), fence(ctx, tx, connector.SharedFence), tx.Commit(ctx))
		})
	}
	s.must(group.Wait())
	s.sameRows("copied rows", s.db.Strings(s, "SELECT id FROM busy_into"), numbered(total, "%d")...)
}
