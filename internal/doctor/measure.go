package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"deltasync/internal/batch"
	"deltasync/internal/connector"
	"deltasync/internal/indexes"
	"deltasync/internal/job"
	"deltasync/internal/report"
	"deltasync/internal/stored"
	"deltasync/internal/table"
	"deltasync/lookup"
)

// A sample ends at whichever of these comes first.
const (
	sampleRows  = 50_000
	sampleBytes = 16 << 20
	sampleTime  = 3 * time.Second
)

// sample is the first rows of the source, converted, and what each stage took on them.
type sample struct {
	rows *table.Buffer
	keys lookup.Keys
	read int64
	// keysRead counts the keys of a pass of their own, absent those that seem
	// new, and allKeys says that the source has no more.
	keysRead, absent int64
	allKeys          bool
	// fresh are the rows that the destination lacks, and distinct one row per key.
	fresh, distinct []int
	loaded, written int64

	fetch, readKeys, load, find, write time.Duration
}

// measure times the network and each stage, and names the slowest.
func (d *doctor) measure(ctx context.Context) error {
	for _, side := range []struct {
		name string
		db   connector.Database
	}{{"source", d.job.SourceDB}, {"destination", d.job.DestinationDB}} {
		if side.name == "source" && d.job.Settings.Source.File != "" {
			continue
		}
		link, err := timeLink(ctx, side.name, side.db)
		if err != nil {
			return connector.Blame(side.name, err)
		}
		d.result.Links = append(d.result.Links, link)
	}
	s := &sample{rows: table.NewBuffer(len(d.job.Pairs.To), 2*sampleBytes)}
	defer s.rows.Close()
	if err := d.timeSource(ctx, s); err != nil || s.rows.Len() == 0 {
		return err
	}
	if err := d.timeLookup(ctx, s); err != nil {
		return err
	}
	if d.job.TableExists() && len(d.job.Pairs.Lacking) == 0 {
		d.timeDestination(ctx, s)
	}
	d.judge(s)
	return ctx.Err()
}

func timeLink(ctx context.Context, name string, db connector.Database) (report.Link, error) {
	const pings, payload = 5, 4 << 20
	took := make([]time.Duration, pings+1)
	for i := range took {
		started := time.Now()
		if err := db.Ping(ctx, max(1, i/pings*payload)); err != nil {
			return report.Link{}, err
		}
		took[i] = time.Since(started)
	}
	slices.Sort(took[:pings])
	return report.Link{
		To: name, LatencyMillis: report.RoundSeconds(1000 * took[pings/2].Seconds()),
		MegabytesPerSecond: perSecond(payload, took[pings]) / 1e6,
	}, nil
}

func perSecond(n int64, took time.Duration) float64 {
	return math.Round(float64(n) / max(took, time.Microsecond).Seconds())
}

// readSample reads until each says that it has enough, and times that.
func (d *doctor) readSample(ctx context.Context, selection connector.Selection, each func(table.Row) (enough bool, err error)) (took time.Duration, all bool, err error) {
	started, cut := time.Now(), false
	err = d.job.WithReferences(d.briefly(&cut))(ctx, selection, func(row table.Row) error {
		enough, err := each(row)
		if err == nil && enough {
			took = time.Since(started)
			return connector.ErrEnough
		}
		return err
	})
	if errors.Is(err, connector.ErrEnough) {
		return took, false, nil
	}
	return time.Since(started), !cut, err
}

func (d *doctor) timeSource(ctx context.Context, s *sample) (err error) {
	converter, started, refused := d.job.Pairs.Converter(), time.Now(), false
	s.fetch, _, err = d.readSample(ctx, connector.Selection{Columns: d.job.Pairs.From}, func(row table.Row) (bool, error) {
		s.read++
		why := converter.ConvertKey(row)
		if why == nil {
			why = converter.ConvertRest(row)
		}
		var err error
		if why == nil {
			s.keys.Add(converter.Encoded)
			err = s.rows.Append(converter.Row)
		} else if !refused {
			refused = true
			d.findRefusal(d.job.Pairs.Label(row), why)
		}
		return s.read == sampleRows || s.rows.Size() >= sampleBytes || time.Since(started) > sampleTime, err
	})
	if err == nil && s.read > 0 {
		d.result.Speeds = append(d.result.Speeds, report.Speed{Stage: "source", Rows: s.read, RowsPerSecond: perSecond(s.read, s.fetch)})
	}
	return err
}

