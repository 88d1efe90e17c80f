package serve

import (
	"errors"
	"testing"
	"time"

	"deltasync/internal/report"
)

func TestADrainPausesTheRunsAndFreesAll(t *testing.T) {
	inWorld(t, map[string]*habit{"long": {takes: time.Hour}}, func(w *world) {
		server := w.serve("jobs: {long: {every: 1s}, idle: {every: 1m}, feed: {changes: {feed: cdc}}}")
		w.until(10)
		if err := server.drain(); err != nil || len(w.locks) > 0 {
			w.t.Errorf("got %v, with the locks %v", err, w.locks)
		}
		for _, event := range []string{"paused long", "paused feed", "close long", "close feed", "close idle"} {
			w.expect(event, 10)
		}
	})
}

func TestADrainHasATimeLimit(t *testing.T) {
	inWorld(t, map[string]*habit{"deaf": {takes: time.Hour, deaf: true}}, func(w *world) {
		server := w.serve("jobs: {deaf: {every: 1s}, other: {every: 7s}}")
		w.until(10)
		if err := server.drain(); !errors.Is(err, ErrCutShort) {
			w.t.Errorf("got %v", err)
		}
		w.expect("interrupted deaf", 35)
		w.expect("run other", 0, 7)
	})
}

func TestAReloadDisturbsOnlyWhatChanged(t *testing.T) {
	habits := map[string]*habit{"same": {takes: 50 * time.Second}, "changed": {takes: 15 * time.Second, deaf: true}, "gone": {takes: time.Hour}}
	inWorld(t, habits, func(w *world) {
		server := w.serve("jobs: {same: {every: 1m}, changed: {every: 1m}, gone: {every: 1m}, sooner: {every: 1m}}")
		w.until(10)
		// The need moves same to another lock.
		server.reloads <- parse(w.t, `jobs:
  same: {every: 1m}
  changed: {every: 1m, destination: {table: Other}}
  sooner: {every: 30s}
  added: {needs: same}`)
		w.until(70)
		w.expect("ok same", 50)
		w.expect("open same", 0)
		w.expect("run added", 50)
		w.expect("run changed", 0, 15, 60)
		w.expect("close changed", 15)
		w.expect("paused gone", 10)
		w.expect("close gone", 10)
		w.expect("run sooner", 0, 10, 30, 60)
		w.expect("open sooner", 0)
		if len(w.locks) != 3 {
			w.t.Errorf("the locks are %v", w.locks)
		}
	})
}

func TestAStandbyTakesOverQuietly(t *testing.T) {
	const file = `jobs: {a: {every: 1h}, b: {needs: a}, c: {cron: "CRON_TZ=UTC 1 0 * * *", needs: a}}`
	inWorld(t, nil, func(w *world) {
		first := w.serve(file)
		w.serve(file)
		w.until(100.5)
		w.with(func() { w.habit("c").last = report.PastRun{Status: "ok", EndedAt: w.start.Add(61 * time.Second)} })
		if err := first.drain(); err != nil {
			w.t.Error(err)
		}
		w.until(200)
		w.expect("run a", 0, 101)
		w.expect("run b", 1, 102)
		w.expect("run c", 60)
		w.expectLog("standing by", 1)
		w.expectLog("taking over", 1)
	})
}

func TestAnInstanceThatLosesItsLockStopsThoseJobs(t *testing.T) {
	inWorld(t, map[string]*habit{"a": {takes: time.Hour}}, func(w *world) {
		w.serve("jobs: {a: {every: 1s}, other: {every: 10s}}")
		w.until(9)
		rival := &fakeLock{w, lockOfA}
		w.with(func() { w.locks[rival.name] = rival })
		w.until(20.5)
		rival.Release()
		w.until(30)
		w.expect("paused a", 10)
		w.expect("close a", 10)
		w.expect("run a", 0, 21)
		w.expect("run other", 0, 10, 20, 30)
	})
}

func TestADestinationThatIsDownIsAwaitedAndCostsNoLock(t *testing.T) {
	inWorld(t, map[string]*habit{"a": {takes: time.Hour}}, func(w *world) {
		w.down = true
		w.serve("jobs: {a: {every: 1h}}")
		w.until(600)
		w.with(func() { w.down = false })
		w.until(620)
		w.with(func() { w.down = true })
		w.until(700)
		if times := w.times("run a"); len(times) != 1 || times[0] < 600 || times[0] > 620 {
			w.t.Errorf("runs at %v", times)
		}
		w.expect("paused a")
		w.expectLog("no route", 1)
	})
}
