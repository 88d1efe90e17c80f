package doctor

import (
	"context"
	"time"

	"github.com/dustin/go-humanize/english"

	"deltasync/internal/connector"
	"deltasync/internal/reference"
	"deltasync/internal/table"
)

// checkReferences reads each reference once, as a sweep would.
func (d *doctor) checkReferences(ctx context.Context) error {
	if d.job.Pairs.References == nil {
		return nil
	}
	for _, t := range d.job.Pairs.References.Tables() {
		survey, err := t.Survey(ctx)
		if err != nil {
			return err
		}
		d.judgeReference(t, survey)
	}
	return nil
}

// briefly reads the source for no longer than a sample takes, and sets cut if it
// has more. Lookups may hold every row back until the read ends.
func (d *doctor) briefly(cut *bool) connector.Reader {
	read := d.job.Paced(d.job.Source)
	if d.job.Pairs.References == nil {
		return read
	}
	return func(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
		end := time.Now().Add(sampleTime)
		err := read(ctx, selection, func(row table.Row) error {
			err := each(row)
			if *cut = err == nil && time.Now().After(end); *cut {
				return connector.ErrEnough
			}
			return err
		})
		if *cut {
			return nil
		}
		return err
	}
}

func (d *doctor) judgeReference(t *reference.Table, survey reference.Survey) {
	switch {
	case !survey.Fits:
		d.find(levelWarning, "raise memory, or narrow the lookup with where", "reference %s does not fit the memory budget, so it is probed", t.Name)
	case survey.Rows == 0:
		d.find(levelWarning, "fill it before this job runs, or correct the lookup's where", "reference %s has no rows", t.Name)
	default:
		d.find(levelOK, "", "reference %s has %s, and fits in memory", t.Name, english.Plural(survey.Rows, "row", ""))
	}
	shape := t.Source.Shape()
	if !t.Seeks && len(t.Match) > 0 && shape.Name != "" && (!survey.Fits || d.job.Settings.HasChanges()) {
		d.find(levelWarning, d.createIndex(shape.Name, table.Names(t.Match)), "reference %s shows no index for the match, so each probe scans it", t.Name)
	}
	if survey.Repeated != "" && t.NeedsOne() {
		d.find(levelWarning, "narrow the lookup with where or between, or set its multiple to first",
			"reference %s has several rows with %s, which fails the run when a new row asks for them", t.Name, survey.Repeated)
	}
	if shape.RowSecurity {
		d.find(levelNote, "", "row-level security applies to reference %s, so rows that its policies hide count as missing", t.Name)
	}
}