func (d *doctor) timeLookup(ctx context.Context, s *sample) (err error) {
	started := time.Now()
	l, err := stored.LoadLookup(ctx, stored.LookupOptions(d.job, stored.Prober(d.job)))
	if err != nil {
		return err
	}
	defer l.Close()
	s.load = time.Since(started)
	var complete bool
	if s.loaded, complete = l.Loaded(); !complete {
		d.find(levelWarning, "raise memory", "the destination's %d keys do not fit the memory budget, so old keys need probes", s.loaded)
	}

	converter, started := d.job.Pairs.Converter(), time.Now()
	keyPass := connector.Selection{Columns: d.job.Pairs.SourceKey(), KeysOnly: true}
	if s.readKeys, s.allKeys, err = d.readSample(ctx, keyPass, func(row table.Row) (bool, error) {
		if s.keysRead++; converter.ConvertKey(row) == nil && l.SeemsNew(converter.Encoded) {
			s.absent++
		}
		return s.keysRead%1024 == 0 && time.Since(started) > sampleTime, nil
	}); err != nil {
		return err
	}

	started = time.Now()
	claim, err := l.Claim(ctx, &s.keys)
	if err != nil {
		return err
	}
	claim.Release()
	s.find, s.fresh = time.Since(started), claim.Fresh()
	for i, verdict := range claim.Verdicts {
		if verdict != lookup.Repeat {
			s.distinct = append(s.distinct, i)
		}
	}
	// The cache loads once for all keys, so those read bear only their share.
	rows, _ := d.nextRun(s)
	share := time.Duration(float64(s.load) * float64(s.keysRead) / max(rows, 1))
	d.result.Speeds = append(d.result.Speeds, report.Speed{Stage: "source+lookup", Rows: s.keysRead, RowsPerSecond: perSecond(s.keysRead, s.readKeys+share)})
	return nil
}

// nextRun returns how many rows the next run will look at and insert: as counted
// if all keys were read, and otherwise by the source's estimate.
func (d *doctor) nextRun(s *sample) (rows, fresh float64) {
	if s.allKeys {
		return float64(s.keysRead), float64(s.absent)
	}
	rows = float64(max(cmp.Or(d.job.Source.Shape().Rows, s.loaded), s.keysRead))
	return rows, max(rows-float64(s.loaded), rows*float64(s.absent)/float64(s.keysRead))
}

// timeDestination writes to the table itself when the sample is mostly new and a
// rollback undoes all: triggers may act outside it, and identities do not go
// back. Otherwise it writes to a table made in the same transaction.
func (d *doctor) timeDestination(ctx context.Context, s *sample) {
	shape := d.job.Destination.Shape()
	numbered := slices.ContainsFunc(shape.Columns, func(c table.Column) bool { return c.Identity })
	var err error
	if 2*len(s.fresh) > s.rows.Len() && len(shape.Triggers) == 0 && !numbered {
		err = d.timeInsert(ctx, s, d.job.Destination, nil, d.job.Pairs.Written(), s.fresh)
	} else {
		d.find(levelNote, "", "writes are timed on a scratch table, without the triggers, constraints and other indexes of %s", shape.Name)
		err = d.timeScratchTable(ctx, s)
	}
	if err != nil {
		d.find(levelNote, "", "the destination could not be timed: %v", err)
		return
	}
	d.result.Speeds = append(d.result.Speeds, report.Speed{Stage: "destination", Rows: s.written, RowsPerSecond: perSecond(s.written, s.write)})
}

func (d *doctor) timeScratchTable(ctx context.Context, s *sample) error {
	name := d.job.Destination.Dialect().StateTable("deltasync_scratch_" + strings.ToLower(uuid.NewString()[:8]))
	scratch, err := d.job.DestinationDB.Destination(ctx, connector.Into{Table: name})
	if err != nil {
		return err
	}
	columns := d.job.Pairs.Written()
	for i, column := range columns {
		if columns[i], err = scratch.Dialect().Design(column, slices.Contains(d.job.Pairs.KeyNames, column.Name)); err != nil {
			return err
		}
		// The sample may hold one old key twice, so the index must not be unique.
		columns[i].NotNull = false
	}
	return d.timeInsert(ctx, s, scratch, scratch.Dialect().CreateTable(columns, d.job.Pairs.KeyNames), columns, s.distinct)
}

