package sync

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"deltasync/checkpoint"
	"deltasync/internal/connector"
	"deltasync/internal/spill"
	"deltasync/internal/table"
)

// syncStream reads a source that cannot seek once, front to back, and cuts it
// into ranges as it comes.
func (p *pass) syncStream(ctx context.Context) error {
	s := &stream{crew: p.newCrew(ctx), rows: p.rangeRows(), batch: p.newBatch()}
	defer func() { s.batch.close() }()
	read := s.readDirectly
	if blocks := p.source.Blocks(); blocks != "" && blocks == p.destination.Server() {
		read = s.readThroughFile
	} else if p.files != nil {
		read = s.readFiles
	}
	// Time spent waiting for a free worker is not the source's.
	err := p.stage(s.ctx, "fetch", &p.tally.source, read)
	p.guest.leave()
	p.tally.source.Add(-int64(s.waited))
	if err == nil && (s.batch.counts.rowsRead > 0 || len(p.plan.Ranges) == 0) {
		err = s.send()
	}
	return s.wait(err)
}

type stream struct {
	*crew
	rows   int64
	batch  *batch
	waited time.Duration
	// file is the one being read, if the source has files.
	file *pendingFile
}

// readPlace reads the whole source, or the one file that place names.
func (s *stream) readPlace(ctx context.Context, place string, each func(table.Row) error) error {
	narrow := func(source connector.Source) connector.Source {
		if files, ok := source.(connector.Files); ok {
			return files.Only(place)
		}
		return source
	}
	read := s.paced(narrow(s.source))
	if seat := s.guest.seat(place); seat != nil {
		defer seat.leave()
		read = seat.reader(narrow(s.source), narrow(s.guest.source))
	}
	return s.withReferences(read)(ctx, connector.Selection{Columns: s.pairs.from}, each)
}

func (s *stream) readDirectly(ctx context.Context) error { return s.readPlace(ctx, wholeSource, s.add) }

// readFiles ends a range with each file, so that it is known when one is finished.
func (s *stream) readFiles(ctx context.Context) error {
	defer func() { s.file = nil }()
	for _, s.file = range s.files.pending {
		s.file.open.Add(1)
		if err := s.readPlace(ctx, s.file.Name, s.add); err != nil {
			return err
		}
		if b := s.batch; b.counts.rowsRead > 0 {
			s.file.Witness = bytes.Clone(b.converter.encoded)
			if err := s.send(); err != nil {
				return err
			}
		}
		if err := s.release(ctx, s.file); err != nil {
			return err
		}
	}
	return nil
}

// readThroughFile ends the read before the first write, which it would hold up.
// A row whose key is cached goes to the file as an empty record.
func (s *stream) readThroughFile(ctx context.Context) error {
	var file spill.File
	defer file.Close()
	var record []byte
	converter := s.pairs.converter()
	if err := s.readPlace(ctx, wholeSource, func(row table.Row) error {
		if converter.convertKey(row) == nil && s.batch.known(converter.encoded) {
			return file.AppendRecord(nil)
		}
		record = table.AppendRow(record[:0], row)
		return file.AppendRecord(record)
	}); err != nil || file.Size() == 0 {
		return err
	}
	row := make(table.Row, len(s.pairs.from))
	for records := file.Records(0, file.Size()); ; {
		record, err := records.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case len(record) == 0:
			err = s.addCached()
		default:
			if err = table.DecodeRow(row, record); err == nil {
				err = s.add(row)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) add(row table.Row) error {
	if err := s.sendIfFull(); err != nil {
		return err
	}
	err := s.batch.add(row)
	if s.file != nil && s.file.FirstKey == nil {
		s.file.FirstKey = bytes.Clone(s.batch.converter.encoded)
	}
	return err
}

func (s *stream) addCached() error {
	if err := s.sendIfFull(); err != nil {
		return err
	}
	s.batch.counts.rowsRead++
	s.batch.counts.skipCached()
	return nil
}

func (s *stream) sendIfFull() error {
	b := s.batch
	large := s.job.Chunk.Rows == 0 && b.rows.Size() >= s.rangeBytes() && int64(b.rows.Len()) >= s.destination.Shape().BatchRows
	if b.counts.rowsRead < s.rows && !large {
		return nil
	}
	return s.send()
}

// send hands the batch to a worker, and starts the next.
func (s *stream) send() error {
	started := time.Now()
	err := s.admit()
	if s.waited += time.Since(started); err != nil {
		return err
	}
	// A pause before any insert would leave the next run to read the same rows again.
	if s.toldToStop() || s.timeIsUp() && s.tally.inserted() > 0 {
		return errPaused
	}
	b, file, r := s.batch, s.file, checkpoint.Range{Number: len(s.plan.Ranges) + 1}
	s.batch, s.plan.Ranges = s.newBatch(), append(s.plan.Ranges, r)
	if file != nil {
		file.open.Add(1)
	}
	s.start(r.Number, func(ctx context.Context) error {
		defer b.close()
		if err := s.deliverRead(ctx, destiny{rng: &r}, b); err != nil || file == nil {
			return err
		}
		if b.rejected {
			file.rejected.Store(true)
		}
		return s.release(ctx, file)
	})
	return nil
}
