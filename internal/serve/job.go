package serve

import (
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"deltasync/internal/jobfile"
	"deltasync/internal/schedule"
	"deltasync/internal/serve/board"
	"deltasync/sync"
)

const (
	// longestJobPause is the most that a failing job waits, give or take a fifth.
	longestJobPause = 5 * time.Minute
	// longestIdle is how near its next run must be for a job to stay connected.
	longestIdle = time.Minute
)

func newBackoff(longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: longest}
}

// job is what the server knows of one job.
type job struct {
	jobfile.Job
	needs, neededBy []*job
	post            *post
	// runner is nil until the first run, and while the job rests or another instance has it.
	runner runner
	turn   *turn
	// since is when the job got its schedule.
	since time.Time
	// surveyed says that tables and due are known.
	surveyed bool
	tables   []tableID
	// due is when the next turn is; zero while only a need can bring one about.
	due time.Time
	// called says that a need of a trailing job has succeeded since its last run began.
	called bool
	// succeeded says how the last turn ended.
	succeeded bool
	// sweepDue says that a followed job must be run first, and ranAt when it last was.
	sweepDue bool
	ranAt    time.Time
	// sweptAt is the as_of of the last finished sweep.
	sweptAt  time.Time
	failures int
	pauses   *backoff.ExponentialBackOff
	// heldUp says that the log has told of the need that it waits for.
	heldUp bool
	// retired says that the job ends with its turn.
	retired bool

	// records has one for each destination.
	records  []*board.Record
	schedule string
	paces    paces
	// glancing says that a standby is reading the job's state, and glanceDue when it next does.
	glancing  bool
	glanceDue time.Time
}

func scheduled(j jobfile.Job) bool { return j.Every > 0 || j.Cron != "" }

func (j *job) followed() bool { return !scheduled(j.Job) && j.Changes.Feed != "" }

// trailing says that the job runs whenever one of its needs has.
func (j *job) trailing() bool { return !scheduled(j.Job) && j.Changes.Feed == "" }

// resting says that the job has no use for its connections. A sweep reads the
// destination afresh, so only a job with changes has a cache to keep.
func (j *job) resting(now time.Time) bool {
	return j.Changes.Cursor == "" && j.Changes.Feed == "" && (j.due.IsZero() || j.due.Sub(now) > longestIdle)
}

// followFor ends a feed's turn in time for its next sweep.
func (j *job) followFor(now time.Time) time.Duration {
	due := now.Add(followLength)
	if line, err := schedule.Parse(j.Sweep.Cron); err == nil {
		due = earlier(due, line.Next(now))
	} else if next := j.sweptAt.Add(j.Sweep.Every); j.Sweep.Every > 0 && next.After(now) {
		due = earlier(due, next)
	}
	return due.Sub(now)
}

// Unscheduled returns an error for the jobs of a file that would never run.
func Unscheduled(path string, file jobfile.File) error {
	var mistakes []error
	for _, j := range file.Jobs {
		if !scheduled(j) && j.Changes.Feed == "" && len(j.Needs) == 0 {
			mistakes = append(mistakes, fmt.Errorf("%s:%d: job %s does not say when serve runs it; set every or cron", path, j.Line, j.Name))
		}
	}
	return errors.Join(mistakes...)
}

// next is the job's first time after now, if it has a schedule. All intervals
// count from origin, so that jobs with the same one fall due together.
func (j *job) next(origin, now time.Time) time.Time {
	if j.Every > 0 {
		return now.Add(j.Every - now.Sub(origin)%j.Every)
	}
	line, err := schedule.Parse(j.Cron)
	if err != nil {
		return time.Time{}
	}
	// With no monotonic reading, the time holds when the clock is set.
	return line.Next(now.Round(0))
}

// takeOn goes on from where the job's last run, in any process, left it.
func (j *job) takeOn(s survey, tables []tableID, now time.Time) {
	j.surveyed, j.tables, j.due, j.succeeded = true, tables, j.since, false
	j.sweptAt = s.sweptAt
	j.forgive()
	if j.Every > 0 || j.followed() {
		return
	}
	j.succeeded = s.last.Status == string(sync.OK)
	switch {
	case j.called:
	case j.StopAfter > 0:
		// Such a job has a window, which only its schedule knows.
		j.due = j.next(j.since, now)
	case j.succeeded || s.last.Status == "":
		// A time that came while this instance stood by is made up, unless the other ran it.
		if s.last.EndedAt.After(now) {
			s.last.EndedAt = now
		}
		j.due = j.next(j.since, later(j.since, s.last.EndedAt))
	}
}

func (j *job) forgive() {
	j.failures = 0
	j.pauses.Reset()
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earlier takes the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
