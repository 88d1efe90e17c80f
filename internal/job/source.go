package job

import (
	"cmp"
	"reflect"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile"
)

// From is what to read for a destination with this when.
func (s Source) From(when string) connector.From {
	from := connector.From{Table: s.Table, Query: s.Query, Where: cmp.Or(s.Where, when), AcceptRowSecurity: s.RowSecurity == AcceptRowSecurity}
	if s.Where != "" && when != "" {
		from.Where = Enclose(s.Where) + " AND " + Enclose(when)
	}
	return from
}

func (s Source) FileSettings() flatfile.Settings {
	return flatfile.Settings{
		Path: s.File, Sheet: s.Sheet, Delimiter: s.Delimiter, Encoding: s.Encoding, HeaderRow: s.HeaderRow, FooterRows: s.FooterRows,
		Columns: s.Columns, NullValues: s.NullValues, DateFormat: s.DateFormat, DecimalSeparator: s.DecimalSeparator,
		Format: s.Format, RowTerminator: s.RowTerminator, Quote: s.Quote, Widths: s.Widths, Settle: s.Settle,
		Delivered: s.Delivers(), Snapshots: s.EachFile == SnapshotFiles,
	}
}

// Enclose allows for SQL that ends in a comment.
func Enclose(sql string) string { return "(" + sql + "\n)" }

func (j Job) checkFileSettings(m *Mistakes) {
	if j.Source.File == "" {
		if j.Source.IfMissing != "" || j.Source.EachFile != "" || !reflect.ValueOf(j.Source.FileSettings()).IsZero() {
			m.Add("source: the settings for files need source.file; remove them")
		}
		return
	}
	if j.Source.IfMissing != "" {
		OneOf(m, "source.if_missing", j.Source.IfMissing, FailWithoutFile, SkipWithoutFile)
	}
	j.checkDeliveries(m)
	if j.HasChanges() {
		m.Add("changes cannot go with source.file, where a file that has not changed is skipped anyway; remove it")
	}
	if j.Chunk.Column != "" {
		m.Add("chunk.column cannot go with source.file, which is read front to back; remove it")
	}
}
