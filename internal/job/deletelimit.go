package job

import "fmt"

// DeleteLimit is how many keys one sweep, or one TRUNCATE in a feed, may find gone
// from the source. Set one field at most; with none, no key may be gone.
type DeleteLimit struct {
	Keys int64
	// Percent is of the keys that are live in the destination.
	Percent float64
}

// Check finds a limit that makes no sense. l may be nil.
func (l *DeleteLimit) Check(m *Mistakes) {
	if l != nil && (l.Keys < 0 || !(l.Percent >= 0 && l.Percent <= 100) || l.Keys > 0 && l.Percent > 0) {
		m.Add("max_deletes: give either a count of keys, or a percentage up to 100")
	}
}

// most returns how many of these live keys may be deleted.
func (l *DeleteLimit) most(live int64) int64 {
	const smallTable = 100
	switch {
	case l != nil:
		return max(l.Keys, int64(l.Percent*float64(live)/100))
	case live <= smallTable:
		return live
	}
	return live / 2
}

// CheckDeletes fails if so many of the live keys may not be deleted. cause is the
// start of a sentence that goes on with their count.
func (j Job) CheckDeletes(cause string, keys, live int64) error {
	most := j.MaxDeletes.most(live)
	if keys <= most {
		return nil
	}
	spared := "no tombstone was written"
	if j.EditsRows() {
		spared = "none was deleted"
	}
	return fmt.Errorf("%s %d of the destination's %d live keys, and max_deletes allows %d, so %s; "+
		"if those keys are meant to be gone, run once with --allow-deletes or raise max_deletes", cause, keys, live, most, spared)
}
