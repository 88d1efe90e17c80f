package resolve

import (
	"context"

	"deltasync/internal/connector"
	"deltasync/internal/reference"
	"deltasync/internal/table"
)

// Read gives the columns of the pairs, whatever fills them.
func (j *Job) Read(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
	return j.WithReferences(j.Paced(j.Source))(ctx, selection, each)
}

// Paced is the source's Read, held to source.max_rows_per_second.
func (j *Job) Paced(source connector.Source) connector.Reader {
	return func(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
		if j.session.Limiter == nil {
			return connector.Blame("source", source.Read(ctx, selection, each))
		}
		unpaid := 0
		err := source.Read(ctx, selection, func(row table.Row) error {
			if unpaid++; unpaid == j.session.Limiter.Burst() {
				if err := j.session.Limiter.WaitN(ctx, unpaid); err != nil {
					return err
				}
				unpaid = 0
			}
			return each(row)
		})
		if err != nil {
			return connector.Blame("source", err)
		}
		return j.session.Limiter.WaitN(ctx, unpaid)
	}
}

// WithReferences fills in the looked-up columns of what next reads.
func (j *Job) WithReferences(next connector.Reader) connector.Reader {
	set := j.Pairs.References
	if set == nil {
		return next
	}
	return func(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
		reading := reference.Reading{Read: next, Selection: selection, Blocks: j.Source.Blocks()}
		// A feed names rows for as long as it is followed, and so outlasts any cache.
		reading.Fresh = j.Feed != nil && selection.Span == nil && selection.Match != nil
		if !j.Settings.HasChanges() {
			reading.Rows = j.Source.Shape().Rows
		}
		return set.Read(ctx, reading, each)
	}
}

// Pace holds rows that come without a read to source.max_rows_per_second.
func (j *Job) Pace(ctx context.Context, rows int) (err error) {
	for limiter := j.session.Limiter; limiter != nil && rows > 0 && err == nil; rows -= limiter.Burst() {
		err = limiter.WaitN(ctx, min(rows, limiter.Burst()))
	}
	return err
}

// ReadKeys gives the Pairs' SourceKey of every row.
func (j *Job) ReadKeys(ctx context.Context, each func(table.Row) error) error {
	return j.Read(ctx, connector.Selection{Columns: j.Pairs.SourceKey(), KeysOnly: true}, each)
}

func (j *Job) references() *reference.Set {
	if j == nil || j.Pairs == nil {
		return nil
	}
	return j.Pairs.References
}

// ForgetReferences ends each pass, since the next one reads newer rows of the source.
func (j *Job) ForgetReferences() {
	if set := j.references(); set != nil {
		set.Forget()
	}
}

// TakeLookupMisses returns the misses since its last call, or nil for a job with no lookups.
func (j *Job) TakeLookupMisses() map[string]int64 {
	if set := j.references(); set != nil {
		return set.TakeMisses()
	}
	return nil
}
