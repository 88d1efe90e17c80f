// Package mapping decides what fills each column of a destination, and converts
// the source's rows accordingly.
package mapping

import (
	"context"
	"log/slog"

	"deltasync/internal/connector"
	"deltasync/internal/job"
)

// Input is a job and the catalogs of its two tables.
type Input struct {
	Settings                job.Job
	Source                  connector.Source
	Destination             connector.Destination
	SourceDB, DestinationDB connector.Database
	// Ranges says that the source has a chunk column.
	Ranges bool
	// ForScript says that a DBA will create what is missing.
	ForScript bool
	// Writes says that lookups may add inferred members, which they tell Log of.
	Writes bool
	Log    *slog.Logger
	// ReferenceMemory is the budget of all the lookups.
	ReferenceMemory int64
	// ConnectReference opens the database of a lookup.
	ConnectReference func(ctx context.Context, url string) (connector.Database, error)
}

func (in *Input) tableExists() bool { return len(in.Destination.Shape().Columns) > 0 }
