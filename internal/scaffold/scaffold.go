// Package scaffold drafts a job file from live tables. It only reads them.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/resolve"
	"deltasync/sync"
)

// Request names the two databases, and the source's tables to take: all, if none.
type Request struct {
	From, To string
	Tables   []string
}

// Result is a job file, and what its user should know before running it.
type Result struct {
	JobFile string   `json:"job_file"`
	Notes   []string `json:"notes,omitempty"`
}

// Draft writes the job file. A mistake in the request is a connector.Invalid error.
func Draft(ctx context.Context, request Request) (Result, error) {
	from, err := connect(ctx, request.From, false)
	if err != nil {
		return Result{}, fmt.Errorf("--from: %w", err)
	}
	defer func() { _ = from.Close() }()
	to, err := connect(ctx, request.To, true)
	if err != nil {
		return Result{}, fmt.Errorf("--to: %w", err)
	}
	defer func() { _ = to.Close() }()

	d := drafter{from: from, to: to, places: newPlaces(from, to)}
	if err := d.draftTables(ctx, request.Tables); err != nil {
		return Result{}, err
	}
	if err := d.order(ctx); err != nil {
		return Result{}, err
	}
	if err := d.check(ctx); err != nil {
		return Result{}, err
	}
	return d.result(), nil
}

// side is one of the two databases.
type side struct {
	connector.Catalog
	url string
	// tables are its users' tables, by name.
	tables []tableName
}

func connect(ctx context.Context, url string, mayBeMissing bool) (*side, error) {
	db, err := open.Database(ctx, url, connector.Options{Application: "deltasync/init", Workers: 1, Create: mayBeMissing})
	if err != nil {
		return nil, err
	}
	catalog, ok := db.(connector.Catalog)
	if !ok {
		return nil, errors.Join(invalid("%s cannot list its tables; write the job file by hand", db.Address()), db.Close())
	}
	names, err := catalog.Tables(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listing the tables: %w", err), db.Close())
	}
	slices.Sort(names)
	s := &side{Catalog: catalog, url: url}
	for _, name := range names {
		if t := s.split(name); !t.holdsState() {
			s.tables = append(s.tables, t)
		}
	}
	return s, nil
}

func invalid(format string, args ...any) error {
	return &connector.Error{Class: connector.Invalid, Err: fmt.Errorf(format, args...)}
}

type drafter struct {
	from, to *side
	places   *places
	jobs     []*job
	// leftOut says which tables have no job, and why.
	leftOut []string
}

func (d *drafter) draftTables(ctx context.Context, named []string) error {
	if len(named) == 0 {
		return d.draftAll(ctx)
	}
	var mistakes []error
	for _, name := range named {
		err := d.draft(ctx, name)
		if err != nil && connector.ClassOf(err) != connector.Invalid {
			return err
		}
		mistakes = append(mistakes, err)
	}
	return errors.Join(mistakes...)
}

// draftAll goes on past a table that it cannot use, as one that the login may not read.
func (d *drafter) draftAll(ctx context.Context) error {
	var refused []error
	for _, t := range d.from.tables {
		if origin, ok := d.places.originOf(t); ok {
			d.leftOut = append(d.leftOut, fmt.Sprintf("%s has no job: it is taken as the history of %s", t, origin))
			continue
		}
		if err := d.draft(ctx, t.String()); err != nil {
			if ctx.Err() != nil || connector.ClassOf(err) == connector.Transient {
				return err
			}
			refused, d.leftOut = append(refused, err), append(d.leftOut, fmt.Sprintf("%s has no job: %v", t, err))
		}
	}
	switch {
	case len(d.jobs) > 0:
		return nil
	case len(refused) > 0:
		return errors.Join(refused...)
	}
	return invalid("--from: %s has no tables that this login can see; check the database's name, or name a view", d.from.Address())
}

func (d *drafter) draft(ctx context.Context, name string) error {
	source, err := d.from.Source(ctx, connector.From{Table: name})
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	from := d.from.split(source.Shape().Name)
	if from.holdsState() {
		return invalid("%s holds deltasync's own state; name the tables whose history you want", from)
	}
	if slices.ContainsFunc(d.jobs, func(j *job) bool { return j.Source.Table == from.String() }) {
		return nil
	}
	to, shape, err := d.places.destinationOf(ctx, from)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	j := &job{from: source.Shape(), to: shape, table: from.name, comments: map[spot][]string{}, Job: sync.Job{
		Name:        d.places.jobName(from),
		Source:      sync.Source{URL: d.from.url, Table: from.String()},
		Destination: sync.Destination{URL: d.to.url, Table: to.String(), Map: map[string]sync.Mapping{}},
	}}
	if j.exists() && fold(to.name) != fold(from.name) {
		j.comment(atTable, "Chosen by its name. Check that it is the history of %s.", from)
	}
	j.pair()
	if err := j.chooseCursor(ctx, source); err != nil {
		return fmt.Errorf("--from: %s: %w", from, err)
	}
	d.jobs = append(d.jobs, j)
	return nil
}

// check asks the engine about the jobs that seem ready, so that none is called
// ready that a run would refuse.
func (d *drafter) check(ctx context.Context) error {
	for _, j := range d.jobs {
		if j.unfinished {
			continue
		}
		err := resolve.Check(ctx, []sync.Job{j.Job}, nil, true)[0]
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if refusal, ok := errors.AsType[*sync.JobError](err); ok {
			for _, mistake := range refusal.Mistakes {
				j.todo(atJob, "%s", mistake)
			}
		} else if err != nil {
			j.todo(atJob, "%v", err)
		}
	}
	return nil
}
