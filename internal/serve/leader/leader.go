// Package leader decides which instance of serve runs a group of jobs: the one that
// holds the group's lock in the destination. That only keeps instances out of each
// other's way. The table's lock and epoch are what keep rows from being doubled.
package leader

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"deltasync/internal/connector"
	"deltasync/internal/jobfile"
	"deltasync/internal/serve/tables"
	"deltasync/sync"
)

const (
	standbyPause = time.Second
	keepPause    = 2 * time.Second
	// callTimeout keeps a dead link from hiding a lost lock.
	callTimeout = 30 * time.Second
	// longestPause is short, since no job of the group starts without its lock.
	longestPause = 15 * time.Second
)

// Role is this instance's in one group. It is Unknown until the destination answers.
type Role int

// The roles.
const (
	Unknown Role = iota
	Leader
	Standby
)

// LockID names a group's lock in a database.
type LockID struct{ URL, Name string }

// LockOf covers the source, so that jobs which only share their name both run.
func LockOf(first sync.Job) LockID {
	from, address := first.Source, ""
	// Instances of one job may use other logins and settings.
	if parsed, err := url.Parse(from.URL); err == nil {
		address = parsed.Opaque + parsed.Host + parsed.Path + " " + parsed.Query().Get("database")
	}
	source := sha256.Sum256(fmt.Appendf(nil, "%q", []string{address, from.Table, from.Query, from.File}))
	to := first.Split()[0].Destination
	return LockID{to.URL, fmt.Sprintf("serve %s %s %x", first.Name, strings.Join(tables.Words(to.Table), "."), source[:8])}
}

// Groups gives each job the first by name of its group: the jobs that are joined
// by needs or by a table, and so must run in one instance.
func Groups(jobs []jobfile.Job) map[string]sync.Job {
	above, byName, writer := map[string]string{}, map[string]sync.Job{}, map[tables.ID]string{}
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
			table := tables.Guess(part)
			if other, ok := writer[table]; ok {
				join(job.Name, other)
			}
			writer[table] = job.Name
		}
		byName[job.Name] = job.Job
	}
	// The first of a group maps to itself, so it is never overwritten by another.
	for name := range byName {
		byName[name] = byName[top(name)]
	}
	return byName
}

// Campaign takes the lock of first's group whenever it is free, until ctx ends. It
// tells of each change of role, and of each fault that keeps it from the lock.
func Campaign(ctx context.Context, first sync.Job, lock connector.Lock, log *slog.Logger, changed func(Role), failed func(error)) {
	defer lock.Release()
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: longestPause}
	for was, failing := Unknown, false; ; {
		now, pause := was, keepPause
		call, cancel := context.WithTimeout(ctx, callTimeout)
		err := lock.Keep(call)
		cancel()
		fault := err != nil && !errors.Is(err, connector.ErrLocked)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			now = Leader
		case !fault:
			now, pause = Standby, standbyPause
		case len(first.Destinations) > 1:
			// Its other destinations must not wait for this one.
			now = Leader
		case was != Leader:
			// A leader carries on, and its jobs report the fault if they meet it.
			failed(err)
			if pause = pauses.NextBackOff(); !failing {
				log.Error("cannot reach the destination; trying until it answers", "job", first.Name, "error", err)
			}
		}
		if failing = fault; !fault {
			pauses.Reset()
		}
		if now != was {
			was = now
			changed(now)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
