package job

import "time"

// Changes narrows a run to the rows that changed. Set Cursor or Feed. With
// neither, every run is a sweep.
type Changes struct {
	// Cursor is an identity, timestamp or rowversion column of the source.
	Cursor string
	// Overlap is how late a row may commit and still be seen by the cursor; nil
	// is five minutes.
	Overlap *time.Duration
	Feed    Feed
}

// Feed is a source's own record of its changes.
type Feed string

// The feeds.
const (
	// LogicalFeed is PostgreSQL's logical decoding.
	LogicalFeed Feed = "logical"
	// CDCFeed is SQL Server's change data capture.
	CDCFeed Feed = "cdc"
	// ChangeTrackingFeed is SQL Server's Change Tracking.
	ChangeTrackingFeed Feed = "change_tracking"
)

// Sweep says when a job with Changes looks at every row again. Set one field at
// most; with none, it is every 24 hours.
type Sweep struct {
	Every time.Duration
	// Cron is a crontab line, which may start with CRON_TZ=.
	Cron  string
	Never bool
}
