package serve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/jobfile"
	"deltasync/sync"
)

const (
	standbyPause = time.Second
	keepPause    = 2 * time.Second
	// postPatience bounds one call, so that a dead link cannot hide a lost post.
	postPatience = 30 * time.Second
	// longestPostPause is short, since no job of the group starts without its post.
	longestPostPause = 15 * time.Second
)

// postID names a lock in a database. The instance that holds it runs a group of
// jobs, and the others stand by. It only keeps them from getting in each other's
// way: the table's lock and epoch are what keep rows from being doubled.
type postID struct{ url, name string }

type standing int

const (
	applying standing = iota
	holding
	standingBy
)

type post struct {
	standing standing
	resign   context.CancelFunc
}

// postOf covers the source, so that jobs which only share their name both run.
func postOf(leader sync.Job) postID {
	from := leader.Source
	// Instances of one job may use other logins and settings.
	if parsed, err := url.Parse(from.URL); err == nil {
		from.URL = parsed.Opaque + parsed.Host + parsed.Path + " " + parsed.Query().Get("database")
	} else {
		from.URL = ""
	}
	source := sha256.Sum256(fmt.Appendf(nil, "%q", []string{from.URL, from.Table, from.Query, from.File}))
	to := leader.Split()[0].Destination
	return postID{to.URL, fmt.Sprintf("serve %s %s %x", leader.Name, strings.Join(words(to.Table), "."), source[:8])}
}

// leaders gives each job the first by name of its group: the jobs that are joined
// by needs or by a table, and so must run in one instance.
func leaders(jobs []jobfile.Job) map[string]sync.Job {
	above, byName, writer := map[string]string{}, map[string]sync.Job{}, map[tableID]string{}
	top := func(name string) string {
		for above[name] != "" {
			name = above[name]
		}
		return name
	}
	join := func(a, b string) {
		if a, b = top(a), top(b); a != b {
			above[max(a, b)] = min(a, b)
		}
	}
	for _, job := range jobs {
		for _, need := range job.Needs {
			join(job.Name, need)
		}
		for _, part := range job.Split() {
			table := guess(part)
			if other, ok := writer[table]; ok {
				join(job.Name, other)
			}
			writer[table] = job.Name
		}
		byName[job.Name] = job.Job
	}
	all := map[string]sync.Job{}
	for name := range byName {
		all[name] = byName[top(name)]
	}
	return all
}

// applicant takes a post whenever it is free.
type applicant struct {
	databases databases
	leader    sync.Job
	office    office
	lock      connector.Lock
}

// serve tells of each change in its standing, and of each fault that keeps it from the
// post, until ctx ends.
func (a *applicant) serve(ctx context.Context, log *slog.Logger, tell func(standing), complain func(error)) {
	defer a.leave()
	pauses, was, failing := newBackoff(longestPostPause), applying, false
	for {
		now, pause := was, keepPause
		err := a.try(ctx)
		fault := err != nil && !errors.Is(err, connector.ErrLocked)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			now = holding
		case !fault:
			now, pause = standingBy, standbyPause
		case len(a.leader.Destinations) > 1:
			// Its other destinations must not wait for this one.
			now = holding
		case was != holding:
			// A holder carries on, and its jobs report the fault if they meet it.
			complain(err)
			if pause = pauses.NextBackOff(); !failing {
				log.Error("cannot reach the destination; trying until it answers", "job", a.leader.Name, "error", err)
			}
		}
		if failing = fault; !fault {
			pauses.Reset()
		}
		if now != was {
			was = now
			tell(now)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// try keeps the post, or asks for it.
func (a *applicant) try(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, postPatience)
	defer cancel()
	if a.lock != nil {
		return a.lock.Keep(ctx)
	}
	if a.office == nil {
		office, err := a.databases.office(ctx, a.leader.Split()[0])
		if err != nil {
			return err
		}
		a.office = office
	}
	lock, err := a.office.Post(ctx, postOf(a.leader).name)
	if err == nil {
		a.lock = lock
	}
	return err
}

func (a *applicant) leave() {
	if a.lock != nil {
		a.lock.Release()
	}
	if a.office != nil {
		_ = a.office.Close() // nothing was written
	}
}
