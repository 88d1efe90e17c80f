package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"deltasync/internal/report"
	"deltasync/sync"
)

type statusCommand struct {
	Arguments fileArguments `embed:""`
}

func (s *statusCommand) Run(ctx context.Context, c *console) error {
	return s.Arguments.each(ctx, c, func(job sync.Job) error {
		history, err := sync.Status(ctx, job)
		if err == nil {
			show(c, history, historyText)
		}
		return err
	})
}

func historyText(p *page, h sync.History) {
	if len(h.Runs) == 0 {
		p.line(heading(h.Job, h.Destination), ": no runs yet")
	} else {
		p.line(heading(h.Job, h.Destination))
		rows := [][]string{{"AS OF (UTC)", "ENDED", "PASS", "STATUS", "RANGES", "INSERTED", "REJECTED"}}
		for _, run := range h.Runs {
			rows = append(rows, []string{
				clock(run.AsOf), clock(run.EndedAt), cmp.Or(run.Pass, "-"), run.Status, rangesText(run),
				number(run.Inserted), number(run.Rejected), run.Error,
			})
		}
		p.table(rows...)
	}
	p.table(changesRows(h)...)
	deliveriesText(p, h.Deliveries)
	if len(h.IndexesOwed) > 0 {
		p.line("  The next run restores these dropped indexes: ", strings.Join(h.IndexesOwed, ", "))
	}
}

func deliveriesText(p *page, deliveries []report.Delivery) {
	const shown = 40
	if len(deliveries) == 0 {
		return
	}
	rows := [][]string{{"FILE", "STATUS", "APPLIED (UTC)", "ROWS", "REJECTED"}}
	for _, d := range deliveries[:min(len(deliveries), shown)] {
		rows = append(rows, []string{d.File, d.Status, clock(d.AppliedAt), number(d.Rows), number(d.Rejected)})
	}
	p.line()
	if p.table(rows...); len(deliveries) > shown {
		p.line("  --json lists all ", number(len(deliveries)), " files")
	}
}

func rangesText(run report.PastRun) string {
	switch {
	case run.Pass == "feed":
		return "-"
	case run.Ranges == 0:
		return number(run.RangesDone) + "/?"
	}
	return number(run.RangesDone) + "/" + number(run.Ranges)
}

// changesRows says where a cursor or a feed stands.
func changesRows(h sync.History) (rows [][]string) {
	if h.Position != "" {
		rows = append(rows, []string{"position", h.Position})
	}
	if !h.SweptAt.IsZero() {
		rows = append(rows, []string{"last sweep", clock(h.SweptAt) + " UTC"})
	}
	switch slot := h.Slot; {
	case slot == nil:
	case slot.Error != "":
		rows = append(rows, []string{"slot", strings.TrimSpace(slot.Name + " could not be read: " + slot.Error)})
	case slot.Retire == "":
		rows = append(rows, []string{"slot", "none; the next run creates it"})
	default:
		rows = append(rows, []string{"slot", slot.Name + " holds " + humanize.IBytes(uint64(max(slot.WALBytes, 0))) + " of WAL on the source"},
			[]string{"to retire it", strings.ReplaceAll(slot.Retire, "\n", " ")})
	}
	for _, slot := range h.OtherSlots {
		rows = append(rows, []string{"other slot", slot.Name + " of the job " + slot.Job + " holds " + humanize.IBytes(uint64(max(slot.WALBytes, 0))) + " of WAL on the source"},
			[]string{"if that job is gone", slot.Retire})
	}
	return rows
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.DateTime)
}
