package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// entry is a method on a workload, and its runs so far.
type entry struct {
	method
	load *workload
	// reach is how many times faster than this baseline deltasync aims to be.
	reach float64
	// mostMiB is the peak that deltasync aims to stay within, 0 for none.
	mostMiB float64
	skipped string
	runs    []usage
}

// race has the entries do the same work on their workloads.
func (b *bench) race(ctx context.Context, entries ...*entry) error {
	entries = b.starters(entries)
	var loads []*workload
	for _, e := range entries {
		if !slices.Contains(loads, e.load) {
			loads = append(loads, e.load)
			if err := b.prepare(ctx, e.load); err != nil {
				return err
			}
		}
	}
	// Whoever came first would pay for the server's new log files and memory.
	for _, w := range loads {
		first := slices.IndexFunc(entries, func(e *entry) bool { return e.load == w })
		if _, err := b.runOnce(ctx, entries[first]); err != nil {
			return err
		}
	}
	if err := b.rounds(entries, nil, func(e *entry) (usage, error) { return b.runOnce(ctx, e) }); err != nil {
		return err
	}
	for _, w := range loads {
		if err := w.checkOldRows(ctx); err != nil {
			return err
		}
		if err := b.leave(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// rounds runs the entries in turn, round after round, each after an optional
// setUp. Each round starts one entry later, so that none always follows the same one.
func (b *bench) rounds(entries []*entry, setUp func() error, run func(*entry) (usage, error)) error {
	for round := range b.repeats {
		if setUp != nil {
			if err := setUp(); err != nil {
				return err
			}
		}
		for i := range entries {
			e := entries[(round+i)%len(entries)]
			u, err := run(e)
			if err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
			e.runs = append(e.runs, u)
			b.note("%s, round %d: %s: %.2f s, CPU %.2f s, %.0f MiB", e.load.destination(), round+1, e.name, u.seconds, u.cpuSeconds, u.peakMiB)
		}
	}
	return nil
}

// starters returns the entries that can run, and gives the others a reason.
func (b *bench) starters(entries []*entry) (starters []*entry) {
	for _, e := range entries {
		_, missing := exec.LookPath(e.needs)
		switch {
		case e.baseline && b.onlyDeltasync && e.name != otherBuildName:
			e.skipped = "-only-deltasync"
		case e.name == otherBuildName && b.otherBuild == "":
			e.skipped = "-against is not given"
		case e.load.tds && os.Getenv(sqlServerVariable) == "":
			e.skipped = sqlServerVariable + " is not set"
		case e.needs != "" && missing != nil:
			e.skipped = e.needs + " is not installed"
		default:
			starters = append(starters, e)
		}
	}
	return starters
}

func (b *bench) runOnce(ctx context.Context, e *entry) (u usage, err error) {
	if err := e.load.reset(ctx); err != nil {
		return u, err
	}
	if e.load.work == lastNew && e.keepsState {
		if err := b.runBeforeLastRows(ctx, e); err != nil {
			return u, err
		}
	}
	return b.runChecked(ctx, e)
}

// thirdRun ends the description of work that follows runBefore.
const thirdRun = ", after 2 earlier runs"

// runBefore makes the job one that has been running: it has had two runs, which are not
// timed. The first takes no digests, and the second stores them.
func (b *bench) runBefore(ctx context.Context, e *entry) error {
	for range 2 {
		if _, err := b.runTimed(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// runBeforeLastRows has the last rows reach the source after the job's earlier runs.
func (b *bench) runBeforeLastRows(ctx context.Context, e *entry) error {
	w := e.load
	vacuum := "VACUUM (FREEZE, ANALYZE, INDEX_CLEANUP ON) " + w.source()
	err := execute(ctx, w.url, "CREATE TABLE last_rows AS SELECT * FROM "+w.source()+" WHERE "+w.written(), "DELETE FROM "+w.source()+" WHERE "+w.written(), vacuum)
	if err != nil {
		return err
	}
	return errors.Join(b.runBefore(ctx, e),
		execute(context.WithoutCancel(ctx), w.url, "INSERT INTO "+w.source()+" SELECT * FROM last_rows ORDER BY id", "DROP TABLE last_rows", vacuum, "CHECKPOINT"))
}

func (b *bench) runChecked(ctx context.Context, e *entry) (usage, error) {
	u, err := b.runTimed(ctx, e)
	if err != nil {
		return u, err
	}
	return u, e.load.check(ctx)
}

func (b *bench) runTimed(ctx context.Context, e *entry) (u usage, err error) {
	commands, err := e.commands(ctx, b, e.load)
	if err != nil {
		return u, err
	}
	switch w := e.load; {
	case w.wideIndex:
		return runWatched(ctx, w, commands)
	case w.link != nil:
		w.link.bytes.Store(0)
		u, err = runPipeline(commands)
		u.linkBytes = float64(w.link.bytes.Load())
		return u, err
	default:
		return runPipeline(commands)
	}
}

// leave readies held data for a run by hand. Otherwise it drops the destination,
// whose pages would crowd the next case's out of memory.
func (b *bench) leave(ctx context.Context, w *workload) error {
	if !b.holdsData() {
		return execute(ctx, w.url, "DROP TABLE IF EXISTS staging", "DROP TABLE "+w.destination())
	}
	script := strings.Join(w.resetStatements(), ";\n") + ";\n"
	if err := os.WriteFile(filepath.Join(b.dir, w.destination()+"_reset.sql"), []byte(script), 0o600); err != nil {
		return err
	}
	return w.reset(ctx)
}
