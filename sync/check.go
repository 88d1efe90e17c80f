package sync

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"deltasync/internal/connector"
)

// Check resolves jobs that will run in this order, as Run does first, and writes
// nothing. It returns each job's error, where a *JobError lists its mistakes. Of
// a job that needs a table which an earlier one will create, only the settings
// are checked.
func Check(ctx context.Context, jobs []Job, options Options) []error {
	errs := make([]error, len(jobs))
	var coming []comingTable
	for i, job := range jobs {
		s := newSession(job, options.Logger)
		s.job.rejectsRows = true
		err := s.resolve(ctx, !options.Restart)
		if errors.As(err, new(*JobError)) && s.awaits(ctx, coming) {
			var m mistakes
			s.job.checkPlaces(&m)
			s.job.checkSettings(&m)
			err = m.err(s.job.Name)
		}
		if s.destination != nil && !s.tableExists() {
			coming = append(coming, comingTable{s.destinationDB.Address(), s.destination.Shape().Name})
		}
		errs[i] = s.named(err)
		s.close()
	}
	return errs
}

// comingTable is a missing table that a job will create.
type comingTable struct{ address, name string }

const namePart = `(?:"(?:[^"]|"")+"|\[[^\]]+\]|` + "`[^`]+`" + `|[\pL\d_$#]+)`

var dottedName = regexp.MustCompile(namePart + `(?:\.` + namePart + `)*`)

// awaits reports whether the job reads, looks up in or fills one of the coming tables.
func (s *session) awaits(ctx context.Context, coming []comingTable) bool {
	from, to := s.job.Source, s.job.Destination
	named := func(name string, sql ...string) []string {
		return append(dottedName.FindAllString(strings.Join(sql, "\n"), -1), name)
	}
	read := named(from.Table, slices.AppendSeq([]string{from.Query, from.Where, to.When}, maps.Values(to.expressions()))...)
	return slices.ContainsFunc(coming, func(t comingTable) bool {
		for _, l := range to.lookups() {
			if s.leadsTo(ctx, cmp.Or(l.URL, to.URL), named(l.Table, l.Query, l.Where), t) {
				return true
			}
		}
		return s.leadsTo(ctx, from.URL, read, t) || !to.Create && s.leadsTo(ctx, to.URL, []string{to.Table}, t)
	})
}

// leadsTo asks the database at url whether one of names is the coming table.
func (s *session) leadsTo(ctx context.Context, url string, names []string, t comingTable) bool {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !mentions(name, t.name) })
	if len(names) == 0 {
		return false
	}
	// The database may be a file that is yet to be made.
	db, err := s.connect(ctx, url, true)
	if err != nil {
		return false
	}
	defer func() { _ = db.Close() }()
	return db.Address() == t.address && slices.ContainsFunc(names, func(name string) bool {
		found, err := db.Destination(ctx, connector.Into{Table: name})
		return err == nil && len(found.Shape().Columns) == 0 && strings.EqualFold(found.Shape().Name, t.name)
	})
}
