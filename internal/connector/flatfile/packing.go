package flatfile

import (
	"archive/zip"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// packing is how a file of text is compressed.
type packing uint8

const (
	unpacked packing = iota
	gzipped
	zipped
)

// A file may unpack to mostGrowth times its size, and any to alwaysUnpacked bytes.
const (
	mostGrowth     = 500
	alwaysUnpacked = 64 << 20
)

var errTooPacked = invalid("the file unpacks to over %d MiB and over %d times its size, which is the limit; unpack it first", alwaysUnpacked>>20, mostGrowth)

// recognise goes by a file's first bytes, and refuses the formats that are not read.
func (f *file) recognise(content *io.SectionReader) error {
	front, err := io.ReadAll(io.NewSectionReader(content, 0, 4))
	switch extension := strings.ToLower(filepath.Ext(f.path)); {
	case err != nil:
		return err
	case extension == ".xls":
		return invalid("the old .xls format is not supported; save the workbook as .xlsx or CSV")
	case string(front) == "\xd0\xcf\x11\xe0":
		return invalid("the workbook has a password, or the old .xls format; save it as .xlsx with no password, or as CSV")
	case strings.HasPrefix(string(front), "\x1f\x8b"):
		f.packing = gzipped
	case extension == ".zip" && !holdsWorkbook(content):
		f.packing = zipped
	default:
		f.inWorkbook = string(front) == "PK\x03\x04" || extension == ".xlsx"
	}
	return nil
}

func holdsWorkbook(content *io.SectionReader) bool {
	archive, err := zip.NewReader(content, content.Size())
	return err == nil && slices.ContainsFunc(archive.File, func(part *zip.File) bool { return part.Name == "_rels/.rels" })
}

// unpack gives the bytes that content stands for, from their start.
func (p packing) unpack(content *io.SectionReader) (io.Reader, error) {
	var raw io.Reader = io.NewSectionReader(content, 0, content.Size())
	var err error
	limit := max(alwaysUnpacked, mostGrowth*content.Size())
	switch p {
	case unpacked:
		return raw, nil
	case gzipped:
		raw, err = gzip.NewReader(raw)
	case zipped:
		raw, err = openMember(content, limit)
	}
	return &unpacker{raw, limit}, damagedPacking(err)
}

// openMember opens the one file in a zip archive.
func openMember(content *io.SectionReader, limit int64) (io.Reader, error) {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	// A Mac adds a hidden file for each that it packs.
	members := slices.DeleteFunc(archive.File, func(m *zip.File) bool { return m.FileInfo().IsDir() || strings.HasPrefix(path.Base(m.Name), ".") })
	const encrypted = 1
	switch {
	case len(members) != 1:
		return nil, invalid("the archive holds %d files, and only one of a single file is read; unpack it first", len(members))
	case members[0].Flags&encrypted != 0:
		return nil, invalid("the archive has a password; unpack it first")
	case slices.Contains([]string{".xlsx", ".xls", ".zip", ".gz"}, strings.ToLower(path.Ext(members[0].Name))):
		return nil, invalid("the archive holds %q, and only text is read from one; unpack it first", members[0].Name)
	case members[0].UncompressedSize64 > uint64(limit):
		return nil, errTooPacked
	}
	return members[0].Open()
}

// unpacker keeps to the limit, and never lets a file that is cut short seem to end.
type unpacker struct {
	from io.Reader
	left int64
}

func (u *unpacker) Read(b []byte) (int, error) {
	n, err := u.from.Read(b)
	if u.left -= int64(n); u.left < 0 {
		return 0, errTooPacked
	}
	return n, damagedPacking(err)
}

// damagedPacking explains an error of the packed bytes, and passes on any other.
func damagedPacking(err error) error {
	if errors.Is(err, zip.ErrAlgorithm) {
		return invalid("the archive is packed by another method than Deflate; unpack it first")
	}
	damage := []error{io.ErrUnexpectedEOF, gzip.ErrHeader, gzip.ErrChecksum, zip.ErrFormat, zip.ErrChecksum}
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt || slices.ContainsFunc(damage, func(e error) bool { return errors.Is(err, e) }) {
		return invalid("the packed file is damaged or incomplete (%s); copy it again", err.Error())
	}
	return err
}

// checkPacking unpacks a file to its end, because only the checksum there shows that
// its rows are right. The caller holds f.mu.
func (f *file) checkPacking(ctx context.Context) error {
	if f.packing == unpacked || f.intact {
		return nil
	}
	return f.withBytes(ctx, func(content *io.SectionReader) error {
		raw, err := f.packing.unpack(content)
		if err == nil {
			_, err = io.Copy(io.Discard, raw)
		}
		f.intact = err == nil
		return f.named(err)
	})
}
