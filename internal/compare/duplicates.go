package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/job"
	"deltasync/internal/mapping"
	"deltasync/internal/resolve"
	"deltasync/internal/table"
)

// StopsAt reports whether the source's rows for key fail the run.
func StopsAt(j *resolve.Job, key *KeyCount) bool {
	return key.Source > 1 && (j.Settings.Duplicates == job.FailOnDuplicates || j.Settings.Duplicates == "" && !j.Settings.RejectsConflicts() && key.Conflicts())
}

func DuplicateError(ctx context.Context, j *resolve.Job, source connector.Source, key []byte) error {
	names, err := FilesWith(ctx, j, source, key)
	switch label := j.Pairs.LabelKey(key); {
	case err != nil:
		return err
	case len(names) > 1:
		return fmt.Errorf("row %s: %w, in %s; %s", label, mapping.ErrDuplicate, names, SeveralFilesRemedy(j))
	default:
		return fmt.Errorf("row %s: %w; %s", label, mapping.ErrDuplicate, j.Pairs.DuplicateRemedy())
	}
}

func SeveralFilesRemedy(j *resolve.Job) string {
	const inKey = "if each file has keys of its own, add a {generate: file_name} column to destination.key"
	if j.Settings.Mode.ComparesRows() {
		return "all the files are read as one table, so if each is a snapshot, set source.each_file to snapshot, and if each holds changes, to changes; " + inKey
	}
	return "if each file is a snapshot, set source.each_file to snapshot, and mode: versions to keep the later values too; " + inKey
}

type fileNames []string

func (n fileNames) String() string { return strings.Join(n[:min(len(n), 2)], " and ") }

// FilesWith names the files that have a key, if the source is one of files.
func FilesWith(ctx context.Context, j *resolve.Job, source connector.Source, key []byte) (names fileNames, err error) {
	files, ok := source.(connector.Files)
	if !ok || len(files.Names()) == 1 {
		if ok {
			names = files.Names()
		}
		return names, nil
	}
	converter, columns := j.Pairs.Converter(), append(j.Pairs.SourceKey(), files.FileName())
	err = j.WithReferences(j.Paced(source))(ctx, connector.Selection{Columns: columns}, func(row table.Row) error {
		if converter.ConvertKey(row) == nil && slices.Equal(converter.Encoded, key) {
			names = slices.Compact(append(names, string(row[len(columns)-1].Bytes)))
		}
		return nil
	})
	return names, err
}
