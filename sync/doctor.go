package sync

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"deltasync/internal/state"
	"deltasync/internal/table"
)

// Doctor checks a job's rights, types and indexes, times each stage on a sample,
// and names the slowest. What it writes, it rolls back.
func Doctor(ctx context.Context, job Job) (Diagnosis, error) {
	d := &doctor{session: newSession(job, nil)}
	defer d.close()
	d.job.rejectsRows = true
	d.Diagnosis = Diagnosis{Job: d.job.Name, Destination: d.job.Destination.Table, Findings: []Finding{}, Links: []Link{}, Speeds: []Speed{}}
	err := d.examine(ctx)
	return d.Diagnosis, d.named(err)
}

type doctor struct {
	*session
	Diagnosis
}

const (
	levelOK      = "ok"
	levelNote    = "note"
	levelWarning = "warning"
	levelError   = "error"
)

func (d *doctor) find(level, remedy, format string, args ...any) {
	d.Findings = append(d.Findings, Finding{Level: level, Text: d.job.nameVariables(fmt.Sprintf(format, args...)), Remedy: remedy})
}

func (d *doctor) findRefusal(label string, why *refusal) {
	if why.fatal() {
		d.find(levelWarning, "", "row %s would fail the run, if it is new: column %s: %v", label, why.column, why.redacted())
		return
	}
	d.find(levelWarning, why.advice(), "row %s would be refused: column %s: %v", label, why.column, why.redacted())
}

func (d *doctor) examine(ctx context.Context) error {
	if err := d.resolve(ctx, false); err != nil {
		return err
	}
	d.find(levelOK, "", "reached the source and the destination; the job fills %s, with the key %s",
		english.Plural(len(d.pairs.to)+len(d.pairs.made), "column", ""), strings.Join(d.pairs.keyNames, ", "))
	allowed, err := d.checkRights(ctx)
	if err != nil {
		return err
	}
	d.checkFormat(ctx)
	if allowed {
		d.checkState(ctx)
	}
	d.checkUnpaired()
	d.checkTypes()
	d.checkSource()
	d.checkChanges()
	d.checkOtherSlots(ctx)
	d.checkDestination()
	if err := d.checkReferences(ctx); err != nil || !allowed {
		return err
	}
	return d.measure(ctx)
}

func (d *doctor) checkRights(ctx context.Context) (allowed bool, err error) {
	denied, err := d.destination.Denied(ctx, state.Tables)
	if len(denied) > 0 {
		d.find(levelError, strings.Join(denied, "; "), "the destination's login lacks rights; `doctor --sql` prints the least that it needs")
	} else if err == nil {
		d.find(levelOK, "", "the destination's login may read, insert and keep state")
	}
	return len(denied) == 0, blame("destination", err)
}

// checkFormat leaves state that cannot be read to the checks of rights and state.
func (d *doctor) checkFormat(ctx context.Context) {
	if format, err := d.store.StoredFormat(ctx); err == nil && format > 0 && format < state.Format {
		d.find(levelNote, "if the login may not alter them, have a DBA run what `doctor --sql` prints",
			"the next run upgrades the state tables from format %d to %d", format, state.Format)
	}
}

func (d *doctor) checkState(ctx context.Context) {
	var drift mistakes
	if err := d.checkDrift(ctx, &drift); err != nil {
		d.find(levelError, "", "%v", err)
		return
	}
	for _, mistake := range drift {
		d.find(levelError, "", "%s", mistake)
	}
	debts, err := d.store.Debts(ctx)
	if err != nil {
		d.find(levelError, "", "%v", err)
	}
	for _, debt := range debts {
		d.find(levelWarning, "run the job", "index %s was dropped for a load and is still to be restored", debt.Name)
	}
}

