package main

import (
	"context"

	"deltasync/sync"
)

type verifyCommand struct {
	Arguments fileArguments `embed:""`
	Values    bool          `help:"Compare every copied column, and not just the keys."`
}

func (v *verifyCommand) Run(ctx context.Context, c *console) error {
	return v.Arguments.each(ctx, c, func(job sync.Job) error {
		comparison, err := sync.Verify(ctx, job, sync.VerifyOptions{Values: v.Values})
		if err != nil {
			return err
		}
		show(c, comparison, func(p *page, result sync.Comparison) { v.text(p, result, job.Mode) })
		if !comparison.Matches() {
			c.code.include(exitDifferent)
		}
		return nil
	})
}

func (v *verifyCommand) text(p *page, c sync.Comparison, mode sync.Mode) {
	verdict := "keys match"
	switch {
	case !c.Matches():
		verdict = "differences found"
	case c.Values:
		verdict = "keys and values match"
	}
	p.line(heading(c.Job, c.Destination), ": ", verdict, " (", seconds(c.Seconds), ")")
	counts := "source " + number(c.SourceRows) + ", destination " + number(c.DestinationRows)
	missing, duplicated := "in the source only", "in the destination more than once"
	different, extra := "with other values in the destination", "in the destination only"
	if mode == sync.Versions {
		counts += " in all versions"
		missing, duplicated = "with no version, or a tombstone as the latest", "with one version number twice"
		different, extra = "with other values in the latest version", "gone from the source with no tombstone yet"
	}
	rows := [][]string{{"rows", counts}}
	kind := func(name string, count int64, meaning string, samples []string) {
		if count > 0 {
			rows = append(rows, []string{name, number(count) + " " + meaning})
		}
		for _, sample := range samples {
			rows = append(rows, []string{"", "  " + sample})
		}
	}
	kind("missing", c.Missing, missing, c.Samples.Missing)
	kind("duplicated", c.Duplicated, duplicated, c.Samples.Duplicated)
	kind("different", c.Different, different, c.Samples.Different)
	kind("conflicting", c.Conflicting, "in the source more than once, and only one row can be stored", c.Samples.Conflicting)
	kind("extra", c.Extra, extra+", which is no failure", c.Samples.Extra)
	kind("repeated", c.Repeated, "source rows with the key of another", nil)
	kind("history", c.History, "earlier versions and tombstones", nil)
	p.table(append(rows, unpairedRows(c.Unpaired)...)...)
}
