package sync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/state"
)

// SetupSQL returns the statements that a DBA runs so that a job's login needs no
// right to create or alter tables: the schemas, table, columns and state tables
// that are missing or outdated, and the grants. A comment says what had to be left out.
func SetupSQL(ctx context.Context, job Job) ([]string, error) {
	s := newSession(job, nil)
	defer s.close()
	s.forScript = true
	if err := s.reachDestination(ctx); err != nil {
		return nil, s.named(err)
	}
	shape := s.destination.Shape()
	statements, grants := slices.Clone(shape.MakeSchemas), s.destination.Dialect().Grants(state.Tables)
	// State that this login may not read is there, and lacks only the grants.
	if format, err := s.store.StoredFormat(ctx); err == nil {
		statements = append(statements, s.store.Migration(format)...)
	}
	if missing := !s.tableExists(); missing || s.job.Destination.NewColumns == AddColumns || s.job.Mode == Versions {
		switch err := s.resolve(ctx, false); {
		case err == nil:
			statements = append(statements, slices.DeleteFunc(s.schemaChanges(), func(change string) bool { return slices.Contains(statements, change) })...)
		case errors.As(err, new(*JobError)) || ctx.Err() != nil:
			return nil, s.named(err)
		default:
			note := fmt.Sprintf("-- This does not create or alter %s; print it again once this is mended: %v", shape.Name, err)
			statements = append(statements, strings.Join(strings.Fields(note), " "))
			grants = slices.DeleteFunc(grants, func(grant string) bool { return missing && strings.Contains(grant, shape.Name+" ") })
		}
	}
	statements = append(statements, grants...)
	if escaper, ok := s.destination.Dialect().(connector.Escaper); ok {
		for i, statement := range statements {
			statements[i] = escaper.Printable(statement)
		}
	}
	return statements, nil
}

// withGrants adds to a denial the statements that give the login what it lacks.
func (s *session) withGrants(ctx context.Context, err error) error {
	if !errors.Is(err, connector.ErrDenied) || s.destination == nil {
		return err
	}
	cures, _ := s.destination.Denied(ctx, state.Tables) // the denial stands without them
	if s.pairs != nil && s.destination.Shape().Unalterable {
		cures = append(cures, s.schemaChanges()...)
	}
	if len(cures) == 0 {
		return err
	}
	return fmt.Errorf("%w; a DBA can run: %s", err, strings.Join(cures, "; "))
}
