package flatfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"
)

const defaultSettle = 5 * time.Second

// awaitLastLine waits, for a file whose last line has no end, until it has one or
// the file has stood still. Until then its writer may be in the middle of a value.
// A delivery is waited for however it ends.
func (f *file) awaitLastLine(ctx context.Context) error {
	// A file that keeps growing fails the run, as it would while it is read.
	const mostWaits = 6
	settle := defaultSettle
	if f.Settle != nil {
		settle = *f.Settle
	}
	for range mostWaits {
		// A file server's clock may be ahead of ours.
		wait := settle - max(time.Since(f.info.ModTime()), time.Since(f.listed))
		if wait <= 0 {
			return nil
		}
		if whole, err := f.endsWhole(ctx); whole && !f.Delivered || err != nil && !errors.Is(err, errChanged) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		now, err := os.Stat(f.path)
		if err != nil {
			return invalid("source.file: %w", err)
		}
		if unchanged(f.info, now) {
			return nil
		}
		f.info, f.listed = now, time.Now()
	}
	return errChanged
}

// endsWhole reports whether a file ends with a row's end, or is of a format that
// shows by itself when it is cut short.
func (f *file) endsWhole(ctx context.Context) (whole bool, err error) {
	err = f.withBytes(ctx, func(content *io.SectionReader) error {
		if err := f.recognise(content); err != nil {
			return err
		}
		const room = 128
		tail, err := io.ReadAll(io.NewSectionReader(content, max(content.Size()-room, 0), room))
		// Without its NULs, ASCII in UTF-16 is ASCII.
		tail = bytes.TrimSuffix(bytes.ReplaceAll(tail, []byte{0}, nil), []byte("\x1a"))
		mark := strings.TrimRight(f.options.dialect.Terminator, "\r\n")
		line := bytes.TrimRight(tail, "\r\n")
		whole = f.inWorkbook || f.packing != unpacked || len(tail) == 0 ||
			bytes.HasSuffix(line, []byte(mark)) && (len(line) < len(tail) || mark != "" && mark == f.options.dialect.Terminator)
		return err
	})
	return whole && err == nil, err
}
