package sync

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf16"

	"deltasync/internal/secret"
	"deltasync/internal/state"
)

// The stated limits.
const (
	mostColumns    = 2000
	mostKeyColumns = 32
	mostWorkers    = 256
	leastMemory    = 1 << 20
	longestKey     = 32 << 10
	largestValue   = 256 << 20
)

func (j Job) withDefaults() Job {
	j.Source.Table, j.Destination.Table = secret.Hide(j.Source.Table), secret.Hide(j.Destination.Table)
	j.Destination.StateSchema = secret.Hide(j.Destination.StateSchema)
	// A path may hold an equals sign, as in year=2025.
	if strings.Contains(j.Source.File, "://") {
		j.Source.File = secret.Hidden
	}
	j.Name = cmp.Or(j.Name, j.Destination.Table)
	if j.Mode = cmp.Or(j.Mode, NewRows); j.Mode == Versions {
		j.Destination.Map = withVersionColumns(j.Destination.Map)
	}
	if j.Destination.Create && len(j.Destination.Columns) == 0 {
		j.Destination.NewColumns = cmp.Or(j.Destination.NewColumns, AddColumns)
	}
	j.Destination.NewColumns = cmp.Or(j.Destination.NewColumns, IgnoreColumns)
	j.Destination.Indexes = cmp.Or(j.Destination.Indexes, KeepIndexes)
	j.Workers = cmp.Or(j.Workers, min(max(runtime.GOMAXPROCS(0), 4), 8))
	j.Memory = cmp.Or(j.Memory, 512<<20)
	return j
}

// checkPlaces finds the mistakes that keep a job from even naming its tables.
func (j Job) checkPlaces(m *mistakes) {
	if j.checkDestinations(m); len(j.Destinations) > 0 {
		return
	}
	for _, required := range [][2]string{
		{"source.url", cmp.Or(j.Source.File, j.Source.URL)}, {"destination.url", j.Destination.URL}, {"destination.table", j.Destination.Table},
	} {
		if required[1] == "" {
			m.add("%s is required", required[0])
		}
	}
	if len(slices.DeleteFunc([]string{j.Source.Table, j.Source.Query, j.Source.File}, func(s string) bool { return s == "" })) != 1 {
		m.add("source: set exactly one of table, query and file")
	} else if j.Source.File != "" && j.Source.URL != "" {
		m.add("source.url cannot go with source.file; remove it")
	}
	j.checkNames(m)
}

// checkNames reports the names that withDefaults has hidden.
func (j Job) checkNames(m *mistakes) {
	for _, name := range [][2]string{
		{"source.table", j.Source.Table}, {"source.file", j.Source.File},
		{"destination.table", j.Destination.Table}, {"destination.state_schema", j.Destination.StateSchema},
	} {
		if name[1] == secret.Hidden {
			m.add("%s %v", name[0], secret.ErrMisplaced)
		}
	}
}

// checkSettings finds the other mistakes that need no database.
func (j Job) checkSettings(m *mistakes) {
	if len(utf16.Encode([]rune(j.Name))) > state.LongestJobName {
		m.add("the job's name is over the limit of %d characters; shorten it", state.LongestJobName)
	}
	oneOf(m, "mode", j.Mode, NewRows, Versions)
	if j.Duplicates != "" {
		oneOf(m, "duplicates", j.Duplicates, KeepFirst, RejectDuplicates, FailOnDuplicates)
	}
	j.MaxDeletes.check(m)
	oneOf(m, "destination.new_columns", j.Destination.NewColumns, IgnoreColumns, AddColumns, FailOnColumns)
	oneOf(m, "destination.indexes", j.Destination.Indexes, KeepIndexes, RebuildIndexes)
	if j.Workers < 1 || j.Workers > mostWorkers {
		m.add("workers: %d is not between 1 and %d", j.Workers, mostWorkers)
	}
	if j.Memory < leastMemory {
		m.add("memory: %d bytes is below the least budget, 1MiB", j.Memory)
	}
	if min(j.Chunk.Rows, j.Rejects.Max, j.Source.MaxRowsPerSecond, int64(j.StopAfter)) < 0 {
		m.add("chunk.rows, rejects.max, source.max_rows_per_second and stop_after cannot be negative")
	}
	j.checkFileSettings(m)
	j.checkRejects(m)
	j.checkChanges(m)
	j.checkLookups(m)
	j.checkTimeZones(m)
}

func (j Job) checkRejects(m *mistakes) {
	if j.Rejects.File == "" {
		if j.Duplicates == RejectDuplicates {
			m.add("duplicates: reject needs a place for the rows; set rejects.file")
		}
		if j.Rejects.Max > 0 {
			m.add("rejects.max needs a place for the rows; set rejects.file")
		}
		return
	}
	j.checkRejectsPath(m)
	if j.rejectsRows {
		j.Rejects.checkWritable(m)
	}
}

func oneOf[T ~string](m *mistakes, setting string, value T, valid ...T) bool {
	ok := slices.Contains(valid, value)
	if !ok {
		m.add("%s: %q is not one of %q", setting, value, valid)
	}
	return ok
}
