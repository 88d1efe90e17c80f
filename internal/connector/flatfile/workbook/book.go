// Package workbook streams the cells of an .xlsx file.
//
// It stands in for excelize, whose streaming rows are either formatted for
// display or raw with no style, and so cannot tell a date from a number.
package workbook

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"deltasync/internal/connector"
)

// MaxUnpacked is the most bytes that a workbook's parts may unpack to.
const MaxUnpacked = 1 << 30

// Book is an open workbook. It is for one goroutine.
type Book struct {
	Sheets []Sheet
	// From1904 says that dates count from 1904, as on old Macs.
	From1904 bool

	// recalculates says that the writer asked for the formulas to be worked out on load.
	recalculates bool

	parts       map[string]*zip.File
	formats     []format
	stringsPart string
}

// Sheet is a worksheet.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// Open reads the list of sheets and the number formats.
func Open(content io.ReaderAt, size int64) (*Book, error) {
	archive, err := zip.NewReader(content, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, damaged(err)
	}
	b := &Book{parts: map[string]*zip.File{}}
	// archive/zip stops at the size that a part declares, so these cannot lie.
	var unpacked uint64
	for _, part := range archive.File {
		if unpacked += min(part.UncompressedSize64, MaxUnpacked+1); unpacked > MaxUnpacked {
			return nil, invalid("the workbook unpacks to more than the limit of %d GiB; save the sheet as CSV", MaxUnpacked>>30)
		}
		b.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	root, err := b.relations("")
	if err != nil {
		return nil, err
	}
	if main := root.target("officeDocument"); strings.HasSuffix(main, ".xml") {
		return b, b.readWorkbook(main)
	}
	return nil, errNoWorkbook
}

var errNoWorkbook = invalid("the file is an archive, but no .xlsx workbook; save it as .xlsx or CSV")

func (b *Book) readWorkbook(part string) error {
	var workbook struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := b.unmarshal(part, &workbook); err != nil {
		return err
	}
	related, err := b.relations(part)
	if err != nil {
		return err
	}
	for _, sheet := range workbook.Sheets {
		for _, r := range related {
			if r.ID == sheet.ID && path.Base(r.Type) == "worksheet" {
				b.Sheets = append(b.Sheets, Sheet{sheet.Name, strings.HasSuffix(strings.ToLower(sheet.State), "hidden"), r.Target})
			}
		}
	}
	if len(b.Sheets) == 0 {
		return errNoWorkbook
	}
	b.recalculates = workbook.Calculation.OnLoad
	b.From1904, b.stringsPart = workbook.Properties.From1904, related.target("sharedStrings")
	return b.readFormats(related.target("styles"))
}

type relations []struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func (all relations) target(kind string) string {
	for _, r := range all {
		if path.Base(r.Type) == kind {
			return r.Target
		}
	}
	return ""
}

// relations lists the parts that a part refers to, by their full names.
func (b *Book) relations(part string) (relations, error) {
	folder, name := path.Split(part)
	list := folder + "_rels/" + name + ".rels"
	if b.parts[strings.ToLower(list)] == nil {
		return nil, errNoWorkbook
	}
	var found struct {
		All relations `xml:"Relationship"`
	}
	err := b.unmarshal(list, &found)
	for i, r := range found.All {
		if !path.IsAbs(r.Target) {
			r.Target = path.Join(folder, r.Target)
		}
		found.All[i].Target = strings.TrimPrefix(r.Target, "/")
	}
	return found.All, err
}

// unmarshal reads one of the small parts whole.
func (b *Book) unmarshal(name string, into any) error {
	p, err := b.openPart(name)
	if err != nil {
		return err
	}
	defer p.Close()
	return damaged(p.decoder.Decode(into))
}

// damaged explains an error of the archive or its XML, and passes on one of the disk.
func damaged(err error) error {
	_, classed := errors.AsType[*connector.Error](err)
	_, disk := errors.AsType[*fs.PathError](err)
	if err == nil || classed || disk || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return invalid("the workbook is damaged or incomplete (%s); save it again", err.Error())
}

func invalid(format string, args ...any) error {
	return &connector.Error{Class: connector.Invalid, Err: fmt.Errorf(format, args...)}
}
