package extract

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"deltasync/internal/connector"
	"deltasync/internal/observe"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/state"
	"deltasync/internal/stored"
	"deltasync/lookup"
)

// Files is the files that a pass has to read, in name order. It is nil for a source
// that has none.
type Files struct {
	// Recorded says that an earlier run finished a file with the name of one of them.
	Recorded bool
	// Skipped counts the files that an earlier run has finished.
	Skipped int
	// Rows counts those that have been read from the others.
	Rows int64
	// Sentinel must be set before the destination's keys are loaded.
	Sentinel *stored.Sentinel

	job     *resolve.Job
	pending []*pendingFile
	// together says that what one file means depends on the others, so they are all
	// finished or none is.
	together bool
}

// Idle reports whether every file of the source is skipped.
func (f *Files) Idle() bool { return f != nil && len(f.pending) == 0 }

// pendingFile is finished when it has been read and its ranges have committed,
// with no row rejected.
type pendingFile struct {
	state.File
	// open counts its reader and its ranges in flight.
	open     atomic.Int64
	rejected atomic.Bool
}

// ChooseFiles returns j narrowed to the files that are new, have changed or were not
// finished. With again it takes them all.
func ChooseFiles(ctx context.Context, j *resolve.Job, again bool) (*Files, *resolve.Job, error) {
	source, ok := j.Source.(connector.Files)
	if !ok {
		return nil, j, nil
	}
	recorded, err := retry.Get(ctx, func() ([]state.File, error) { return j.Store.Files(ctx) })
	if err != nil {
		return nil, j, err
	}
	present, restamped, err := digestFiles(ctx, j, source, recorded, again)
	if err != nil {
		return nil, j, err
	}
	finished, stale, err := finishedFiles(ctx, j, recorded, present)
	if err != nil {
		return nil, j, err
	}
	f := &Files{job: j, together: j.Settings.Mode.ComparesRows()}
	if again || f.together && (len(finished) < len(present) || len(stale) > 0 || j.Settings.Destination.LooksUp() || j.Settings.OnlyUpdates()) {
		finished, stale = nil, slices.AppendSeq(stale, maps.Keys(finished))
	}
	names := slices.DeleteFunc(slices.Clone(source.Names()), func(name string) bool { return finished[name] })
	for _, name := range names {
		f.pending = append(f.pending, &pendingFile{File: present[name]})
	}
	f.Skipped = len(finished)
	observe.From(ctx).Note(func(s *report.Summary) { s.Files, s.FilesSkipped = len(present), f.Skipped })
	return f, j.Reading(source.Only(names...)), retry.Do(ctx, func() error {
		if err := j.Store.StampFiles(ctx, restamped); err != nil {
			return err
		}
		return f.reopen(ctx, stale, present)
	})
}

// digestFiles returns the source's files by name, and those that are as recorded but for
// their stamps. With again no stamp stands for a file's bytes.
func digestFiles(ctx context.Context, j *resolve.Job, source connector.Files, recorded []state.File, again bool) (present map[string]state.File, restamped []state.File, err error) {
	basis, records := fileBasis(j), map[string]state.File{}
	for _, file := range recorded {
		if !again {
			records[file.Name] = file
		}
	}
	present = map[string]state.File{}
	for _, name := range source.Names() {
		was := records[name]
		bytes, stamp, err := source.Digest(ctx, name, was.Stamp)
		if err != nil {
			return nil, nil, connector.Blame("source", err)
		}
		file := state.File{Name: name, Digest: state.Digest(basis, bytes), Stamp: stamp}
		if present[name] = file; file.Digest == was.Digest && stamp != was.Stamp {
			restamped = append(restamped, file)
		}
	}
	return present, restamped, nil
}

// reopen forgets the stale files that are gone, and of the others all but their names.
func (f *Files) reopen(ctx context.Context, stale []string, present map[string]state.File) error {
	var gone []string
	for _, name := range stale {
		if _, exists := present[name]; !exists {
			gone = append(gone, name)
		} else if err := f.job.Store.SaveFile(ctx, state.File{Name: name}); err != nil {
			return err
		}
	}
	f.Recorded = len(gone) < len(stale)
	return f.job.Store.ForgetFiles(ctx, gone)
}

// fileBasis covers all but its bytes that decides what a file puts in the table.
func fileBasis(j *resolve.Job) string {
	settings := j.Settings.Source.FileSettings()
	lists := fmt.Sprintf("%d %d %q %q", settings.HeaderRow, settings.FooterRows, settings.Columns, settings.NullValues)
	// These count only where they are set, as stored digests were made without them.
	if settings.Format+settings.RowTerminator+settings.Quote != "" || len(settings.Widths) > 0 {
		lists += fmt.Sprintf(" %q %q %q %d", settings.Format, settings.RowTerminator, settings.Quote, settings.Widths)
	}
	if each := j.Settings.Source.EachFile; each.InOrder() {
		lists += " " + string(each)
	}
	return state.Digest(j.Contents(), j.Destination.Shape().ID, settings.Sheet, settings.Delimiter, settings.Encoding, settings.DateFormat,
		settings.DecimalSeparator, lists)
}

// finishedFiles sorts the recorded files into those that are as they were, with
// their first and last keys still in the destination, and the rest. It takes both,
// because SQLite may give a table that is made again the identity of the old one.
func finishedFiles(ctx context.Context, j *resolve.Job, recorded []state.File, present map[string]state.File) (finished map[string]bool, stale []string, err error) {
	finished = map[string]bool{}
	var sentinels lookup.Keys
	var asked []string
	for _, file := range recorded {
		switch now, exists := present[file.Name]; {
		case !exists || now.Digest != file.Digest:
			stale = append(stale, file.Name)
		case len(file.Sentinel) == 0:
			finished[file.Name] = true
		case j.Pairs.Key.Valid(file.Sentinel):
			finished[file.Name] = true
			for _, key := range [][]byte{file.Sentinel, file.FirstKey} {
				if len(key) > 0 && j.Pairs.Key.Valid(key) {
					sentinels.Add(key)
					asked = append(asked, file.Name)
				}
			}
		}
	}
	found, err := stored.Probe(ctx, j, &sentinels)
	for i, has := range found {
		if !has && finished[asked[i]] {
			delete(finished, asked[i])
			stale = append(stale, asked[i])
		}
	}
	return finished, stale, err
}

// Finish records the files that are finished together. It follows the deletes, which
// depend on them all.
func (f *Files) Finish(ctx context.Context) error {
	if !f.together || observe.From(ctx).Summary().Rejected > 0 {
		return nil
	}
	return f.record(ctx, f.pending...)
}

// record stores files as finished. Their first and last keys will not show that the table
// was emptied while they were read, since those two may have been written afterwards.
func (f *Files) record(ctx context.Context, files ...*pendingFile) error {
	if len(files) == 0 {
		return nil
	}
	if err := f.Sentinel.Check(ctx); err != nil {
		return err
	}
	for _, file := range files {
		if err := retry.Do(ctx, func() error { return f.job.Store.SaveFile(ctx, file.File) }); err != nil {
			return err
		}
	}
	return nil
}
