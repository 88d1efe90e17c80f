package sync

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/connector/open"
	"deltasync/internal/observe"
	"deltasync/internal/resolve"
	"deltasync/internal/sharedscan"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

// meter counts the rows that leave the source, for all destinations together.
type meter struct{ keys, rows atomic.Int64 }

type meteredDatabase struct {
	connector.Database
	*meter
}

type meteredSource struct {
	connector.Source
	*meter
}

func (d meteredDatabase) Source(ctx context.Context, from connector.From) (connector.Source, error) {
	source, err := d.Database.Source(ctx, from)
	return meteredSource{source, d.meter}, err
}

func (s meteredSource) Within(span connector.Span) connector.Source {
	return meteredSource{s.Source.Within(span), s.meter}
}

func (s meteredSource) Read(ctx context.Context, selection connector.Selection, each func(table.Row) error) error {
	count := map[bool]*atomic.Int64{true: &s.keys, false: &s.rows}[selection.KeysOnly]
	return s.Source.Read(ctx, selection, func(row table.Row) error {
		count.Add(1)
		return each(row)
	})
}

// split sends all of src to dst, and its even and its odd rows to tables of their own.
func split(t *testing.T, db *testdb.DB, n int) *tables {
	x := numbered(t, db, n, plainDst)
	x.exec("DROP TABLE IF EXISTS even", "DROP TABLE IF EXISTS odd", "CREATE TABLE even (id int, note varchar(20))", "CREATE TABLE odd (label varchar(20), twice int)")
	x.job.Destination, x.job.Destinations = Destination{}, []Destination{
		{URL: db.URL, Table: "dst"},
		{URL: db.URL, Table: "even", When: "id % 2 = 0 -- only these"},
		{URL: db.URL, Table: "odd", When: "id % 2 = 1", Key: []string{"label"}, Map: map[string]Mapping{"label": {Column: "note"}, "twice": {SQL: "id * 2"}}},
	}
	return x
}

func (x *tables) wantSplit() {
	x.t.Helper()
	x.wantCopied()
	x.wantRows("SELECT id, note FROM even ORDER BY id", x.Strings(x.t, "SELECT id, note FROM src WHERE id % 2 = 0 ORDER BY id")...)
	x.wantRows("SELECT label, twice FROM odd ORDER BY twice", x.Strings(x.t, "SELECT note, id * 2 FROM src WHERE id % 2 = 1 ORDER BY id")...)
}

// runAll runs the job with a fault for each of its first destinations.
func (x *tables) runAll(faults ...*fault) ([]Result, *meter) {
	m, byTable := new(meter), map[string]*fault{}
	for i, destination := range x.job.Destinations {
		if byTable[destination.Table] = new(fault); i < len(faults) {
			byTable[destination.Table] = faults[i]
		}
	}
	return RunAll(resolve.WithOpener(x.t.Context(), func(ctx context.Context, url string, options connector.Options) (connector.Database, error) {
		db, err := open.Database(ctx, url, options)
		if err != nil {
			return nil, err
		}
		return faultyDatabase{meteredDatabase{db, m}, byTable[observe.From(ctx).Summary().Destination]}, nil
	}), x.job, Options{}), m
}

func (x *tables) wantAll(keys, rows int64, counts ...string) {
	x.t.Helper()
	results, m := x.runAll()
	for i, result := range results {
		if result.Err != nil {
			x.t.Fatal(result.Err)
		}
		wantCounts(x.t, result.Summary, counts[i])
	}
	if m.keys.Load() != keys || m.rows.Load() != rows {
		x.t.Errorf("the source gave %d keys and %d rows, want %d and %d", m.keys.Load(), m.rows.Load(), keys, rows)
	}
}

func TestTheSourceIsReadOnceForAllDestinations(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := split(t, db, 100)
		// No index shows that the key of odd is unique, so it would be read for duplicates.
		x.job.Duplicates = KeepFirst
		x.wantAll(0, 100, "inserted=100", "inserted=50 rows=50", "inserted=50 rows=50")
		x.wantAll(100, 0, "skipped=100", "skipped=50", "skipped=50")
		x.exec("DELETE FROM dst WHERE id IN (2, 4, 50)", "DELETE FROM even WHERE id IN (4, 6)", "DELETE FROM odd WHERE label = 'n7'")
		x.wantAll(100, 5, "inserted=3 rows=3", "inserted=2 rows=2", "inserted=1 rows=1")
		x.wantSplit()

		x.job.Source.Table, x.job.Source.Query = "", "SELECT id, note FROM src"
		x.job.Destinations[0].Key, x.job.Destinations[1].Key = []string{"id"}, []string{"id"}
		x.number(101, 110)
		x.wantAll(0, 110, "inserted=10", "inserted=5", "inserted=5")
		x.wantSplit()
	})
}

func TestCursorsOfSeveralDestinationsShareTheNewRows(t *testing.T) {
	x := split(t, testdb.Postgres(t), 100)
	x.job.Destinations, x.job.Changes = x.job.Destinations[:2], Changes{Cursor: "id", Overlap: new(time.Duration)}
	x.wantAll(0, 100, "inserted=100", "inserted=50")
	x.number(101, 106)
	results, m := x.runAll()
	wantCounts(t, results[0].Summary, "inserted=6")
	wantCounts(t, results[1].Summary, "inserted=3")
	if results[1].Pass != "cursor" || m.rows.Load() != 6 {
		t.Errorf("a %s pass read %d rows", results[1].Pass, m.rows.Load())
	}
}

