package sync

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile"
	"deltasync/internal/table"
)

func (s Source) fileSettings() flatfile.Settings {
	return flatfile.Settings{
		Path: s.File, Sheet: s.Sheet, Delimiter: s.Delimiter, Encoding: s.Encoding, HeaderRow: s.HeaderRow, FooterRows: s.FooterRows,
		Columns: s.Columns, NullValues: s.NullValues, DateFormat: s.DateFormat, DecimalSeparator: s.DecimalSeparator,
		Format: s.Format, RowTerminator: s.RowTerminator, Quote: s.Quote, Widths: s.Widths, Settle: s.Settle,
	}
}

func (j Job) checkFileSettings(m *mistakes) {
	if j.Source.File == "" {
		if j.Source.IfMissing != "" || !reflect.ValueOf(j.Source.fileSettings()).IsZero() {
			m.add("source: the settings for files need source.file; remove them")
		}
		return
	}
	if j.Source.IfMissing != "" {
		oneOf(m, "source.if_missing", j.Source.IfMissing, FailWithoutFile, SkipWithoutFile)
	}
	if j.hasChanges() {
		m.add("changes cannot go with source.file, where a file that has not changed is skipped anyway; remove it")
	}
	if j.Chunk.Column != "" {
		m.add("chunk.column cannot go with source.file, which is read front to back; remove it")
	}
}

// errNoFiles ends a job that may go without its files.
var errNoFiles = errors.New("no file matches source.file")

// checkFiles reports whether the source has anything to pair.
func (s *session) checkFiles(source connector.Source, m *mistakes) (bool, error) {
	files, ok := source.(connector.Files)
	if !ok {
		return true, nil
	}
	if len(files.Names()) > 0 {
		return s.checkWidth(len(files.Shape().Columns), m), nil
	}
	if s.job.Source.IfMissing != SkipWithoutFile {
		m.add("source.file: no file matches %s; correct the path, or set source.if_missing to skip", s.job.Source.File)
	}
	if len(*m) > 0 {
		return false, nil
	}
	return false, fmt.Errorf("%w: %s", errNoFiles, s.job.Source.File)
}

// checkWidth refuses at once a file whose columns are all wanted and cannot all be made.
func (s *session) checkWidth(columns int, m *mistakes) bool {
	to := s.job.Destination
	all := s.destination != nil && len(to.Columns) == 0 && (!s.tableExists() || to.NewColumns != IgnoreColumns)
	if all && columns-len(to.Map) > mostColumns {
		m.add("source.file: %d columns are over the limit of %d; choose some with destination.columns", columns, mostColumns)
		return false
	}
	return true
}

// holdToNotation holds the files of a job that makes its columns to the spellings
// for which it makes numbers. Otherwise the order in which files come would decide
// whether 02134 keeps its zero.
func (s *session) holdToNotation(pairs *pairing) {
	if to := s.job.Destination; s.job.Source.File == "" || !to.Create && to.NewColumns != AddColumns {
		return
	}
	for i, f := range pairs.fills {
		switch from := &pairs.from[i].Type; {
		case f.Column == "":
		case from.Kind == table.Int && i < len(pairs.key):
			from.Notation = table.KeyNotation
		case from.Kind == table.Int || from.Kind == table.Decimal:
			from.Notation = table.CreatedNotation
		}
	}
}

// pairSurveyed is pair, with the types of a whole file for any column to be made.
func (s *session) pairSurveyed(ctx context.Context, m *mistakes) (*pairing, error) {
	if files, ok := s.source.(connector.Files); ok && (!s.tableExists() || s.job.Destination.NewColumns == AddColumns) {
		trial, err := s.pair(ctx, new(mistakes))
		if err != nil {
			return nil, err
		}
		if !s.tableExists() || len(trial.lacking) > 0 {
			if err := m.note("source.file", files.Survey(ctx, namesOf(trial.from[:len(trial.key)])...)); err != nil {
				return nil, err
			}
		}
	}
	pairs, err := s.pair(ctx, m)
	if err == nil {
		s.holdToNotation(pairs)
	}
	return pairs, err
}

// places reports whether g is a row's place in a file, which the source gives.
func (g Generator) places() bool { return g == GenerateFileName || g == GenerateLine }

func (s *session) placeColumn(g Generator, setting string, m *mistakes) table.Column {
	switch files, ok := s.source.(connector.Files); {
	case !ok:
		m.add("%s: {generate: %s} needs source.file", setting, g)
		return table.Column{}
	case g == GenerateLine:
		return files.Line()
	default:
		return files.FileName()
	}
}
