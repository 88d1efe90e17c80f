package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"deltasync/internal/job"
	"deltasync/internal/jobfile"
	"deltasync/internal/suggest"
	"deltasync/sync"
)

// fileArguments are the FILE [JOB…] of a command.
type fileArguments struct {
	File string   `arg:"" help:"The job file, or a folder of them."`
	Jobs []string `arg:"" optional:"" name:"job" help:"The jobs to take; all by default."`
}

// load returns the file with only the chosen jobs. A disabled job is chosen only by its name.
func (a fileArguments) load() (jobfile.File, error) {
	file, err := jobfile.Load(a.File, a.Jobs...)
	switch {
	case err != nil:
		return file, err
	case len(file.Jobs) == 0 && len(a.Jobs) > 0:
		return file, a.noJobs()
	case len(file.Jobs)+len(file.Disabled) == 0:
		slog.Warn(a.noJobs().Error())
		fallthrough
	case len(a.Jobs) == 0:
		return file, nil
	}
	var names []string
	for _, job := range file.Jobs {
		names = append(names, job.Name)
	}
	var unknown []error
	for _, name := range a.Jobs {
		if slices.Contains(names, name) {
			continue
		}
		remedy := "it has " + strings.Join(names, ", ")
		if nearest := suggest.Nearest(name, names); nearest != "" {
			remedy = "did you mean " + nearest + "?"
		}
		unknown = append(unknown, fmt.Errorf("%s has no job %s; %s", a.File, name, remedy))
	}
	chosen := file.Only(a.Jobs)
	return chosen, errors.Join(append(unknown, checkRejectsFiles(bare(chosen.Jobs), bare(file.Jobs)))...)
}

// checkRejectsFiles also protects the inputs of the jobs that were not chosen.
func checkRejectsFiles(chosen, all []sync.Job) (err error) {
	for _, one := range chosen {
		var m job.Mistakes
		if job.Position(one) == 0 {
			one.CheckRejectsAmong(all, &m)
		}
		err = errors.Join(err, m.Err(one.Name))
	}
	return err
}

func (a fileArguments) noJobs() error {
	return fmt.Errorf("%s has no jobs; remove the {} after jobs:, and add or uncomment one", a.File)
}

func (a fileArguments) each(ctx context.Context, c *console, work func(sync.Job) error) error {
	file, err := a.load()
	if err == nil {
		c.each(ctx, bare(file.Jobs), work)
	}
	return err
}

// each does the work for every job. One's failure does not stop the rest.
func (c *console) each(ctx context.Context, jobs []sync.Job, work func(sync.Job) error) {
	for _, job := range jobs {
		err := ctx.Err()
		if err == nil {
			limitMemory(1, job)
			err = work(job)
		}
		if err != nil {
			// What a driver says once it is cut off is only the signal's echo.
			c.failJob(job, cmp.Or(ctx.Err(), err))
		}
	}
}

// bare returns the jobs as the engine knows them, one for each destination.
func bare(jobs []jobfile.Job) (all []sync.Job) {
	for _, job := range jobs {
		all = append(all, job.Split()...)
	}
	return all
}

// whole returns the jobs with all their destinations.
func whole(jobs []jobfile.Job) (all []sync.Job) {
	for _, job := range jobs {
		all = append(all, job.Job)
	}
	return all
}

// checkSharedFiles finds the mistake that lies between jobs, and so would fail none of them.
func checkSharedFiles(jobs []sync.Job) (err error) {
	for _, one := range jobs {
		var m job.Mistakes
		if job.Position(one) == 0 {
			one.CheckSharedFiles(jobs, &m)
		}
		err = errors.Join(err, m.Err(one.Name))
	}
	return err
}

// nameOf is what results call a job. One made of flags has no name of its own.
func nameOf(job sync.Job) string { return cmp.Or(job.Name, job.Destination.Table) }