func TestADestinationThatFailsLeavesTheOthersRightAndCatchesUpAlone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x := split(t, db, 100)
		x.exec("DROP TABLE even", "CREATE TABLE even (id int, note varchar(20) CHECK (note <> 'n44'))")
		x.job.Workers = 1
		results, _ := x.runAll()
		if results[0].Err != nil || results[2].Err != nil || results[1].Status != Failed {
			t.Fatalf("%+v", results)
		}
		wantWords(t, results[1].Error, "job j: destination 2 (even): row id=44")
		x.wantCopied()

		x.exec("UPDATE src SET note = 'mended' WHERE id = 44", "UPDATE dst SET note = 'mended' WHERE id = 44")
		results, _ = x.runAll()
		wantCounts(t, results[0].Summary, "inserted=0 resumed=0")
		wantCounts(t, results[1].Summary, "inserted=30 resumed=4")
		x.wantSplit()
	})
}

func TestAnyFaultsInAnyDestinationsEndInTheRightRows(t *testing.T) {
	for _, db := range []*testdb.DB{testdb.SQLite(t), testdb.Postgres(t)} {
		struck := countStrikes(t)
		for seed := *propertySeed; seed < *propertySeed+*propertyCases/4; seed++ {
			t.Run(fmt.Sprint(db.Dialect, " seed ", seed), func(t *testing.T) {
				r, x := rand.New(rand.NewPCG(seed, 0)), split(t, db, 60)
				if r.IntN(3) == 0 {
					x.job.Source.Table, x.job.Source.Query = "", "SELECT id, note FROM src"
					x.job.Destinations[0].Key, x.job.Destinations[1].Key = []string{"id"}, []string{"id"}
				}
				for round := range 3 {
					x.number(61+round*10, 70+round*10)
					x.job.Workers = 1 + r.IntN(4)
					var faults []*fault
					for range 3 {
						crash := r.IntN(2) == 0
						faults = append(faults, &fault{n: r.Int64N(120), after: r.IntN(2) == 0, crash: crash, class: map[bool]connector.Class{false: connector.Transient}[crash]})
					}
					results, _ := x.runAll(faults...)
					struck.add(faults...)
					for _, result := range results {
						if result.Err != nil && !errors.Is(result.Err, errInjected) {
							t.Fatal(result.Err)
						}
					}
				}
				// The first run may only finish a plan.
				x.runAll()
				x.runAll()
				x.wantSplit()
			})
		}
	}
}

func TestMistakesInDestinationsNameTheirs(t *testing.T) {
	x := split(t, testdb.SQLite(t), 1)
	_ = x.fails("destinations: call RunAll")
	x.job.Destinations[1].When, x.job.Destinations[2].Table = "idd > 0", "DST"
	errs := resolve.Check(t.Context(), x.job.Split(), nil, true)
	if errs[0] != nil || errs[1] == nil || errs[2] == nil {
		t.Fatal(errs)
	}
	wantWords(t, errs[1].Error(), "destination 2 (even): destination.when: ", "idd")
	wantWords(t, errs[2].Error(), "destination 3 (DST): an earlier destination has the same table")
}

func TestWhenAndWhereBothHoldForALoneDestination(t *testing.T) {
	x := numbered(t, testdb.SQLite(t), 9, plainDst)
	x.job.Source.Where, x.job.Destination.When = "id < 3 OR id > 7 -- ends", "id = 5 OR id % 2 = 0"
	x.run()
	x.wantRows("SELECT id FROM dst ORDER BY id", "2", "8")
}

func TestOneDestinationsSQLFailsNoOtherAndSeesOnlyItsOwnRows(t *testing.T) {
	for _, streamed := range []bool{false, true} {
		x := split(t, testdb.Postgres(t), 30)
		for i := range x.job.Destinations {
			x.job.Destinations[i].Key = []string{map[bool]string{false: "id", true: "label"}[i == 2]}
		}
		if streamed {
			x.job.Source.Table, x.job.Source.Query = "", "SELECT id, note FROM src"
		}
		x.job.Destinations[2].Map["twice"] = Mapping{SQL: "id * 2 / (id % 2)"}
		x.job.Destinations[1].When = "1 / (id - 25) >= 0"
		results := RunAll(t.Context(), x.job, Options{})
		if results[0].Err != nil || results[2].Err != nil {
			t.Fatal(results[0].Err, results[2].Err)
		}
		wantWords(t, results[1].Error, "division by zero")
		x.wantCopied()
		x.wantRows("SELECT COUNT(*) FROM odd WHERE label = 'n' || twice / 2", "15")
	}
}

func TestADestinationThatIsHeldUpIsLeftBehind(t *testing.T) {
	for _, mode := range []string{"SHARE", "ACCESS EXCLUSIVE"} {
		x := split(t, testdb.Postgres(t), 100)
		holder, err := x.SQL.Begin()
		if err == nil {
			_, err = holder.Exec("LOCK TABLE even IN " + mode + " MODE")
		}
		if err != nil {
			t.Fatal(err)
		}
		options := Options{Progress: func(p Progress) {
			if p.Destination == 0 && p.Inserted == 100 {
				_ = holder.Rollback()
			}
		}}
		for _, result := range RunAll(sharedscan.WithPatience(t.Context(), 20*time.Millisecond), x.job, options) {
			if result.Err != nil {
				t.Error(result.Err)
			}
		}
		x.wantSplit()
	}
}
