package resolve

import (
	"context"
	"strings"

	"deltasync/internal/job"
)

// CheckSettings returns the mistakes that need no database.
func (s *Session) CheckSettings() error {
	m, _ := s.checkSettings()
	return m.Err(s.Settings.Name)
}

// Execute runs one of the job's statements, once: only its author knows whether it
// can be repeated.
func (s *Session) Execute(ctx context.Context, statement job.Statement) error {
	if strings.TrimSpace(statement.Source) != "" {
		if err := s.connectSource(ctx); err != nil {
			return err
		}
		return s.sourceDB.Execute(ctx, statement.Source)
	}
	if err := s.connectDestination(ctx); err != nil {
		return err
	}
	return s.destinationDB.Execute(ctx, statement.Destination)
}
