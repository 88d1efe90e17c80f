package cluster

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"

	"deltasync/internal/spread"
	"deltasync/sync"
)

// failure is all that Temporal is told of an error, whose text may show a row.
type failure struct {
	Kind kind
	// Worker is the one whose log has the rest.
	Worker string
}

type kind string

const (
	unknownJob  kind = "unknown job"
	mistake     kind = "mistake"
	locked      kind = "locked"
	reported    kind = "reported"
	interrupted kind = "interrupted"
	fault       kind = "fault"
	timedOut    kind = "silent"
)

func kindOf(err error) kind {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, spread.ErrReported):
		return reported
	case errors.As(err, new(*sync.JobError)):
		return mistake
	case errors.Is(err, sync.ErrLocked):
		return locked
	case errors.Is(err, context.Canceled):
		return interrupted
	}
	return fault
}

func (f failure) Error() string {
	switch f.Kind {
	case unknownJob:
		return fmt.Sprintf("worker %s does not have this job; give every worker on the queue the same job file", f.Worker)
	case mistake:
		return fmt.Sprintf("the job of worker %s has a mistake, or is not the run's; see its log, and restart it with the same job file", f.Worker)
	case locked:
		return sync.ErrLocked.Error()
	case timedOut:
		return "one worker after another fell silent on the same work; see their logs"
	}
	return fmt.Sprintf("worker %s failed; see its log", f.Worker)
}

// Is gives a lost lock its exit code.
func (f failure) Is(target error) bool { return f.Kind == locked && target == sync.ErrLocked }

// forHistory lets Temporal hand the work on, if another worker may do better.
func (f failure) forHistory() error {
	return temporal.NewApplicationErrorWithOptions(f.Error(), string(f.Kind), temporal.ApplicationErrorOptions{
		NonRetryable: f.Kind != fault && f.Kind != interrupted, Details: []any{f},
	})
}

// failureOf undoes forHistory.
func failureOf(err error) (f failure) {
	if cause, ok := errors.AsType[*temporal.ApplicationError](err); !ok || temporal.IsTimeoutError(err) || cause.Details(&f) != nil {
		return failure{Kind: timedOut}
	}
	return f
}