func (d *doctor) checkTypes() {
	for i, to := range d.pairs.to {
		a, b := d.pairs.from[i].Type, to.Type
		switch {
		case b.Loose:
		case rounds(a, b):
			d.find(levelNote, "", "column %s: times from %s are rounded to what %s holds, as its own cast would", to.Name, a.Native, b.Native)
		case sizeOf(b).below(sizeOf(a)):
			d.find(levelWarning, "widen the column or set rejects.file",
				"column %s: %s holds less than the source's %s, so a row may be refused", to.Name, b.Native, a.Native)
		}
		if !b.Loose && (a.Kind == table.Instant && b.Kind == table.Timestamp || a.Kind == table.Timestamp && b.Kind == table.Instant) {
			d.find(levelNote, "", "column %s: between %s and %s, a time with no zone is %s", to.Name, a.Native, b.Native, d.pairs.zone.location)
		}
	}
}

var selectStar = regexp.MustCompile(`(?i)(\bselect\s+(distinct\s+|top\s*\(?\d+\)?\s*)?|[.,]\s*)\*\s*(,|\bfrom\b)`)

// mentions reports whether sql has the last part of a table's name as a word.
func mentions(sql, tableName string) bool {
	bare := strings.Trim(tableName[strings.LastIndex(tableName, ".")+1:], "[]\"`")
	return regexp.MustCompile(`(?i)(^|[^\pL\d_])` + regexp.QuoteMeta(bare) + `($|[^\pL\d_])`).MatchString(sql)
}

func (d *doctor) checkSource() {
	shape, settings := d.source.Shape(), d.job.Source
	if shape.RowSecurity {
		d.find(levelNote, "", "only the rows that row-level security shows to the source's login are copied")
	}
	switch {
	case settings.File != "":
		d.find(levelOK, "", "files are read front to back, and skipped once they are finished; the times below are for all of them")
	case d.chunk == nil:
		d.find(levelWarning, "set chunk.column to a column that has an index",
			"the source has no chunk column, so every run reads all its whole rows, with one reader")
	case seeksBy(shape, d.chunk.Name):
		d.find(levelOK, "", "ranges are cut on %s, which has an index", d.chunk.Name)
	case settings.Query != "":
		d.find(levelNote, "", "ranges are cut on %s; unless the query can seek by it, each range runs the whole query", d.chunk.Name)
	default:
		d.find(levelWarning, d.createIndex(shape.Name, []string{d.chunk.Name}), "chunk column %s has no index, so each range scans the source", d.chunk.Name)
	}
	if selectStar.MatchString(settings.Query) {
		d.find(levelWarning, "name the columns", "the query has SELECT *, so what the job copies changes when the source's columns do")
	}
	if d.sourceDB.Address() == d.destinationDB.Address() && mentions(settings.Query+"\n"+settings.Where, d.job.Destination.Table) {
		d.find(levelWarning, "remove the join: deltasync finds the new rows by itself",
			"the source's SQL reads its own destination %s, which is slow and can block the job's inserts", d.job.Destination.Table)
	}
}

func seeksBy(shape *table.Shape, column string) bool {
	return slices.ContainsFunc(shape.Indexes, func(index table.Index) bool { return index.Seekable && index.Columns[0] == column })
}

func (d *doctor) checkChanges() {
	switch shape := d.source.Shape(); {
	case d.feed != nil:
		d.find(levelOK, "", "the %s feed can be read; the times below are those of a sweep", d.job.Changes.Feed)
	case d.cursor == nil && d.job.Mode == Versions && d.job.Source.File == "":
		d.find(levelNote, "set changes", "mode: versions reads every whole row on each run")
	case d.cursor == nil:
	case seeksBy(shape, d.cursor.Name):
		d.find(levelOK, "", "the cursor %s has an index; the times below are those of a sweep", d.cursor.Name)
	case d.job.Source.Query != "":
		d.find(levelNote, "", "unless the query can seek by the cursor %s, each run reads all of it", d.cursor.Name)
	default:
		d.find(levelWarning, d.createIndex(shape.Name, []string{d.cursor.Name}), "the cursor %s has no index, so each run scans the source", d.cursor.Name)
	}
}

