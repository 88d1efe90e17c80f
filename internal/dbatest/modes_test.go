package dbatest

import (
	"context"
	"database/sql"
	"fmt"

	"deltasync/sync"
)

// mode is what one of the jobs' modes promises of its destination.
type mode struct {
	name      sync.Mode
	deletes   sync.Deletes
	generated map[string]sync.Mapping
	// closes says that a delete leaves no row of its own, so equal rows may follow each other.
	closes bool
	// columns are those that the destination has besides the copied ones, by dialect.
	columns map[string][]column
	// marks selects a row's version, and 1 for a tombstone.
	marks string
	// settled judges a key's rows, oldest first, after the last run. The source
	// has want under that key, or nothing.
	settled func(rows []stored, want row, live bool) bool
}

var modes = []mode{
	{
		name: sync.NewRows, marks: "1, 0",
		settled: func(rows []stored, _ row, live bool) bool { return !live || len(rows) == 1 },
	},
	{
		name: sync.Versions, marks: "ds_version, CASE WHEN ds_deleted = '1' THEN 1 ELSE 0 END",
		columns: map[string][]column{
			"postgres":  versionColumns("boolean", "timestamptz"),
			"sqlite":    versionColumns("boolean", "datetime"),
			"sqlserver": versionColumns("bit", "datetime2"),
		},
		settled: endsAsTheSource,
	},
	{name: sync.Upsert, deletes: sync.DeleteRows, marks: "1, 0", settled: endsAsTheSource},
	{
		name: sync.Versions, closes: true,
		generated: map[string]sync.Mapping{"n": {Generate: sync.GenerateVersion}, "live": {Generate: sync.GenerateCurrent}},
		columns:   map[string][]column{"postgres": periodColumns, "sqlite": periodColumns, "sqlserver": periodColumns},
		marks:     "n, CASE WHEN live = 0 AND NOT EXISTS (SELECT 1 FROM h later WHERE later.id = h.id AND later.n = h.n + 1 AND later.note <> h.note) THEN 1 ELSE 0 END",
		settled:   endsAsTheSource,
	},
}

var periodColumns = []column{{"n", "int"}, {"live", "int"}}

func endsAsTheSource(rows []stored, want row, live bool) bool {
	if len(rows) == 0 || rows[len(rows)-1].tombstone {
		return !live
	}
	return live && rows[len(rows)-1].note.String == want.note()
}

func versionColumns(truth, moment string) []column {
	return []column{{"ds_version", "int"}, {"ds_hash", "varchar(32)"}, {"ds_deleted", truth}, {"ds_loaded_at", moment}}
}

// stored is a destination row.
type stored struct {
	id, version int
	v           sql.NullFloat64
	note        sql.NullString
	tombstone   bool
}

func (r stored) String() string {
	return fmt.Sprintf("(version %d: %v, %q, tombstone %t)", r.version, r.v.Float64, r.note.String, r.tombstone)
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// inspect reads the destination, and fails the test for what it may never hold.
// Where jobs only insert, a look after each run and before each act that removes
// rows sees all that it ever held.
func (s *schedule) inspect(db querier) (map[int][]stored, error) {
	rows, err := db.QueryContext(s.t.Context(), "SELECT id, v, note, "+s.mode.marks+" FROM h ORDER BY 1, 4")
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	byKey := map[int][]stored{}
	for rows.Next() {
		var r stored
		if err := rows.Scan(&r.id, &r.v, &r.note, &r.version, &r.tombstone); err != nil {
			return nil, err
		}
		earlier := byKey[r.id]
		byKey[r.id] = append(earlier, r)
		if s.mode.closes && len(earlier) > 0 && earlier[len(earlier)-1].version != r.version {
			earlier = nil
		}
		if fault := s.model.judge(r, earlier); fault != "" {
			s.complain("key %d has %s: %v", r.id, fault, byKey[r.id])
		}
	}
	return byKey, rows.Err()
}

func (m *model) judge(r stored, earlier []stored) (fault string) {
	if held := m.held[r.note.String]; held.id != r.id || float64(held.v()) != r.v.Float64 {
		return "values that the source never had"
	}
	if r.tombstone && !m.left[r.id] {
		return "a false tombstone"
	}
	if len(earlier) > 0 {
		if last := earlier[len(earlier)-1]; last.version == r.version || last.note == r.note && last.tombstone == r.tombstone {
			return "a doubled row"
		}
	}
	return ""
}
