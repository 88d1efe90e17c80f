// Package extract reads the source into batches. Each Producer covers one kind of
// work: ranges, a stream or files, keys that moved or came twice, keys that left the
// source, and refused rows that are tried again.
package extract

import (
	"context"

	"deltasync/internal/batch"
	"deltasync/internal/connector"
	"deltasync/internal/mode"
	"deltasync/internal/observe"
	"deltasync/internal/resolve"
	"deltasync/internal/retry"
	"deltasync/internal/table"
	"deltasync/internal/writer"
)

// Producer makes batches and hands each to a Committer. A batch's reads have ended
// before its commit begins.
type Producer interface {
	Produce(ctx context.Context, to writer.Committer) error
}

// Reader is what every Producer reads with.
type Reader struct {
	Job   *resolve.Job
	Mode  mode.Mode
	Cache *mode.Cache
}

// Over returns the same Reader for another part of the source.
func (r Reader) Over(j *resolve.Job) Reader {
	r.Job = j
	return r
}

// NewBatch returns an empty batch. Close it.
func (r Reader) NewBatch() *batch.Batch { return batch.New(r.Job, r.Cache.BatchMemory()) }

// read is one read of the source, as a stage. reset precedes each try.
func (r Reader) read(ctx context.Context, stage string, selection connector.Selection, reset func(), each func(table.Row) error) error {
	return retry.Do(ctx, func() error {
		reset()
		return r.Job.Stage(ctx, stage, observe.Source, func(ctx context.Context) error { return r.Job.Read(ctx, selection, each) })
	})
}
