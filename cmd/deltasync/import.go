package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"deltasync/internal/ssis"
)

type importCommand struct {
	Paths []string `arg:"" name:"path" help:"A .dtsx file, an .ispac file, or a folder of projects."`
	Out   string   `placeholder:"FILE" help:"Write the job file here, and not to standard output. The file must not exist."`
}

func (i *importCommand) Run(c *console) error {
	result, err := ssis.Import(i.Paths)
	if err != nil {
		return err
	}
	if result.JobFile != "" && i.Out != "" {
		if err := createFile(i.Out, result.JobFile); err != nil {
			return err
		}
	}
	var p page
	for _, report := range result.Reports {
		if report.Status != ssis.Converted {
			c.code.include(exitDifferent)
		}
		show(c, report, func(*page, ssis.Report) { importText(&p, report) })
	}
	p.line(importTotals(result.Reports))
	switch {
	case result.JobFile == "":
		p.line("There is no job, so no job file is written.")
	case i.Out != "":
		p.line("The job file is ", i.Out, ". Its first lines list the variables to set.")
	case c.json:
		p.line("With --json, the job file is written only with --out.")
	default:
		if _, err := io.WriteString(c.out, result.JobFile); err != nil {
			c.fail(fmt.Errorf("cannot print the job file: %w", err))
		}
	}
	fmt.Fprint(c.notes, p.String())
	return nil
}

// createFile writes a file that does not exist yet.
func createFile(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("--out: %s exists; remove it, or give another name", path)
	}
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		// Half a job file might load, and run half the jobs.
		return errors.Join(fmt.Errorf("--out: %w", err), os.Remove(path))
	}
	return nil
}

func spoken(status ssis.Status) string { return strings.ReplaceAll(string(status), "_", " ") }

// importText adds the report on a package.
func importText(p *page, r ssis.Report) {
	p.line(r.Package, ": ", spoken(r.Status))
	if r.Error != "" {
		p.line("  ", r.Error)
	}
	for _, flow := range r.Flows {
		p.line("  data flow ", flow.Name, ": ", spoken(flow.Status))
		for _, job := range flow.Jobs {
			state := ""
			if job.CommentedOut {
				state = " (commented out)"
			} else if job.NeedsKey {
				state = " (needs a key)"
			}
			p.line("    job ", heading(job.Name, strings.Join(job.Tables, ", ")), state)
		}
	}
	for _, f := range r.LeftOut {
		p.line("  left out: ", f.Where, ": ", f.Text)
	}
	for _, f := range r.Notes {
		p.line("  note: ", f.Where, ": ", f.Text)
	}
	p.line()
}

func importTotals(reports []ssis.Report) string {
	var packages, flows []ssis.Status
	for _, r := range reports {
		packages = append(packages, r.Status)
		for _, flow := range r.Flows {
			flows = append(flows, flow.Status)
		}
	}
	count := func(all []ssis.Status) string {
		var parts []string
		for _, status := range []ssis.Status{ssis.Converted, ssis.Partly, ssis.CommentedOut, ssis.Refused} {
			others := slices.DeleteFunc(slices.Clone(all), func(s ssis.Status) bool { return s == status })
			if n := len(all) - len(others); n > 0 || status == ssis.Converted {
				parts = append(parts, number(n)+" "+spoken(status))
			}
		}
		return strings.Join(parts, ", ")
	}
	return "Packages: " + count(packages) + ". Data flows: " + count(flows) + "."
}
