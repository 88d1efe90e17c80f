package serve

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"deltasync/internal/jobfile"
	"deltasync/internal/serve/tables"
)

// Once calls run for each job, up to parallel at a time. Jobs come as from
// File.InOrder. One starts after its needs, and after the earlier jobs that fill
// its table or a table that it reads. run reports whether the job succeeded; it
// is told of a need that did not, and must then leave the job out.
func Once(ctx context.Context, jobs []jobfile.Job, parallel int, run func(index int, unmet string) bool) {
	waits := predecessors(jobs, tablesOf(ctx, jobs, parallel))
	started, ended, succeeded := make([]bool, len(jobs)), make([]bool, len(jobs)), map[string]bool{}
	type result struct {
		index int
		ok    bool
	}
	results, running := make(chan result), 0
	for range jobs {
		for i, job := range jobs {
			if running == parallel || started[i] || slices.ContainsFunc(waits[i], func(earlier int) bool { return !ended[earlier] }) {
				continue
			}
			unmet := ""
			if at := slices.IndexFunc(job.Needs, func(need string) bool { return !succeeded[need] }); at >= 0 {
				unmet = job.Needs[at]
			}
			started[i], running = true, running+1
			go func() { results <- result{i, run(i, unmet)} }()
		}
		r := <-results
		ended[r.index], succeeded[jobs[r.index].Name], running = true, r.ok, running-1
	}
}

// tablesOf lists each job's tables. It connects only for those that have like names.
func tablesOf(ctx context.Context, jobs []jobfile.Job, parallel int) [][]tables.ID {
	ids, sameName := make([][]tables.ID, len(jobs)), map[string]int{}
	for i, job := range jobs {
		for _, part := range job.Split() {
			ids[i] = append(ids[i], tables.Guess(part))
			sameName[tables.Guess(part).Name]++
		}
	}
	var asking errgroup.Group
	asking.SetLimit(parallel)
	for i, job := range jobs {
		for n, part := range job.Split() {
			if parallel == 1 || len(jobs) == 1 || sameName[ids[i][n].Name] == 1 {
				continue
			}
			asking.Go(func() error {
				id, err := tables.Identify(ctx, part)
				if err == nil {
					ids[i][n] = id
				}
				return err
			})
		}
	}
	_ = asking.Wait() // that job's run will meet the fault, and report it
	return ids
}

// predecessors lists for each job the earlier ones that must end before it starts.
func predecessors(jobs []jobfile.Job, ids [][]tables.ID) [][]int {
	waits := make([][]int, len(jobs))
	byName, lastWriter, mayWrite := map[string]int{}, map[tables.ID]int{}, map[tables.ID][]int{}
	for i, job := range jobs {
		for _, need := range job.Needs {
			waits[i] = append(waits[i], byName[need])
		}
		parts := job.Split()
		for n, part := range parts {
			if earlier, ok := lastWriter[ids[i][n]]; ok {
				waits[i] = append(waits[i], earlier)
			}
			for _, table := range tables.MayRead(part) {
				waits[i] = append(waits[i], mayWrite[table]...)
			}
		}
		for n, part := range parts {
			written := tables.Guess(part)
			byName[job.Name], lastWriter[ids[i][n]], mayWrite[written] = i, i, append(mayWrite[written], i)
		}
	}
	return waits
}
