package sync

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"deltasync/internal/state"
	"deltasync/internal/telemetry/freshness"
)

type instruments struct {
	rows, lookups, retries, runs metric.Int64Counter
	cacheSize, ranges            metric.Int64Gauge
	stages                       metric.Float64Histogram
}

var meters = sync.OnceValue(func() (m instruments) {
	meter, help := otel.Meter(instrumentation), metric.WithDescription
	var errs [7]error
	m.rows, errs[0] = meter.Int64Counter("deltasync_rows", help("Source rows whose range has committed, by outcome."))
	m.lookups, errs[1] = meter.Int64Counter("deltasync_lookups", help("Keys that each layer of the lookup answered."))
	m.retries, errs[2] = meter.Int64Counter("deltasync_retries", help("Steps repeated after a transient fault."))
	m.runs, errs[3] = meter.Int64Counter("deltasync_runs", help("Runs that have ended, by status."))
	m.cacheSize, errs[4] = meter.Int64Gauge("deltasync_cache_size_bytes", metric.WithUnit("By"), help("Memory of the key cache and filter at the last commit."))
	m.ranges, errs[5] = meter.Int64Gauge("deltasync_ranges", help("Ranges of the latest plan, by state."))
	m.stages, errs[6] = meter.Float64Histogram("deltasync_stage_duration_seconds", metric.WithUnit("s"), help("How long each stage took."),
		metric.WithExplicitBucketBoundaries(0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}
	return m
})

// seriesOf names a job that has one destination in its metrics.
func seriesOf(job Job) freshness.Key {
	if len(job.siblings) == 0 {
		return freshness.Key{Job: job.Name, Destination: job.Destination.Table}
	}
	tables := make([]string, len(job.siblings))
	for i, sibling := range job.siblings {
		tables[i] = sibling.Table
	}
	return freshness.KeyOf(job.Name, tables, job.position)
}

func (s *session) labels(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(s.series.Labels(more...))
}

// measureStart makes the counters exist, since Prometheus sees no increase in a
// series's first sample.
func (r *run) measureStart(ctx context.Context) {
	if r.options.DryRun {
		return
	}
	r.measureRows(ctx, counts{})
	meters().retries.Add(ctx, 0, r.labels())
	for _, status := range []Outcome{OK, Paused, Interrupted, Failed} {
		meters().runs.Add(ctx, 0, r.labels(attribute.String("status", string(status))))
	}
}

func (r *run) measureEnd(ctx context.Context, s *Summary, err error) {
	if s.DryRun || errors.Is(err, ErrSweepDue) {
		return
	}
	meters().runs.Add(ctx, 1, r.labels(attribute.String("status", string(s.Status))))
	switch s.Status {
	case Failed:
		r.series.Failed()
	case Paused:
		r.series.Recovered()
	case OK:
		r.series.Recovered()
		r.series.Succeeded(time.Now())
		// A turn at a feed ends on time, however far behind it is. A run that finds no file has no as_of.
		if r.follow == 0 {
			r.series.Reached(cmp.Or(s.AsOf, r.started))
		}
	}
}

// measurePast takes in stored runs, the newest first, so that a new process knows
// how current the destination is.
func (s *session) measurePast(runs []state.Run) {
	for _, run := range runs {
		if state.Ahead(run.AsOf, time.Now()) {
			continue
		}
		if run.Outcome != state.Finished {
			s.series.Owes(run.AsOf)
			continue
		}
		s.series.Succeeded(run.EndedAt)
		// It is not stored whether a turn at a feed had caught up.
		if run.Pass != state.Feed {
			s.series.Reached(run.AsOf)
		}
		return
	}
}

func (r *run) measureStage(ctx context.Context, name string, took time.Duration) {
	if !r.options.DryRun {
		meters().stages.Record(ctx, took.Seconds(), r.labels(attribute.String("stage", name)))
	}
}

func (s *session) measureRetry(ctx context.Context) { meters().retries.Add(ctx, 1, s.labels()) }

func (p *pass) measureCommit(ctx context.Context, c counts) {
	p.measureRows(ctx, c)
	size := p.lookup.Size()
	if p.latest != nil {
		size = p.latest.Size()
	}
	meters().cacheSize.Record(ctx, size, p.labels())
}

func (s *session) measureRows(ctx context.Context, c counts) {
	for outcome, n := range map[string]int64{"inserted": c.inserted, "skipped": c.skipped, "duplicate": c.duplicates, "rejected": c.rejected} {
		meters().rows.Add(ctx, n, s.labels(attribute.String("outcome", outcome)))
	}
	l := c.lookup
	for layer, n := range map[string]int64{"cache": l.CacheHits, "bloom": l.BloomNew, "recent": l.RecentHits, "probe": l.Probed} {
		meters().lookups.Add(ctx, n, s.labels(attribute.String("layer", layer)))
	}
}

// measureProgress returns next, which may be nil, with the gauge of ranges before it.
func (s *session) measureProgress(next func(Progress)) func(Progress) {
	return func(p Progress) {
		for state, n := range map[string]int{"done": p.RangesDone, "pending": max(p.Ranges-p.RangesDone, 0)} {
			meters().ranges.Record(context.Background(), int64(n), s.labels(attribute.String("state", state)))
		}
		if next != nil {
			next(p)
		}
	}
}
