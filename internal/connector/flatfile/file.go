package flatfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile/delimited"
	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/workbook"
)

// file is one file, as it was when the source was described.
type file struct {
	*options
	path, name string
	info       fs.FileInfo
	// listed is when info was taken.
	listed time.Time

	// inWorkbook says that the rows are those of sheet. Otherwise they are text of a dialect.
	inWorkbook bool
	sheet      workbook.Sheet
	from1904   bool
	packing    packing
	dialect    delimited.Dialect
	// ruler is set for the output of sqlcmd.
	ruler *delimited.Ruler
	layout
	// estimatedRows is 0 when there is no telling.
	estimatedRows int64

	mu       sync.Mutex
	surveyed *findings
	// intact says that a packed file has been unpacked to its end.
	intact bool
}

// steadyFile fails as soon as the file is not what it was, so that half a row
// that is still being written is never taken for a whole one.
type steadyFile struct {
	ctx  context.Context
	file *os.File
	was  fs.FileInfo
}

var errChanged = &connector.Error{Class: connector.Fatal, Err: errors.New("the file changed while it was read; run the job again when it is complete")}

func (s steadyFile) ReadAt(b []byte, offset int64) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.file.ReadAt(b, offset)
	now, statErr := s.file.Stat()
	if statErr != nil {
		return 0, statErr
	}
	if !unchanged(s.was, now) {
		return 0, errChanged
	}
	return n, err
}

func unchanged(was, now fs.FileInfo) bool {
	return now.Size() == was.Size() && now.ModTime().Equal(was.ModTime())
}

// withBytes opens the file for the time of one call.
func (f *file) withBytes(ctx context.Context, use func(*io.SectionReader) error) error {
	opened, err := os.Open(f.path)
	if err != nil {
		return invalid("source.file: %s", asUTF8(err.Error()))
	}
	defer opened.Close()
	return use(io.NewSectionReader(steadyFile{ctx, opened, f.info}, 0, f.info.Size()))
}

// named puts the file's name before an error from reading it.
func (f *file) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// describe finds the file's format and its header.
func (f *file) describe(ctx context.Context) error {
	if err := f.awaitLastLine(ctx); err != nil {
		return f.named(err)
	}
	return f.withBytes(ctx, func(content *io.SectionReader) (err error) {
		if err = f.recognise(content); f.inWorkbook {
			err = f.describeSheet(content)
		} else if err == nil {
			err = f.describeText(content)
		}
		return f.named(err)
	})
}

// eachRow calls visit for each row of data: not the header, what is above it,
// the footer or an empty row. A ragged row has its Fault set.
func (f *file) eachRow(ctx context.Context, visit func(*record.Record) error) error {
	if len(f.names) == 0 {
		return nil
	}
	return f.withBytes(ctx, func(content *io.SectionReader) error {
		if !f.inWorkbook {
			splitter, records, err := f.textRecords(content, f.dialect)
			if err != nil {
				return f.named(err)
			}
			if f.Quote == "" && f.dialect.Quote != 0 && f.dialect.Cells == 0 {
				splitter.Width = f.width
			}
			return f.walk(records, visit)
		}
		rows, err := f.sheetRecords(content)
		if err != nil {
			return f.named(err)
		}
		defer rows.Close()
		return f.walk(rows, visit)
	})
}

func (f *file) walk(records record.Reader, visit func(*record.Record) error) error {
	// A row waits here until enough have followed to show that it is no footer.
	var waiting []record.Record
	for n := 0; ; {
		r, err := records.Next()
		switch ended := errors.Is(err, io.EOF); {
		case ended && n > 0 && n < f.FooterRows:
			return f.named(invalid("source.footer_rows is %d, but the rows below the header number only %d; lower it, or supply the whole file", f.FooterRows, n))
		case ended:
			return nil
		case err != nil:
			return f.named(err)
		}
		if r.Line <= f.headerLine || r.Blank() {
			continue
		}
		if r.Fault == "" {
			r.Fault = f.ragged(r)
		}
		switch {
		case f.FooterRows == 0:
			err = visit(r)
		case n < f.FooterRows:
			waiting = append(waiting, record.Record{})
			r.CopyTo(&waiting[n])
		default:
			err = visit(&waiting[n%f.FooterRows])
			r.CopyTo(&waiting[n%f.FooterRows])
		}
		if n++; err != nil {
			return err
		}
	}
}
