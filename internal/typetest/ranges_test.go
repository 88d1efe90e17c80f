package typetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"deltasync/internal/testdb"
	"deltasync/sync"
)

func TestRangesCoverEveryRowOnce(t *testing.T) {
	f := newFleet(t)
	f.each(t, func(t *testing.T, from *testdb.DB) {
		slowOnBabelfish(t, from)
		random := rand.New(rand.NewPCG(1, 2))
		skewed := []string{"9000000000000000000", "-5", fmt.Sprint(math.MinInt64), fmt.Sprint(math.MaxInt64)}
		for n := range 1000 {
			skewed = append(skewed, fmt.Sprint(n+1))
		}
		var words, guids []string
		for n := range 200 {
			words = append(words, fmt.Sprint([]string{"a", "B", "é", "Z", "_", "-c", "Ä", "ß"}[n%8], n))
			guids = append(guids, fmt.Sprintf("%08x-0000-4000-8000-%012x", random.Uint32(), random.Uint64()>>16))
		}
		collated := each{"nvarchar(20) COLLATE Latin1_General_CI_AS", `text COLLATE "und-x-icu"`, "TEXT COLLATE NOCASE"}
		t.Run("skewed integers", func(t *testing.T) { checkRanges(t, from, f[lite], "bigint", skewed) })
		t.Run("text", func(t *testing.T) { checkRanges(t, from, f[lite], collated.of(from), words) })
		t.Run("GUIDs", func(t *testing.T) { checkRanges(t, from, f[lite], asUUID.of(from), guids) })
	})
}

func checkRanges(t *testing.T, from, to *testdb.DB, native string, keys []string) {
	var rows []string
	for _, key := range keys {
		rows = append(rows, quoted(from, key))
	}
	job := newJob(from, newTable(t, from, "k "+native+" NOT NULL PRIMARY KEY", rows...), to, newTable(t, to, "k TEXT"))
	job.Chunk.Rows = int64(len(keys) / 4)
	var largest, before int64
	summary, err := sync.Run(t.Context(), job, sync.Options{Progress: func(p sync.Progress) {
		largest, before = max(largest, p.Rows-before), p.Rows
	}})
	if err != nil {
		t.Fatal(err)
	}
	if summary.Ranges < 3 || summary.Ranges > 7 || largest > 2*job.Chunk.Rows {
		t.Errorf("%d ranges of up to %d rows, want about 4 of %d", summary.Ranges, largest, job.Chunk.Rows)
	}
	expect(t, "keys read", summary.KeysRead, int64(len(keys)))
	expectRows(t, to, "SELECT k FROM "+job.Destination.Table+" ORDER BY k", slices.Sorted(slices.Values(keys))...)
}

// TestKeysBeyondTheMemoryBudget has the destination's probes, and not the cache,
// recognise the keys of each type.
func TestKeysBeyondTheMemoryBudget(t *testing.T) {
	f := newFleet(t)
	// Long keys fill the budget with few rows.
	const rows, keys = 1500, `SELECT n AS id, n % 2 = 0 AS flag, n * 6000000000000 AS big, n / 7.0::float8 AS wide, (n / 7.0)::real AS narrow,
		(n / 100.0)::numeric(10,2) AS cents, md5(n::text)::uuid AS guid, decode(md5(n::text), 'hex') AS bytes,
		date '2000-01-01' + n AS day, time '00:00' + n * interval '1.000001 s' AS clock,
		timestamp '1969-12-31' + n * interval '1 min 0.000001 s' AS moment,
		nullif(timestamptz '2026-01-01Z' + n * interval '0.5 s', '2026-01-01 00:00:01Z') AS instant, n || repeat('東', 350) AS words
		FROM generate_series(1, 1501) n`
	source := newName()
	f[pg].Exec(t, "CREATE TABLE "+source+" AS "+keys)
	f.each(t, func(t *testing.T, to *testdb.DB) {
		slowOnBabelfish(t, to)
		job := newJob(f[pg], source, to, newName(), "big", "flag", "wide", "narrow", "cents", "guid", "day", "moment", "instant", "words", "clock")
		job.Destination.Create, job.Memory, job.Source.Where = true, 1<<20, "id <> 700"
		job.Chunk.Column, job.Chunk.Rows = "id", 500
		expect(t, "inserted", run(t, job).Inserted, rows)
		job.Source.Where = ""
		second := run(t, job)
		expect(t, "probes were needed", second.Lookup.Probed > rows/10, true)
		expect(t, "whole rows read after a new row", second.RowsRead, 1)
		expectRows(t, to, "SELECT COUNT(*), COUNT(DISTINCT id) FROM "+job.Destination.Table, "1501|1501")
	})
}
