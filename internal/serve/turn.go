package serve

import (
	"context"
	"errors"
	"slices"
	gosync "sync"
	"time"

	"deltasync/internal/telemetry"
	"deltasync/sync"
)

// turnKind also orders the turns that fall due together.
type turnKind int

const (
	surveying turnKind = iota
	running
	following
)

// turn is a job at work.
type turn struct {
	kind         turnKind
	due, started time.Time
	// stop lets the open ranges commit, and cancel rolls them back.
	stop   func()
	cancel context.CancelFunc
	limit  *time.Timer
}

func (t *turn) stopWithin(limit time.Duration) {
	if t.kind == surveying {
		limit = 0
	}
	if t.stop(); t.limit == nil {
		t.limit = time.AfterFunc(limit, t.cancel)
	}
}

// start gives the job a turn, whose end is an event.
func (s *server) start(ctx context.Context, j *job, kind turnKind, now time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	stop := make(chan struct{})
	t := &turn{kind: kind, due: j.due, started: now, stop: gosync.OnceFunc(func() { close(stop) }), cancel: cancel}
	j.turn, j.heldUp = t, false
	end := func(settle func()) {
		s.events <- func() {
			if cancel(); t.limit != nil {
				t.limit.Stop()
			}
			j.turn = nil
			settle()
		}
	}
	if kind == surveying {
		settings := j.Job.Job
		go func() {
			found, tables, readings, err := surveyAll(ctx, s.databases, settings)
			end(func() { s.surveyed(j, t, found, tables, readings, err) })
		}()
		return
	}

	if j.runner == nil {
		j.runner = s.databases.runner(j.Job.Job)
	}
	j.due, j.called = j.next(s.origin, now), false
	runner, length, options := j.runner, j.followFor(now), sync.Options{CatchUp: len(j.neededBy) > 0, Stop: stop, Logger: s.Logger}
	watched := j.watched(ctx)
	work := func() []sync.Result { return runner.FollowAll(watched, length, options) }
	if kind == running {
		options.Progress = s.Progress(j.Job.Job)
		work = func() []sync.Result { return runner.RunAll(watched, options) }
	}
	go func() {
		results := work()
		end(func() { s.ended(j, t, results) })
	}()
}

func (s *server) surveyed(j *job, t *turn, found survey, tables []tableID, readings []reading, err error) {
	if t.limit != nil {
		return
	}
	if j.recall(readings); err != nil {
		s.backOff(j, time.Time{}, err, "")
	} else {
		j.takeOn(found, tables, time.Now())
	}
}

// gravity ranks how a turn ended for one destination. The gravest speaks for the job.
func gravity(r sync.Result) int {
	if errors.Is(r.Err, sync.ErrSweepDue) {
		return 3
	}
	return map[sync.Outcome]int{sync.Paused: 1, sync.Failed: 2, sync.Interrupted: 4}[r.Status]
}

func (s *server) ended(j *job, t *turn, results []sync.Result) {
	now := time.Now()
	var failures []error
	for i, result := range results {
		if !errors.Is(result.Err, sync.ErrSweepDue) {
			j.records[i].End(result.Summary)
			s.Report(result.Summary)
			failures = append(failures, result.Err)
		}
	}
	gravest := slices.MaxFunc(results, func(a, b sync.Result) int { return gravity(a) - gravity(b) })
	summary, err := gravest.Summary, gravest.Err
	switch {
	case t.limit != nil || !j.surveyed:
		// The job has changed hands or schedules, so a survey says what comes next.
		j.due = j.since
		if summary.Status == sync.Interrupted {
			s.cutShort = true
			s.Logger.Warn("cancelled, because it did not stop in time; the next run resumes", "job", j.Name, "limit", s.Drain)
		} else if summary.Status == sync.Failed && !errors.Is(err, sync.ErrSweepDue) {
			s.Logger.Error("failed", "job", j.Name, "error", err, telemetry.TraceID(summary.TraceID))
		}
	case errors.Is(err, sync.ErrSweepDue):
		// The pause keeps a sweep that is always due from spinning.
		j.sweepDue, j.due = true, later(now, j.ranAt.Add(time.Second))
	case err != nil:
		// The destinations that are well keep to their times.
		var latest time.Time
		if slices.Contains(failures, nil) {
			if latest = j.due; j.followed() {
				latest = now
			}
		}
		s.backOff(j, latest, errors.Join(failures...), summary.TraceID)
	default:
		if j.failures > 0 {
			s.Logger.Info("working again", "job", j.Name, "failures", j.failures)
		}
		if summary.Status == sync.OK && summary.Pass == "sweep" {
			j.sweptAt = summary.AsOf
		}
		j.forgive()
		j.succeed(t, summary.Status == sync.OK || t.kind == following, now)
	}
}

// succeed ends a turn that had no fault, though it may have paused.
func (j *job) succeed(t *turn, complete bool, now time.Time) {
	j.succeeded, j.sweepDue = complete, false
	if t.kind == running {
		j.ranAt = now
	}
	cause := t.due
	if j.followed() {
		j.due, cause = now, now
	}
	for _, other := range j.neededBy {
		if !complete || !other.trailing() {
			continue
		}
		// With its need's time, it still goes before the jobs that fell due then.
		if other.called = true; other.due.IsZero() {
			other.due = cause
		}
	}
}

// backOff puts the next turn off, but not beyond latest if that is set.
func (s *server) backOff(j *job, latest time.Time, err error, traceID string) {
	now := time.Now()
	j.succeeded, j.failures, j.due = false, j.failures+1, earlier(now.Add(j.pauses.NextBackOff()), latest)
	pause := max(j.due.Sub(now), 0)
	s.Logger.Error("failed", "job", j.Name, "retry_in", pause.Round(100*time.Millisecond), "error", err, telemetry.TraceID(traceID))
}
