package compare

import (
	"context"
	"errors"
	"slices"

	"deltasync/internal/connector/flatfile"
	"deltasync/internal/delivery"
	"deltasync/internal/job"
	"deltasync/internal/latest"
	"deltasync/internal/observe"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
)

// deliveredRow is a source row in one of a Count's Files.
type deliveredRow struct {
	file   int
	hash   uint64
	edited latest.Hash
}

// inFile returns the key as it would be if that file were the whole source.
func (k KeyCount) inFile(file int) KeyCount {
	k.File, k.Source, k.SourceHashes, k.sourceRows = file, 0, nil, nil
	for _, row := range k.delivered {
		if row.file == file {
			k.Source, k.SourceHashes = k.Source+1, append(k.SourceHashes, row.hash)
			k.sourceRows = append(k.sourceRows, row.edited)
		}
	}
	return k
}

// fileByFile calls each as a run over these files would meet a key: once for every
// file, with the destination as the files before it would leave it.
func fileByFile(j *resolve.Job, files int, each func(*KeyCount) error) func(*KeyCount) error {
	return func(whole *KeyCount) error {
		key := *whole
		for file := range files {
			key = key.inFile(file)
			if err := each(&key); err != nil {
				return err
			}
			if key.Source > 0 || j.Settings.FindsDeletes() && !key.Kept {
				key.versions, key.destination, key.destinationHashes = nil, min(key.Source, 1), key.SourceHashes[:min(key.Source, 1)]
			}
			if key.Source > 0 && key.edits {
				key.versions = []countedVersion{{hash: key.SourceHashes[0], edited: key.sourceRows[0]}}
			}
		}
		return nil
	}
}

// withAllColumns lets files be compared with each other before there is a table.
func withAllColumns(j *resolve.Job) *resolve.Job {
	if j.TableExists() {
		return j
	}
	all, pairs := *j, *j.Pairs
	all.Pairs, pairs.Lacking = &pairs, nil
	return &all
}

// inDecidingFile calls each with a key's rows in the one file that decides what is
// stored: the last that has it or, if stored rows never change, the first.
func inDecidingFile(j *resolve.Job, each func(*KeyCount) error) func(*KeyCount) error {
	return func(key *KeyCount) error {
		if len(key.delivered) == 0 {
			return each(key)
		}
		pick := slices.MinFunc[[]deliveredRow]
		if j.Settings.Mode.ComparesRows() {
			pick = slices.MaxFunc[[]deliveredRow]
		}
		return each(new(key.inFile(pick(key.delivered, func(a, b deliveredRow) int { return a.file - b.file }).file)))
	}
}

// pendingFiles names the files that a run would apply, for a job that takes them
// one at a time.
func pendingFiles(ctx context.Context, j *resolve.Job, restart bool) (names []string, err error) {
	queue, err := delivery.Open(ctx, j, restart)
	if err != nil {
		return nil, err
	}
	for _, file := range queue.Pending {
		names = append(names, file.Name)
	}
	observe.From(ctx).Note(func(s *report.Summary) { s.Files, s.FilesSkipped = len(delivery.Names(j)), len(queue.Done) })
	return names, nil
}

// verifiedFiles names the files whose rows the destination should have, if later
// ones replace earlier ones. It fails as a run would for one that is out of order.
func verifiedFiles(ctx context.Context, j *resolve.Job) ([]string, error) {
	each := j.Settings.Source.EachFile
	if !each.InOrder() {
		return nil, nil
	}
	names := delivery.Names(j)
	if each == job.SnapshotFiles && j.Settings.Mode.ComparesRows() {
		names = names[len(names)-1:]
	}
	_, err := delivery.Open(ctx, j, false)
	return names, err
}

// lastArchived returns the job that reads only the last file which this one has
// archived. If there is none, or a newer file waits, it returns the job as it is.
func lastArchived(ctx context.Context, settings job.Job) (job.Job, error) {
	if settings.Source.Archive == "" {
		return settings, nil
	}
	lenient := settings
	lenient.Source.IfMissing = job.SkipWithoutFile
	s := resolve.NewSession(lenient, nil, resolve.ToRead)
	defer s.Close()
	j, err := s.Resolve(ctx, false)
	if !errors.Is(err, resolve.ErrNoFiles) {
		return settings, nil
	}
	records, _, err := j.Store.Deliveries(ctx, "")
	if len(records) == 0 || err != nil {
		return settings, s.Named(err)
	}
	last, from := records[len(records)-1], &settings.Source
	from.File, from.Archive = flatfile.Archived(from.Archive, last.Name, last.Digest), ""
	from.EachFile, from.IfMissing = "", ""
	return settings, nil
}
