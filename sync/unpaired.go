package sync

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"deltasync/internal/state"
)

// Unpaired names the columns that a job does not copy.
type Unpaired struct {
	// Source columns fill nothing.
	Source []string `json:"source,omitempty"`
	// Destination columns are filled by nothing, and get NULL or their default.
	// Identity and computed columns, and those that Map leaves to the database,
	// are not listed.
	Destination []string `json:"destination,omitempty"`
}

func (p *pairer) unpaired(pairs *pairing) (u Unpaired) {
	copied := make(map[string]bool)
	for _, f := range pairs.fills {
		copied[f.from.Name] = true
	}
	for _, from := range p.from.columns {
		if !copied[from.Name] {
			u.Source = append(u.Source, from.Name)
		}
	}
	for _, to := range p.to.columns {
		if _, filled := p.fills[to.Name]; !filled && !to.Identity && !to.Computed {
			u.Destination = append(u.Destination, to.Name)
		}
	}
	return u
}

// nameUnpaired names the unpaired columns in a table's first run, and again
// whenever they are not those of the last run.
func (r *run) nameUnpaired(ctx context.Context, last []state.Run) {
	var record columnRecord
	if len(last) > 0 && last[0].Basis.TableID == r.destination.Shape().ID {
		_ = json.Unmarshal([]byte(last[0].Columns), &record) // checkDrift reports a damaged record
	}
	now := r.pairs.unpaired
	if slices.Equal(now.Source, record.Unpaired.Source) && slices.Equal(now.Destination, record.Unpaired.Destination) {
		return
	}
	r.tally.summary.Unpaired = now
	if len(now.Source) > 0 {
		r.log.InfoContext(ctx, "some source columns are not copied", "columns", now.Source)
	}
	if len(now.Destination) > 0 {
		r.log.InfoContext(ctx, "nothing fills some destination columns", "columns", now.Destination)
	}
}

func (d *doctor) checkUnpaired() {
	u := d.pairs.unpaired
	if len(u.Source) > 0 {
		d.find(levelNote, "to keep one, pair it in destination.map or add it to the destination",
			"these source columns are not copied: %s", strings.Join(u.Source, ", "))
	}
	if len(u.Destination) > 0 {
		d.find(levelNote, "pair each in destination.map, or map it to {default: true}",
			"nothing fills these destination columns: %s", strings.Join(u.Destination, ", "))
	}
}
