package board

import (
	"time"

	"deltasync/internal/report"
)

// View is the answer of /api/jobs. Its fields must keep working for good.
type View struct {
	Now   time.Time `json:"now"`
	Phase Phase     `json:"state"`
	Jobs  []JobView `json:"jobs"`
}

// Phase is where an instance is in its life.
type Phase string

// The phases. Stuck is Serving with a scheduler that has stopped making its rounds.
const (
	Starting Phase = "starting"
	Serving  Phase = "serving"
	Stuck    Phase = "stuck"
	Draining Phase = "draining"
)

// Activity is what this instance is doing with a job.
type Activity string

// The activities. A job is Waiting when it is due, and held up by a need, by its
// table or by max_parallel_jobs.
const (
	Connecting Activity = "connecting"
	Standby    Activity = "standby"
	Idle       Activity = "idle"
	Waiting    Activity = "waiting"
	Running    Activity = "running"
	Following  Activity = "following"
	Stopping   Activity = "stopping"
)

// JobView is one job.
type JobView struct {
	Name     string   `json:"job"`
	Activity Activity `json:"state"`
	Schedule string   `json:"schedule"`
	// WaitsFor names a need that holds the job up.
	WaitsFor     string            `json:"waits_for,omitempty"`
	NextRun      time.Time         `json:"next_run_at,omitzero"`
	Destinations []DestinationView `json:"destinations"`
}

// Health says whether a destination's history is current.
type Health string

// The kinds of health. Unknown lasts until the state tables have been read, and
// Unfilled until a run has finished.
const (
	Unknown  Health = "unknown"
	Unfilled Health = "unfilled"
	Current  Health = "current"
	Late     Health = "late"
	Failing  Health = "failing"
)

// DestinationView is one destination of a job.
type DestinationView struct {
	Table      string        `json:"destination"`
	Health     Health        `json:"state"`
	AsOf       time.Time     `json:"as_of,omitzero"`
	Lag        *float64      `json:"lag_seconds,omitempty"`
	Ranges     Ranges        `json:"ranges,omitzero"`
	Throughput Throughput    `json:"throughput,omitzero"`
	Stages     report.Stages `json:"stages,omitzero"`
	// Runs has the newest first.
	Runs      []Run `json:"runs"`
	LastError Fault `json:"last_error,omitzero"`
}

// Ranges are those of the latest pass that had any.
type Ranges struct {
	// Total is 0 while a source that is cut as it streams has no known end.
	Total int `json:"total"`
	Done  int `json:"done"`
	// Map has one mark for each range, or for each group of neighbours.
	Map string `json:"map"`
}

// Throughput counts rows in equal spans of time, the oldest first.
type Throughput struct {
	Until    time.Time `json:"until"`
	Step     float64   `json:"step_seconds"`
	KeysRead []int64   `json:"keys_read"`
	Inserted []int64   `json:"inserted"`
}

// Run is a run or a feed's turn. The state tables do not keep its Seconds.
type Run struct {
	ID       string    `json:"run_id,omitempty"`
	Status   string    `json:"status"`
	Pass     string    `json:"pass,omitempty"`
	EndedAt  time.Time `json:"ended_at,omitzero"`
	Seconds  *float64  `json:"seconds,omitempty"`
	Inserted int64     `json:"inserted"`
	Rejected int64     `json:"rejected"`
}

// Fault is an error, and when it last happened.
type Fault struct {
	At   time.Time `json:"at"`
	Text string    `json:"error"`
}
