package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"deltasync/internal/connector"
	"deltasync/internal/connector/flatfile"
	"deltasync/internal/connector/open"
	"deltasync/internal/state"
	"deltasync/internal/table"
	"deltasync/internal/telemetry/freshness"
)

// session is a job with its databases open and, once resolved, its columns paired.
type session struct {
	job Job
	// unnamed says that the job has only its table's name, as the user spelt it.
	unnamed bool
	// forScript says that a DBA will create what is missing.
	forScript bool
	log       *slog.Logger
	open      func(context.Context, string, connector.Options) (connector.Database, error)

	sourceDB, destinationDB connector.Database
	source                  connector.Source
	destination             connector.Destination
	store                   *state.Store

	pairs      *pairing
	references references
	// chunk is the column that ranges are cut on, or nil.
	chunk *table.Column
	// cursor or feed is set for a job with Changes.
	cursor   *table.Column
	feed     connector.Feed
	feedName string
	// feedWaiting is set by a run that will follow the feed.
	feedWaiting func(holder string) error
	// keyMark is what the last look at a source that numbers its keys showed.
	keyMark *keyMark

	limiter *rate.Limiter
	retries atomic.Int64
	// series names the job in its metrics.
	series freshness.Key
	// stop ends the wait for a fault to pass, and lastLine is hung up during it.
	stop     <-chan struct{}
	lastLine atomic.Pointer[line]
}

func newSession(job Job, log *slog.Logger) *session {
	unnamed := job.Name == ""
	job = job.withDefaults()
	s := &session{job: job, unnamed: unnamed, log: cmp.Or(log, slog.New(slog.DiscardHandler)).With("job", job.Name), open: open.Database}
	s.series = seriesOf(job)
	if perSecond := job.Source.MaxRowsPerSecond; perSecond > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(perSecond), int(min(max(perSecond/20, 1), 1000)))
	}
	return s
}

func (s *session) close() {
	s.references.close()
	for _, db := range slices.Compact([]connector.Database{s.sourceDB, s.destinationDB}) {
		if db != nil {
			_ = db.Close() // all that matters has been committed
		}
	}
}

// named puts the job's name before err, and its table if it has several.
func (s *session) named(err error) error {
	err = s.job.withVariablesNamed(err)
	place := ""
	if len(s.job.siblings) > 1 {
		place = fmt.Sprintf("destination %d (%s): ", s.job.position+1, s.job.Destination.Table)
	}
	listed, ok := errors.AsType[*JobError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("job %s: %s%w", s.job.Name, place, err)
	}
	var m mistakes
	for _, mistake := range listed.Mistakes {
		m.add("%s%s", place, mistake)
	}
	return m.err(listed.Job)
}

// resolve describes both tables, pairs their columns and checks the types. It
// reports all mistakes at once. It may be called again after a schema change.
func (s *session) resolve(ctx context.Context, checkDrift bool) error {
	var m mistakes
	s.job.checkPlaces(&m)
	placed := len(m) == 0
	s.job.checkSettings(&m)
	if !placed {
		return m.err(s.job.Name)
	}
	sourceErr, destinationErr := s.connectBoth(ctx)
	if err := cmp.Or(m.note("source.url", sourceErr), m.note("destination.url", destinationErr)); err != nil {
		return cmp.Or(m.err(s.job.Name), err)
	}
	settled := len(m)
	err := s.retry(ctx, func() error {
		m = m[:settled]
		return s.describe(ctx, checkDrift, &m)
	})
	return cmp.Or(err, m.err(s.job.Name))
}

// together waits for two databases at once.
func together(first, second func() error) (firstErr, secondErr error) {
	var both sync.WaitGroup
	both.Go(func() { firstErr = first() })
	secondErr = second()
	both.Wait()
	return firstErr, secondErr
}

func (s *session) connect(ctx context.Context, url string, create bool) (connector.Database, error) {
	// A streamed source is read beside the workers, and state is kept beside them.
	const spare = 2
	return s.open(ctx, url, connector.Options{
		Application: "deltasync/" + s.job.Name, Workers: min(max(s.job.Workers, 1), mostWorkers) + spare, Create: create,
	})
}

// connectBoth opens one database for two equal URLs. A worker reads or writes,
// never both at once, so that halves the connections.
func (s *session) connectBoth(ctx context.Context) (sourceErr, destinationErr error) {
	if s.job.Source.URL != s.job.Destination.URL || s.destinationDB != nil {
		return together(func() error { return s.connectSource(ctx) }, func() error { return s.connectDestination(ctx) })
	}
	sourceErr = s.connectSource(ctx)
	s.destinationDB = s.sourceDB
	return sourceErr, nil
}

func (s *session) connectSource(ctx context.Context) (err error) {
	switch {
	case s.sourceDB != nil:
	case s.job.Source.File != "":
		s.sourceDB = flatfile.Open(s.job.Source.fileSettings())
	default:
		s.sourceDB, err = s.connect(ctx, s.job.Source.URL, false)
	}
	return err
}

func (s *session) connectDestination(ctx context.Context) (err error) {
	if s.destinationDB == nil {
		s.destinationDB, err = s.connect(ctx, s.job.Destination.URL, s.job.Destination.Create)
	}
	if connector.ClassOf(err) == connector.Invalid && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w, or set destination.create (--create)", err)
	}
	return err
}

func (s *session) tableExists() bool { return len(s.destination.Shape().Columns) > 0 }

// blame says which side a database's error came from.
func blame(side string, err error) error {
	if _, ok := errors.AsType[*connector.Error](err); ok {
		return fmt.Errorf("%s: %w", side, err)
	}
	return err
}
