package extract

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/batch"
	"deltasync/internal/connector"
	"deltasync/internal/duplicates"
	"deltasync/internal/observe"
	"deltasync/internal/pause"
	"deltasync/internal/resolve"
	"deltasync/internal/sharedscan"
	"deltasync/internal/spill"
	"deltasync/internal/table"
	"deltasync/internal/writer"
)

// Stream reads a source that cannot seek once, front to back, and cuts it into
// ranges as it comes.
type Stream struct {
	Reader Reader
	Plan   *checkpoint.Plan
	// Shared is nil for a job with one destination, and Files for a source that has none.
	Shared     *sharedscan.Consumer
	Files      *Files
	Duplicates *duplicates.Check
}

// wholeSource is the one part of a source that has no files.
const wholeSource = ""

// Parts names what is read for a shared scan.
func (p Stream) Parts() (parts []string) {
	if p.Files == nil {
		return []string{wholeSource}
	}
	for _, file := range p.Files.pending {
		parts = append(parts, file.Name)
	}
	return parts
}

// Produce adds each range to the plan as it is cut.
func (p Stream) Produce(ctx context.Context, to writer.Committer) error {
	j := p.Reader.Job
	c := &cutter{stream: p, job: j, to: to, group: newRangeGroup(ctx, p.Reader.Cache), rows: j.RangeRows()}
	c.nextBatch()
	defer func() { c.batch.Close() }()
	read := func(ctx context.Context) error { return c.readPart(ctx, wholeSource, c.add) }
	if blocks := j.Source.Blocks(); blocks != "" && blocks == j.Destination.Server() {
		read = c.readThroughFile
	} else if p.Files != nil {
		read = c.readFiles
	}
	err := observe.Stage(c.group.ctx, "fetch", observe.Source, read)
	p.Shared.Leave()
	// Time spent waiting for a free worker is not the source's.
	observe.Spend(ctx, observe.Source, -c.waited)
	if err == nil && (c.batch.Counts.RowsRead > 0 || len(p.Plan.Ranges) == 0) {
		err = c.send()
	}
	return c.group.wait(err)
}

// cutter fills one batch after another.
type cutter struct {
	stream Stream
	job    *resolve.Job
	to     writer.Committer
	group  *rangeGroup
	rows   int64
	waited time.Duration

	batch  *batch.Batch
	filter func(table.Row) error
	// file is the one being read, if the source has files.
	file *pendingFile
}

func (c *cutter) nextBatch() {
	c.batch = c.stream.Reader.NewBatch()
	c.filter = c.stream.Reader.Mode.Filter(c.batch)
}

// readPart reads the whole source, or the one file that part names. It takes no turn,
// since it runs beside the workers.
func (c *cutter) readPart(ctx context.Context, part string, each func(table.Row) error) error {
	open := func(source connector.Source) connector.Reader {
		if files, ok := source.(connector.Files); ok {
			source = files.Only(part)
		}
		return c.job.Paced(source)
	}
	read, done := c.stream.Shared.Reader(part, c.job.Source, open)
	defer done()
	if read == nil {
		read = open(c.job.Source)
	}
	return c.job.WithReferences(read)(ctx, connector.Selection{Columns: c.job.Pairs.From}, each)
}

// readFiles ends a range with each file, so that it is known when one is finished.
func (c *cutter) readFiles(ctx context.Context) error {
	defer func() { c.file = nil }()
	for _, c.file = range c.stream.Files.pending {
		c.file.open.Add(1)
		if err := c.readPart(ctx, c.file.Name, c.add); err != nil {
			return err
		}
		if b := c.batch; b.Counts.RowsRead > 0 {
			c.file.Sentinel = bytes.Clone(b.Converter.Encoded)
			if err := c.send(); err != nil {
				return err
			}
		}
		if err := c.release(ctx, c.file); err != nil {
			return err
		}
	}
	return nil
}

// release ends one hold on a file, and records it as finished after the last.
func (c *cutter) release(ctx context.Context, file *pendingFile) error {
	if file.open.Add(-1) > 0 || file.rejected.Load() || c.stream.Files.together || !c.stream.Duplicates.Clear() {
		return nil
	}
	return c.stream.Files.record(ctx, file)
}

// readThroughFile ends the read before the first write, which it would hold up.
// A row whose key is cached goes to the file as an empty record.
func (c *cutter) readThroughFile(ctx context.Context) error {
	var file spill.File
	defer file.Close()
	var record []byte
	converter, cached := c.job.Pairs.Converter(), c.stream.Reader.Cache.Stored()
	if err := c.readPart(ctx, wholeSource, func(row table.Row) error {
		if converter.ConvertKey(row) == nil && cached(converter.Encoded) {
			return file.AppendRecord(nil)
		}
		record = table.AppendRow(record[:0], row)
		return file.AppendRecord(record)
	}); err != nil || file.Size() == 0 {
		return err
	}
	row := make(table.Row, len(c.job.Pairs.From))
	for records := file.Records(0, file.Size()); ; {
		record, err := records.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case len(record) == 0:
			err = c.addCached()
		default:
			if err = table.DecodeRow(row, record); err == nil {
				err = c.add(row)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *cutter) add(row table.Row) error {
	if err := c.sendIfFull(); err != nil {
		return err
	}
	err := c.filter(row)
	if c.file == nil {
		return err
	}
	if c.stream.Files.Rows++; c.file.FirstKey == nil {
		c.file.FirstKey = bytes.Clone(c.batch.Converter.Encoded)
	}
	return err
}

func (c *cutter) addCached() error {
	if err := c.sendIfFull(); err != nil {
		return err
	}
	c.batch.Counts.RowsRead++
	c.batch.Counts.SkipCached()
	return nil
}

func (c *cutter) sendIfFull() error {
	b, j := c.batch, c.job
	large := j.Settings.Chunk.Rows == 0 && b.Rows.Size() >= j.RangeBytes() && int64(b.Rows.Len()) >= j.Destination.Shape().BatchRows
	if b.Counts.RowsRead < c.rows && !large {
		return nil
	}
	return c.send()
}

// send hands the batch to a worker, and starts the next.
func (c *cutter) send() error {
	started := time.Now()
	err := c.group.admit()
	if c.waited += time.Since(started); err != nil {
		return err
	}
	// A pause before any write would leave the next run to read the same rows again.
	if ctx := c.group.ctx; pause.Requested(ctx) || pause.Due(ctx) && observe.From(ctx).Summary().Inserted > 0 {
		return pause.Err
	}
	plan := c.stream.Plan
	b, file, r := c.batch, c.file, checkpoint.Range{Number: len(plan.Ranges) + 1}
	b.Checkpoint.Range, plan.Ranges = &r, append(plan.Ranges, r)
	if c.nextBatch(); file != nil {
		file.open.Add(1)
	}
	c.group.start(r.Number, func(ctx context.Context) error {
		defer b.Close()
		if err := c.to.Commit(ctx, b); err != nil || file == nil {
			return err
		}
		if b.Rejected {
			file.rejected.Store(true)
		}
		return c.release(ctx, file)
	})
	return nil
}