func (d *doctor) createIndex(tableName string, columns []string) string {
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = standardQuote(name)
	}
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", standardQuote("ix_"+strings.Join(columns, "_")), tableName, strings.Join(quoted, ", "))
}

func (d *doctor) checkDestination() {
	shape := d.destination.Shape()
	if !d.tableExists() {
		d.find(levelNote, "", "the first run creates %s, so the destination is not timed", shape.Name)
		return
	}
	d.checkNewColumns()
	equality := d.pairs.key.Equality()
	switch index, indexed := keyIndex(shape, d.pairs.keyNames); {
	case indexed:
		d.find(levelOK, "", "the business key has the index %s", index.Name)
	case d.job.hasChanges():
		d.find(levelWarning, d.createIndex(shape.Name, d.pairs.keyNames), "the business key has no index, so even a run with few changes scans the table")
	case equality == table.Bytewise:
		d.find(levelNote, "", "the business key has no index, and needs none while its keys fit in memory")
	default:
		d.find(levelWarning, d.createIndex(shape.Name, d.pairs.keyNames), "the business key has no index and does not compare bytewise, so its probes scan the table")
	}
	if equality == table.Opaque {
		d.find(levelWarning, "give the key a binary or a general Latin collation",
			"only the database knows which keys are equal, so each miss is probed and such ranges write one at a time")
	}
	if len(shape.Triggers) > 0 && !d.job.Destination.SkipTriggers {
		remedy := "drop the triggers that a history table does not need"
		if d.destination.Dialect().CanSkipTriggers() {
			remedy = "set destination.fire_triggers: false, if they need not see these rows"
		}
		d.find(levelWarning, remedy, "each insert fires the triggers %s", strings.Join(shape.Triggers, ", "))
	}
	for _, index := range shape.Indexes {
		if index.Clustered {
			d.checkClusteredKey(index)
		}
	}
}

func (d *doctor) checkNewColumns() {
	shape, names := d.destination.Shape(), strings.Join(namesOf(d.pairs.lacking), ", ")
	switch {
	case names != "" && shape.Unalterable:
		d.find(levelError, strings.Join(d.schemaChanges(), "; "), "the login cannot add the columns %s, since it does not own %s", names, shape.Name)
	case names != "":
		d.find(levelNote, "", "the next run adds the columns %s", names)
	case shape.Unalterable && d.job.Destination.NewColumns == AddColumns:
		d.find(levelWarning, "make the login its owner", "the login cannot add columns to %s, so a new source column will fail the run", shape.Name)
	}
}

func (d *doctor) checkClusteredKey(index table.Index) {
	const wide, unlimited, fixedSize = 64, 256, 8
	remedy := "cluster on a narrow column that ascends: an identity, or {generate: uuid}"
	if index.Drop != "" {
		remedy += "; or set destination.indexes: rebuild"
	}
	width := 0
	for _, name := range index.Columns {
		switch column, _ := d.destination.Shape().Column(name); {
		case column.Type.Kind != table.Text && column.Type.Kind != table.Binary:
			width += fixedSize
		case column.Type.Length == 0:
			width += unlimited
		default:
			width += column.Type.Length
		}
	}
	if width > wide || len(index.Columns) > 4 {
		d.find(levelWarning, remedy, "the clustered key (%s) is wide, so loads slow down as the table grows", strings.Join(index.Columns, ", "))
	}
	first, _ := d.destination.Shape().Column(index.Columns[0])
	ascends := slices.ContainsFunc(d.pairs.made, func(c madeColumn) bool { return c.to.Name == first.Name })
	if first.Type.Kind == table.UUID && !ascends {
		d.find(levelWarning, remedy, "the clustered key starts with the UUID %s; random values scatter each write over the whole table", first.Name)
	}
}
