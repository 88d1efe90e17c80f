package serve

import (
	"context"
	"fmt"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/report"
	"deltasync/sync"
)

// databases is all that a server does outside itself, so that the tests of its
// timing can do without them.
type databases interface {
	runner(job sync.Job) runner
	survey(ctx context.Context, job sync.Job) (survey, error)
	history(ctx context.Context, job sync.Job) (sync.History, error)
	// office connects to the job's first destination.
	office(ctx context.Context, job sync.Job) (office, error)
}

// runner is a sync.Runner.
type runner interface {
	RunAll(ctx context.Context, options sync.Options) []sync.Result
	FollowAll(ctx context.Context, length time.Duration, options sync.Options) []sync.Result
	Close()
}

// survey is what an instance learns of a job and one destination when it takes it on.
type survey struct {
	table tableID
	// last is zero for a job that has never run.
	last    report.PastRun
	sweptAt time.Time
	history sync.History
}

// surveyAll goes by the destination that is furthest behind. One that cannot be
// reached does not keep the others from running.
func surveyAll(ctx context.Context, d databases, job sync.Job) (behind survey, tables []tableID, readings []reading, err error) {
	reached := false
	for i, part := range job.Split() {
		found, failure := d.survey(ctx, part)
		readings = append(readings, reading{found.history, failure})
		if failure != nil {
			found, err = survey{table: guess(part), last: report.PastRun{Status: string(sync.Failed)}}, failure
		}
		if i == 0 || found.last.Status != string(sync.OK) && behind.last.Status != string(sync.Failed) {
			behind.last = found.last
		}
		if i == 0 || found.sweptAt.Before(behind.sweptAt) {
			behind.sweptAt = found.sweptAt
		}
		tables, reached = append(tables, found.table), reached || failure == nil
	}
	if reached {
		err = nil
	}
	return behind, tables, readings, err
}

// office is a database that gives out posts.
type office interface {
	Post(ctx context.Context, name string) (connector.Lock, error)
	Close() error
}

type realDatabases struct{ offices }

func (*realDatabases) runner(job sync.Job) runner { return sync.NewRunner(job) }

func (*realDatabases) history(ctx context.Context, job sync.Job) (sync.History, error) {
	// With a logical feed, Status would also connect to the source.
	job.Changes.Feed = ""
	return sync.Status(ctx, job)
}

func (*realDatabases) survey(ctx context.Context, job sync.Job) (s survey, err error) {
	history, err := sync.Status(ctx, job)
	if err != nil {
		return s, err
	}
	if s.history, s.sweptAt = history, history.SweptAt; len(history.Runs) > 0 {
		s.last = history.Runs[0]
	}
	if s.table, err = identify(ctx, job); err != nil {
		return s, fmt.Errorf("job %s: destination: %w", job.Name, err)
	}
	return s, nil
}