func (d *doctor) timeInsert(ctx context.Context, s *sample, into connector.Destination, setup []string, columns []table.Column, picks []int) error {
	rows, err := batch.NewLoad(d.job.Pairs, s.rows, nil, picks, uuid.New())
	if err != nil {
		return err
	}
	tx, err := into.Begin(ctx, true)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, statement := range setup {
		if _, err := tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	started := time.Now()
	err = tx.Insert(ctx, connector.Load{Columns: columns, Rows: rows})
	s.written, s.write = int64(len(picks)), time.Since(started)
	return err
}

// judge scales the sample's times to the next run, and names the largest.
func (d *doctor) judge(s *sample) {
	rows, fresh := d.nextRun(s)
	perRow := func(took time.Duration, n int64) float64 { return took.Seconds() / float64(max(n, 1)) }
	source := rows*perRow(s.readKeys, s.keysRead) + fresh*perRow(s.fetch, s.read)
	if d.job.Chunk == nil || d.job.Settings.Mode.ComparesRows() {
		source = rows * perRow(s.fetch, s.read)
	}
	lookups := s.load.Seconds() + fresh*perRow(s.find, s.read)
	destination := fresh * perRow(s.write, s.written)

	// In so short a run, chance decides which stage takes longest.
	const negligibleSeconds = 0.5
	if source+lookups+destination < negligibleSeconds {
		d.find(levelOK, "", "the next run has too little to do for any stage to hold it up")
		return
	}

	// A stage that moves bytes nearly as fast as its link can is held up by the link.
	rowBytes := float64(s.rows.Size()) / float64(s.rows.Len())
	saturates := func(link report.Link, seconds float64) bool {
		return s.rows.Size() > 1<<20 && rowBytes/seconds > 0.7*link.MegabytesPerSecond*1e6
	}
	seconds := max(source, lookups, destination)
	switch {
	case seconds == source && len(d.result.Links) > 1 && saturates(d.result.Links[0], perRow(s.fetch, s.read)),
		seconds == destination && saturates(d.result.Links[len(d.result.Links)-1], perRow(s.write, s.written)):
		d.result.Bottleneck, d.result.Advice = "network", "run deltasync nearer the databases, or copy less with destination.columns"
	case seconds == source:
		d.result.Bottleneck, d.result.Advice = "source", d.sourceAdvice()
	case seconds == lookups:
		d.result.Bottleneck, d.result.Advice = "lookup", "raise memory until the keys fit, if they do not; beyond that, the time is one read of the destination's keys"
		if !d.job.KeyIndexed() {
			d.result.Advice = "an index is less to read than the table: " + d.createIndex(d.job.Destination.Shape().Name, d.job.Pairs.KeyNames)
		}
	default:
		d.result.Bottleneck, d.result.Advice = "destination", "raise workers while the server has idle cores"
		if len(indexes.Droppable(d.job.Destination.Shape(), d.job.Pairs.KeyNames)) > 0 && d.job.Settings.Destination.Indexes == job.KeepIndexes {
			d.result.Advice = "set destination.indexes: rebuild for large loads"
		}
	}
	d.result.Advice = fmt.Sprintf("%s (about %.0f%% of the next run, which has about %.0f new rows)", d.result.Advice, 100*seconds/(source+lookups+destination), fresh)
}

func (d *doctor) sourceAdvice() string {
	switch {
	case d.job.Settings.Source.MaxRowsPerSecond > 0:
		return "raise source.max_rows_per_second"
	case d.job.Settings.Source.File != "":
		return "files have one reader; use CSV rather than a workbook, and spare it where, when and sql"
	case d.job.Chunk == nil:
		return "set chunk.column to an indexed column, so that only keys are read, on several workers"
	}
	return "raise workers while the server has idle cores, or read less with source.where and destination.columns"
}
