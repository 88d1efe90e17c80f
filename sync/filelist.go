package sync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"deltasync/internal/connector"
	"deltasync/internal/state"
	"deltasync/lookup"
)

// fileList is the files that a pass has to read, in name order.
type fileList struct {
	pending []*pendingFile
	// recorded says that an earlier run finished a file with the name of one of them.
	recorded bool
	// readBefore says that their rows may be updates of stored ones: they are recorded,
	// or the source is one file that is always written anew.
	readBefore bool
}

// idle reports whether every file of the source is skipped.
func (l *fileList) idle() bool { return l != nil && len(l.pending) == 0 }

// pendingFile is finished when it has been read and its ranges have committed,
// with no row rejected.
type pendingFile struct {
	state.File
	// open counts its reader and its ranges in flight.
	open     atomic.Int64
	rejected atomic.Bool
}

// chooseFiles narrows the source to the files that are new, have changed or were
// not finished.
func (p *pass) chooseFiles(ctx context.Context, restart bool) error {
	source, ok := p.source.(connector.Files)
	if !ok {
		return nil
	}
	// Bytes are compared, since a file's size and time can stay as it changes.
	basis, digests := p.fileBasis(), map[string]string{}
	for _, name := range source.Names() {
		bytes, err := source.Digest(ctx, name)
		if err != nil {
			return blame("source", err)
		}
		digests[name] = digest(basis, bytes)
	}
	finished, stale, err := p.finishedFiles(ctx, digests)
	if err != nil {
		return err
	}
	// A key that is in none of the files gets a tombstone, so versions skip all or none.
	if restart || p.options.Sweep || p.job.Mode == Versions && (len(finished) < len(digests) || len(stale) > 0 || p.job.Destination.looksUp()) {
		finished, stale = nil, slices.AppendSeq(stale, maps.Keys(finished))
	}
	names := slices.DeleteFunc(slices.Clone(source.Names()), func(name string) bool { return finished[name] })
	p.source, p.files = source.Only(names...), new(fileList)
	for _, name := range names {
		p.files.pending = append(p.files.pending, &pendingFile{File: state.File{Name: name, Digest: digests[name]}})
	}
	p.tally.summary.Files, p.tally.summary.FilesSkipped = len(digests), len(finished)
	return p.retry(ctx, func() error { return p.reopenFiles(ctx, stale, digests) })
}

// reopenFiles forgets the stale files that are gone, and of the others all but their names.
func (p *pass) reopenFiles(ctx context.Context, stale []string, digests map[string]string) error {
	var gone []string
	for _, name := range stale {
		if _, exists := digests[name]; !exists {
			gone = append(gone, name)
		} else if err := p.store.SaveFile(ctx, state.File{Name: name}); err != nil {
			return err
		}
	}
	p.files.recorded = len(gone) < len(stale)
	p.files.readBefore = p.files.recorded || !strings.ContainsAny(p.job.Source.File, "*?[")
	return p.store.ForgetFiles(ctx, gone)
}

// fileBasis covers all but its bytes that decides what a file puts in the table.
func (s *session) fileBasis() string {
	settings := s.job.Source.fileSettings()
	lists := fmt.Sprintf("%d %d %q %q", settings.HeaderRow, settings.FooterRows, settings.Columns, settings.NullValues)
	// These count only where they are set, as stored digests were made without them.
	if settings.Format+settings.RowTerminator+settings.Quote != "" || len(settings.Widths) > 0 {
		lists += fmt.Sprintf(" %q %q %q %d", settings.Format, settings.RowTerminator, settings.Quote, settings.Widths)
	}
	return digest(s.contents(), s.destination.Shape().ID, settings.Sheet, settings.Delimiter, settings.Encoding, settings.DateFormat,
		settings.DecimalSeparator, lists)
}

// finishedFiles sorts the recorded files into those that are as they were, with
// their first and last keys still in the destination, and the rest. It takes both,
// because SQLite may give a table that is made again the identity of the old one.
func (p *pass) finishedFiles(ctx context.Context, digests map[string]string) (finished map[string]bool, stale []string, err error) {
	var stored []state.File
	if err := p.retry(ctx, func() (err error) {
		stored, err = p.store.Files(ctx)
		return err
	}); err != nil {
		return nil, nil, err
	}
	finished = map[string]bool{}
	var witnesses lookup.Keys
	var asked []string
	for _, file := range stored {
		switch now, exists := digests[file.Name]; {
		case !exists || now != file.Digest:
			stale = append(stale, file.Name)
		case len(file.Witness) == 0:
			finished[file.Name] = true
		case p.pairs.key.Valid(file.Witness):
			finished[file.Name] = true
			for _, key := range [][]byte{file.Witness, file.FirstKey} {
				if len(key) > 0 && p.pairs.key.Valid(key) {
					witnesses.Add(key)
					asked = append(asked, file.Name)
				}
			}
		}
	}
	found, err := p.probe(ctx, &witnesses)
	for i, has := range found {
		if !has && finished[asked[i]] {
			delete(finished, asked[i])
			stale = append(stale, asked[i])
		}
	}
	return finished, stale, err
}

// release ends one hold on a file, and records it after the last.
func (p *pass) release(ctx context.Context, file *pendingFile) error {
	if file.open.Add(-1) > 0 || file.rejected.Load() || p.job.Mode == Versions || !p.unsuspected() {
		return nil
	}
	return p.retry(ctx, func() error { return p.store.SaveFile(ctx, file.File) })
}

// recordVersionedFiles waits for the tombstones, which depend on all the files.
func (p *pass) recordVersionedFiles(ctx context.Context) error {
	if p.files == nil || p.job.Mode != Versions || p.tally.summary.Rejected > 0 {
		return nil
	}
	for _, file := range p.files.pending {
		if err := p.retry(ctx, func() error { return p.store.SaveFile(ctx, file.File) }); err != nil {
			return err
		}
	}
	return nil
}
