package sync

import (
	"cmp"
	"context"
	"regexp"

	"deltasync/internal/connector"
	"deltasync/internal/state"
)

// from is what to read for a destination with this when.
func (s Source) from(when string) connector.From {
	from := connector.From{Table: s.Table, Query: s.Query, Where: cmp.Or(s.Where, when), AcceptRowSecurity: s.RowSecurity == AcceptRowSecurity}
	if s.Where != "" && when != "" {
		from.Where = enclose(s.Where) + " AND " + enclose(when)
	}
	return from
}

// enclose allows for SQL that ends in a comment.
func enclose(sql string) string { return "(" + sql + "\n)" }

// describeSource also returns the setting that is to blame for a mistake.
func (s *session) describeSource(ctx context.Context) (source connector.Source, setting string, err error) {
	settings := s.job.Source
	from, bare := settings.from(s.job.Destination.When), settings.from("")
	bare.Where = ""
	source, err = s.sourceDB.Source(ctx, from)
	for _, without := range []struct {
		setting string
		from    connector.From
	}{{"destination.when", settings.from("")}, {"source.where", bare}} {
		if connector.ClassOf(err) != connector.Invalid || without.from == from {
			continue
		}
		_, rest := s.sourceDB.Source(ctx, without.from)
		if rest == nil {
			return nil, without.setting, err
		}
		from, err = without.from, rest
	}
	switch {
	case settings.File != "":
		return source, "source.file", err
	case settings.Query != "":
		return source, "source.query", err
	}
	return source, "source.table", err
}

func (s *session) describeDestination(ctx context.Context) (connector.Destination, error) {
	return s.destinationDB.Destination(ctx, connector.Into{Table: s.job.Destination.Table, StateSchema: s.job.Destination.StateSchema, ForScript: s.forScript})
}

// reachDestination is resolve for the commands that need no source.
func (s *session) reachDestination(ctx context.Context) error {
	var m mistakes
	if s.job.checkNames(&m); len(m) > 0 {
		return m.err(s.job.Name)
	}
	err := s.connectDestination(ctx)
	if err == nil {
		s.destination, err = s.describeDestination(ctx)
	}
	if err != nil {
		err = m.note("destination", err)
		return cmp.Or(err, m.err(s.job.Name))
	}
	s.store = s.newStore()
	return nil
}

func (s *session) describe(ctx context.Context, checkDrift bool, m *mistakes) error {
	var source connector.Source
	var setting string
	var destination connector.Destination
	sourceErr, destinationErr := together(func() (err error) {
		if s.sourceDB != nil {
			source, setting, err = s.describeSource(ctx)
		}
		return err
	}, func() (err error) {
		if s.destinationDB != nil {
			destination, err = s.describeDestination(ctx)
		}
		return err
	})
	if err := cmp.Or(m.note(setting, sourceErr), m.note("destination", destinationErr)); err != nil {
		return err
	}
	s.source, s.destination = nil, nil
	if destination != nil && destinationErr == nil {
		s.adopt(destination, m)
	}
	if source != nil && sourceErr == nil {
		if found, err := s.checkFiles(source, m); !found {
			return err
		}
		s.source, s.chunk = source, chooseChunk(source.Shape(), s.job.Chunk.Column, s.sourceDB.Unquote, m)
	}
	if s.source == nil || s.destination == nil {
		return nil
	}
	from, to := s.source.Shape(), s.destination.Shape()
	if from.Name == to.Name && from.ID == to.ID && s.sourceDB.Address() == s.destinationDB.Address() {
		m.add("destination.table: %s is the source itself; name the table that keeps its history", to.Name)
	}
	var err error
	if s.pairs, err = s.pairSurveyed(ctx, m); err != nil {
		return err
	}
	// By now the shape also covers the tables that the map's SQL reads.
	s.job.Source.RowSecurity.check("source", s.source.Shape(), m)
	if masking, ok := s.source.(connector.Masking); ok && s.pairs != nil {
		if err := m.note(setting, masking.CheckUnmasked(s.pairs.from)); err != nil {
			return err
		}
	}
	if err := s.resolveChanges(ctx, m); err != nil || !checkDrift {
		return err
	}
	return s.checkDrift(ctx, m)
}

// stateName matches the quoted name of a table that could be taken for state.
var stateName = regexp.MustCompile(`(?i)(^|\.)["\[]deltasync_[^.]*$`)

func (s *session) adopt(destination connector.Destination, m *mistakes) {
	if stateName.MatchString(destination.Shape().Name) {
		m.add("destination.table: names that start with deltasync_ are kept for the state tables; choose another")
		return
	}
	if s.job.Destination.SkipTriggers && !destination.Dialect().CanSkipTriggers() {
		m.add("destination.fire_triggers: only SQL Server can turn triggers off; remove the setting")
	}
	if shape := destination.Shape(); len(shape.Columns) == 0 && !s.job.Destination.Create {
		remedy := "correct the name, or set"
		if shape.Similar != "" {
			remedy = "did you mean " + shape.Similar + "? If not, set"
		}
		m.add("destination.table: there is no table %s; %s destination.create (--create)", shape.Name, remedy)
		return
	}
	s.destination = destination
	if s.store == nil {
		s.store = s.newStore()
	}
}

// newStore gives an unnamed job the same state for every spelling of its table.
func (s *session) newStore() *state.Store {
	name := s.job.Name
	if s.unnamed {
		if name = s.destination.Shape().Name; len(name) > state.LongestJobName {
			name = digest(name)
		}
	}
	return state.New(s.destination, name)
}
