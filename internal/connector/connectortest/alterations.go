package connectortest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// everyRead returns each way to read the columns id and n of a table, and of a
// view and a query over it. Each gives the number of rows that it found.
func (s *suite) everyRead(name string, ids []string) map[string]func() (int, error) {
	s.exec(fmt.Sprintf("CREATE VIEW %s_view AS SELECT id, n FROM %[1]s", name))
	reads := s.tableReads(name, ids)
	s.addSourceReads(reads, "view", s.table(name+"_view"), ids)
	return reads
}

// tableReads is everyRead with no view, which would keep the table from being altered.
func (s *suite) tableReads(name string, ids []string) map[string]func() (int, error) {
	reads := map[string]func() (int, error){}
	s.addSourceReads(reads, "table", s.table(name), ids)
	s.addSourceReads(reads, "query", s.source(connector.From{Query: "SELECT id, n FROM " + name}), ids)
	into := s.destination(name)
	n := s.columns(into.Shape(), "n")
	keys := s.keys(n, ids...)
	for _, keysOnly := range []bool{false, true} {
		reads[fmt.Sprint("Scan, keys only: ", keysOnly)] = func() (count int, err error) {
			err = into.Scan(s.Context(), n, nil, keysOnly, func(table.Row) error { count++; return nil })
			return count, err
		}
	}
	reads["Fetch"] = func() (count int, err error) {
		err = into.Fetch(s.Context(), n, keys, nil, func(int, table.Row) error { count++; return nil })
		return count, err
	}
	reads["Probe"] = func() (int, error) {
		found, err := into.Probe(s.Context(), keys, nil)
		count := 0
		for _, present := range found {
			count += int(table.BoolValue(present).Int)
		}
		return count, err
	}
	reads["First"] = func() (int, error) {
		row, err := into.First(s.Context(), n, nil)
		return len(row) * len(ids), err
	}
	return reads
}

func (s *suite) addSourceReads(reads map[string]func() (int, error), kind string, source connector.Source, ids []string) {
	n := s.columns(source.Shape(), "n")
	keys := s.keys(n, ids...)
	for what, selection := range map[string]connector.Selection{
		"rows": {Columns: n}, "keys": {Columns: n, KeysOnly: true}, "matches": {Columns: n, Match: &keys},
		"a range's keys": {Columns: n, KeysOnly: true, Span: &connector.Span{Column: n[0], Low: table.IntValue(0)}},
	} {
		reads[what+" of a "+kind] = func() (count int, err error) {
			err = source.Read(s.Context(), selection, func(table.Row) error { count++; return nil })
			return count, err
		}
	}
	reads["Highest of a "+kind] = func() (int, error) {
		highest, _, err := source.Highest(s.Context(), n[0])
		return int(highest.Int) + 1, err
	}
}

// readsWaitOutAReload starts each read while a transaction has emptied and filled
// its table. Whether it waits or not, it must find every row.
func (s *suite) readsWaitOutAReload() {
	ids := numbered(5, "%d")
	s.exec("CREATE TABLE reloaded (id integer NOT NULL PRIMARY KEY, n integer NULL)")
	s.fill("reloaded", numbered(len(ids), "%d, %[1]d")...)
	for what, read := range s.everyRead("reloaded", ids) {
		reload, err := s.db.SQL.BeginTx(s.Context(), nil)
		s.must(err)
		for _, statement := range []string{"{empty} reloaded", "INSERT INTO reloaded VALUES (0, 0), (1, 1), (2, 2), (3, 3), (4, 4)"} {
			_, err := reload.ExecContext(s.Context(), s.sql(statement))
			s.must(err)
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			if count, err := read(); count != len(ids) || err != nil {
				s.Errorf("%s: got %d of %d rows, and %v", what, count, len(ids), err)
			}
		}()
		for waiting := false; !waiting; {
			select {
			case <-done:
				waiting = true
			case <-time.After(2 * time.Millisecond):
				waiting = s.db.Int(s, s.dialect.LockWaits) > 0
			}
		}
		s.must(reload.Commit())
		<-done
	}
}

// alteredTablesAreNotMisread changes a table after it was described. No read and
// no insert may then go by the old description.
func (s *suite) alteredTablesAreNotMisread() {
	const columns = " (id integer NOT NULL, n integer NULL, other integer NULL)"
	rename := func(from, to string) string { return fmt.Sprintf(s.dialect.Rename, from, to) }
	for name, change := range map[string][]string{
		"retyped": s.dialect.Retype,
		"swapped": {"CREATE TABLE swapped_in" + columns, rename("swapped", "swapped_out"), rename("swapped_in", "swapped")},
		"remade":  {"DROP TABLE remade", "CREATE TABLE remade (id integer NOT NULL, n real NULL)"},
	} {
		s.run(name, func(s *suite) {
			s.exec("CREATE TABLE " + name + columns)
			s.fill(name, "0, 0, 0")
			reads, into := s.tableReads(name, []string{"0"}), s.destination(name)
			written := s.columns(into.Shape(), "id", "n")
			reads["Insert"] = func() (int, error) {
				tx := s.begin(into, true)
				defer tx.Rollback()
				return 1, tx.Insert(s.Context(), connector.Load{Columns: written, Rows: s.rows(written, "7|7")})
			}
			s.exec("ALTER TABLE "+name+" DROP COLUMN other", "ALTER TABLE "+name+" ADD extra integer NULL")
			for what, read := range reads {
				if count, err := read(); count != 1 || err != nil {
					s.Errorf("%s, after a change to other columns: got %d rows, and %v", what, count, err)
				}
			}
			s.exec(change...)
			for what, read := range reads {
				if name == "swapped" && !s.dialect.QueryOrigins && strings.HasSuffix(what, "query") {
					continue
				}
				if _, err := read(); !errors.Is(err, connector.ErrChanged) {
					s.Errorf("%s: got %v, want ErrChanged", what, err)
				}
			}
		})
	}
}
