package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"deltasync/internal/state"
)

// workload is a source, and a destination that every method finds in the same state.
type workload struct {
	dataset
	// delta says that the destination lacks 1% of the rows; otherwise it is empty.
	delta bool
	// changed says that it has that 1% after all, but with another value.
	changed bool
	// keyIndex gives the destination a primary key, and wideIndex a wide random index.
	keyIndex, wideIndex bool
	tds                 bool

	url       string
	babelfish bool
	want      contents
}

func (w *workload) source() string { return fmt.Sprintf("%s_%d", w.name, w.rows) }

func (w *workload) destination() string {
	if w.changed {
		return w.source() + "_current"
	}
	if w.delta {
		return w.source() + "_history"
	}
	return w.source() + "_load"
}

func (w *workload) label() string {
	index := "destination key not indexed"
	if w.keyIndex {
		index = "destination key indexed"
	}
	return thousands(w.rows) + " rows, " + index
}

// prepare builds the tables that are not there yet, and notes what the
// destination must hold after a run.
func (b *bench) prepare(ctx context.Context, w *workload) (err error) {
	if w.tds {
		if w.url, err = b.tdsDatabase(ctx); err == nil {
			w.babelfish, err = isBabelfish(ctx, w.url)
		}
	} else {
		w.url, err = b.postgresDatabase(ctx, w.source())
	}
	if err != nil {
		return err
	}
	held := "false"
	if w.changed {
		held = "true"
	} else if w.delta {
		held = "NOT " + isNew
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return b.buildTable(groupCtx, w, w.source(), "true", true, false) })
	group.Go(func() error { return b.buildTable(groupCtx, w, w.destination(), held, w.keyIndex, w.wideIndex) })
	if err := group.Wait(); err != nil {
		return err
	}
	// While one table is being built, its transaction keeps the other's rows from freezing.
	if !w.tds {
		if err := execute(ctx, w.url, "VACUUM (FREEZE, ANALYZE) "+w.source()+", "+w.destination()); err != nil {
			return err
		}
	}
	w.want, err = w.read(ctx, w.source(), w.delta)
	return err
}

// buildTable works in one transaction, so a table that exists is complete.
func (b *bench) buildTable(ctx context.Context, w *workload, name, where string, keyIndex, wideIndex bool) error {
	if n, err := queryValue[int](ctx, w.url, "SELECT count(*) FROM information_schema.tables WHERE table_name = '"+name+"'"); n > 0 || err != nil {
		return err
	}
	b.note("building %s", name)
	var indexes []string
	if keyIndex {
		indexes = append(indexes, "ALTER TABLE "+name+" ADD PRIMARY KEY (id)")
	}
	if wideIndex {
		indexes = append(indexes, "CREATE INDEX wide ON "+name+" (note, title, code)")
	}
	if !w.tds {
		statements := append([]string{"CREATE TABLE " + name + " AS " + w.generate(where)}, indexes...)
		return execute(ctx, w.url, strings.Join(statements, "; "))
	}
	err := connected(b.PostgresURL, func(from *sql.DB) error {
		return connected(w.url, func(to *sql.DB) error {
			create := "CREATE TABLE " + name + " (" + w.tdsDefinition() + ")"
			return copyIn(ctx, from, to, bulkCopy{[]string{create}, w.generate(where), name, indexes})
		})
	})
	if err != nil {
		return fmt.Errorf("building %s: %w", name, err)
	}
	// Babelfish has this procedure, but not UPDATE STATISTICS.
	return execute(ctx, w.url, "EXEC sp_updatestats")
}

func isBabelfish(ctx context.Context, address string) (bool, error) {
	version, err := queryValue[string](ctx, address, "SELECT @@VERSION")
	return strings.Contains(version, "Babelfish"), err
}

// resetStatements undo a run of any method, and leave the server nothing to catch up on.
func (w *workload) resetStatements() (statements []string) {
	for _, name := range append([]string{"staging"}, state.Tables...) {
		statements = append(statements, "DROP TABLE IF EXISTS "+name)
	}
	switch {
	case w.changed:
		statements = append(statements, "UPDATE "+w.destination()+" SET lot = -1 WHERE "+isNew)
	case w.delta:
		statements = append(statements, "DELETE FROM "+w.destination()+" WHERE "+isNew)
	default:
		statements = append(statements, "TRUNCATE TABLE "+w.destination())
	}
	switch {
	case w.babelfish:
		// Over TDS it has no VACUUM, and ignores CHECKPOINT.
		return statements
	case !w.tds:
		// Left to itself, VACUUM skips the indexes when so few pages have changed.
		statements = append(statements, "VACUUM (FREEZE, INDEX_CLEANUP ON) "+w.destination())
	}
	return append(statements, "CHECKPOINT")
}

func (w *workload) reset(ctx context.Context) error {
	return execute(ctx, w.url, w.resetStatements()...)
}
