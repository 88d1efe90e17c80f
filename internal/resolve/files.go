package resolve

import (
	"context"
	"errors"
	"fmt"

	"deltasync/internal/connector"
	"deltasync/internal/job"
	"deltasync/internal/mapping"
	"deltasync/internal/table"
)

// ErrNoFiles ends a job that may go without its files.
var ErrNoFiles = errors.New("no file matches source.file")

// checkFiles reports whether the source has anything to pair.
func (j *Job) checkFiles(source connector.Source, m *job.Mistakes) (bool, error) {
	files, ok := source.(connector.Files)
	if !ok {
		return true, nil
	}
	if len(files.Names()) > 0 {
		return j.checkWidth(len(files.Shape().Columns), m), nil
	}
	if j.Settings.Source.IfMissing != job.SkipWithoutFile {
		m.Add("source.file: no file matches %s; correct the path, or set source.if_missing to skip", j.Settings.Source.File)
	}
	if len(*m) > 0 {
		return false, nil
	}
	return false, fmt.Errorf("%w: %s", ErrNoFiles, j.Settings.Source.File)
}

// checkWidth refuses at once a file whose columns are all wanted and cannot all be made.
func (j *Job) checkWidth(columns int, m *job.Mistakes) bool {
	to := j.Settings.Destination
	all := j.Destination != nil && len(to.Columns) == 0 && (!j.TableExists() || to.NewColumns != job.IgnoreColumns)
	if all && columns-len(to.Map) > job.MostColumns {
		m.Add("source.file: %d columns are over the limit of %d; choose some with destination.columns", columns, job.MostColumns)
		return false
	}
	return true
}

// holdToNotation holds the files of a job that makes its columns to the spellings
// for which it makes numbers. Otherwise the order in which files come would decide
// whether 02134 keeps its zero.
func (j *Job) holdToNotation(pairs *mapping.Pairing) {
	if to := j.Settings.Destination; j.Settings.Source.File == "" || !to.Create && to.NewColumns != job.AddColumns {
		return
	}
	for i, f := range pairs.Fills {
		switch from := &pairs.From[i].Type; {
		case f.Column == "":
		case from.Kind == table.Int && i < len(pairs.Key):
			from.Notation = table.KeyNotation
		case from.Kind == table.Int || from.Kind == table.Decimal:
			from.Notation = table.CreatedNotation
		}
	}
}

// pairSurveyed is pair, with the types of a whole file for any column to be made.
func (j *Job) pairSurveyed(ctx context.Context, m *job.Mistakes) (*mapping.Pairing, error) {
	if files, ok := j.Source.(connector.Files); ok && (!j.TableExists() || j.Settings.Destination.NewColumns == job.AddColumns) {
		trial, err := j.catalogs().Pair(ctx, new(job.Mistakes))
		if err != nil {
			return nil, err
		}
		if !j.TableExists() || len(trial.Lacking) > 0 {
			if err := m.Note("source.file", files.Survey(ctx, table.Names(trial.From[:len(trial.Key)])...)); err != nil {
				return nil, err
			}
		}
	}
	pairs, err := j.catalogs().Pair(ctx, m)
	if err == nil {
		j.holdToNotation(pairs)
	}
	return pairs, err
}
