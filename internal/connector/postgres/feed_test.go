package postgres

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

func TestFeedGivesEveryChangeAndResumesAfterAnyOfThem(t *testing.T) {
	f := newFixture(t, append(fedTable, "INSERT INTO a VALUES (0, 'before')", "CREATE TABLE other (n int)")...).startFeed(slotName())
	f.Exec(t, "ALTER PUBLICATION "+f.name+" ADD TABLE other",
		"INSERT INTO a VALUES (1, 'A'), (2, NULL); INSERT INTO other VALUES (1); UPDATE a SET v = 'B' WHERE id = 1; UPDATE a SET v = 'A' WHERE id = 1",
		"BEGIN; DELETE FROM a; ROLLBACK", "TRUNCATE other", "UPDATE a SET id = 3 WHERE id = 2", "DELETE FROM a WHERE id = 0",
		"TRUNCATE a, other; INSERT INTO a VALUES (1, '')")
	want := []string{"insert 1|A", "insert 2|NULL", "update 1|A>1|B", "update 1|B>1|A", "update 2|NULL>3|NULL", "delete 0|before", "truncate", "insert 1|"}
	for i, change := range f.want(f.start, want...) {
		s := f.open(change.Position)
		s.Confirm(change.Position)
		s.Close()
		f.want(change.Position, want[i+1:]...)
	}
	f.wantGap("past")
}

func TestFeedGivesEveryTypeAsAReadDoes(t *testing.T) {
	natives := slices.Sorted(maps.Keys(serverSamples(t)))
	var definitions []string
	for i, native := range natives {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, native))
	}
	f := newFixture(t, append(userTypes, "CREATE TABLE a (id serial, "+strings.Join(definitions, ", ")+")", fedTable[1])...)
	for _, zone := range []string{"Asia/Kathmandu", "America/St_Johns"} {
		d := f.at(f.URL + "&DateStyle=German&IntervalStyle=iso_8601&extra_float_digits=-3&bytea_output=escape&TimeZone=" + zone).startFeed(slotName())
		for i, native := range natives {
			for _, v := range samples[native] {
				f.Exec(t, fmt.Sprintf("INSERT INTO a (c%d) VALUES ($v$%s$v$)", i, v))
			}
		}
		source := d.source("a")
		rows := d.read(source, connector.Selection{Columns: source.Shape().Columns})
		slices.SortFunc(rows, func(a, b table.Row) int { return int(a[0].Int - b[0].Int) })
		f.Exec(t, "DELETE FROM a")
		changes, err := d.since(d.start)
		if err != nil || len(changes) != 2*len(rows) {
			t.Fatalf("got %d changes of %d rows: %v", len(changes), len(rows), err)
		}
		for _, change := range changes {
			got := slices.Concat(change.Old, change.New)
			for i, want := range rows[got[0].Int-rows[0][0].Int] {
				if !reflect.DeepEqual(got[i], want) {
					t.Errorf("%s: the feed gives %#v, a read %#v", natives[i-1], got[i], want)
				}
			}
		}
	}
}

func TestFeedFillsUnchangedLargeValuesAndRepeatsColumns(t *testing.T) {
	f := newFixture(t, "CREATE TABLE a (id int PRIMARY KEY, unread text, v text) PARTITION BY LIST (id)", "CREATE TABLE b (v text, unread text, id int NOT NULL)",
		"ALTER TABLE b ALTER v SET STORAGE EXTERNAL, REPLICA IDENTITY FULL", "ALTER TABLE a ATTACH PARTITION b DEFAULT", fedTable[1],
		"INSERT INTO a VALUES (1, 'u', repeat('x', 3000000))").startFeed(slotName())
	source := f.source("a")
	all := source.Shape().Columns
	var err error
	f.Feed, err = source.(connector.FeedSource).Feed(t.Context(), connector.FeedRequest{Kind: connector.Logical, Name: f.name, Columns: []table.Column{all[2], all[0], all[2]}})
	f.check(err)
	f.Exec(t, "UPDATE a SET id = 2")
	f.want(f.start, fmt.Sprintf("update %s|1|%[1]s>%[1]s|2|%[1]s", strings.Repeat("x", 3000000)))

	f.Exec(t, "CREATE TABLE c PARTITION OF a FOR VALUES IN (3)", "INSERT INTO a VALUES (3, 'u', 'v')", "DELETE FROM c")
	f.wantGap("REPLICA IDENTITY FULL")
	_, err = f.Start(t.Context())
	wantError(t, err, connector.Invalid, "ALTER TABLE public.c REPLICA IDENTITY FULL;")
}

func TestFeedOutlivesItsReaderAndAdvancesOnlyByConfirm(t *testing.T) {
	plain := newFixture(t, fedTable...)
	f := plain.at(plain.URL + "&wal_sender_timeout=1s").startFeed(slotName())
	confirmed := "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = '" + f.name + "'"
	before, s := f.Strings(t, confirmed), f.open(f.start)
	_, err := f.Open(t.Context(), f.start)
	wantError(t, err, connector.Transient, "is active")

	// This is more than the network's buffers hold.
	f.Exec(t, "INSERT INTO a SELECT i, repeat('x', 1000) FROM generate_series(1, 20000) i")
	time.Sleep(2 * time.Second)
	changes, written, err := f.drain(s)
	if err != nil || len(changes) != 20000 {
		t.Fatalf("got %d changes: %v", len(changes), err)
	}
	f.Exec(t, "CREATE TABLE other AS SELECT 1")
	_, idle, err := f.drain(s)
	if err != nil || !written.Before(idle) {
		t.Fatalf("an idle table went from %s to %s: %v", f.Show(written), f.Show(idle), err)
	}
	same(t, "unconfirmed", f.Strings(t, confirmed), before)
	s.Confirm(idle)
	s.Confirm(written)
	f.await("SELECT count(*) FROM (" + confirmed + ") AS s (lsn) WHERE lsn = '" + f.Show(idle) + "'")
	s.Close()

	held, retire, err := f.Held(t.Context())
	if err != nil || held <= 0 {
		t.Fatalf("the slot holds %d bytes: %v", held, err)
	}
	f.Exec(t, retire)
	if held, retire, err = f.Held(t.Context()); held != 0 || retire != "" || err != nil || f.Int(t, "SELECT count(*) FROM pg_publication") != 0 {
		t.Errorf("after retiring: %d bytes, %q, %v", held, retire, err)
	}
}

func TestFeedReachesItsEndWhereverTheLogStops(t *testing.T) {
	f := newFixture(t, fedTable...).startFeed(slotName())
	s := f.open(f.start)
	open, err := f.SQL.Begin()
	f.check(err)
	defer func() { _ = open.Rollback() }()
	for _, step := range []struct {
		write func()
		want  []string
	}{
		{func() { f.Exec(t, "SET LOCAL synchronous_commit = off; INSERT INTO a VALUES (1, 'unflushed')") }, []string{"insert 1|unflushed"}},
		{func() { f.Exec(t, "SELECT pg_switch_wal()") }, nil},
		{func() { _, err = open.Exec("INSERT INTO a VALUES (2, 'late')") }, nil},
		{func() { f.Exec(t, "INSERT INTO a VALUES (3, 'early')") }, []string{"insert 3|early"}},
		{func() { err = open.Commit() }, []string{"insert 2|late"}},
	} {
		step.write()
		f.check(err)
		changes, _, err := f.drain(s)
		f.check(err)
		same(t, "changes", shown(changes), step.want)
	}
}

func TestFeedStartsAgainAfterEachKindOfGap(t *testing.T) {
	for _, c := range []struct{ damage, reason string }{
		{"SELECT pg_drop_replication_slot('FEED')", "does not exist"},
		{"SELECT pg_replication_slot_advance('FEED', pg_current_wal_lsn())", "past"},
		{"DROP PUBLICATION FEED", "has not covered"},
		{"ALTER PUBLICATION FEED DROP TABLE a; ALTER PUBLICATION FEED ADD TABLE a", "has not covered"},
		{"DROP TABLE a; " + strings.Join(fedTable, "; "), "has not covered"},
		{"ALTER TABLE a REPLICA IDENTITY DEFAULT; DELETE FROM a; " + fedTable[1], "REPLICA IDENTITY FULL"},
		{"ALTER TABLE a ADD w int DEFAULT 1", `column "w" was added`},
		{"ALTER TABLE a RENAME v TO w", `column "w" was added or renamed`},
		{"ALTER TABLE a ALTER v TYPE int USING 0", `column "v" was altered`},
	} {
		t.Run(c.damage, func(t *testing.T) {
			f := newFixture(t, fedTable...).startFeed(slotName())
			f.Exec(t, "INSERT INTO a VALUES (1, 'lost')", strings.ReplaceAll(c.damage, "FEED", f.name))
			f = f.describedAnew()
			f.wantGap(c.reason)
			f.restart()
			f.Exec(t, "TRUNCATE a")
			f.want(f.start, "truncate")
		})
	}
}

func TestFeedTellsAStaleSourceFromAnOldLog(t *testing.T) {
	f := newFixture(t, append(fedTable, "ALTER TABLE a ADD gone int")...).startFeed(slotName())
	f.Exec(t, "INSERT INTO a VALUES (1, 'a', 5); ALTER TABLE a ADD w int; INSERT INTO a VALUES (2, 'b', 6, 7)")
	changes, err := f.since(f.start)
	if !errors.Is(err, connector.ErrReshaped) || !slices.Equal(shown(changes), []string{"insert 1|a|5"}) {
		t.Fatalf("got %v and %v", shown(changes), err)
	}
	f.describedAnew().want(f.start, "insert 1|a|5|NULL", "insert 2|b|6|7")
	f.Exec(t, "ALTER TABLE a DROP gone, ALTER id TYPE bigint, ALTER v TYPE varchar(9)", "INSERT INTO a VALUES (3, 'c', 8)")
	f.describedAnew().want(changes[0].Position, "insert 2|b|7", "insert 3|c|8")
}

func TestFeedNoticesThatItsTableWasReplaced(t *testing.T) {
	plain := newFixture(t, fedTable...)
	f := plain.impatient(plain.URL).startFeed(slotName())
	s := f.open(f.start)
	f.Exec(t, "ALTER TABLE a RENAME TO b; CREATE TABLE a (LIKE b)")
	if err := f.failureOf(s); !errors.Is(err, connector.ErrReshaped) {
		t.Error(err)
	}
}

func TestFeedEndsAStalledStreamAndFreesItsSlot(t *testing.T) {
	plain := newFixture(t, fedTable...)
	address, silence := plain.relay()
	f := plain.impatient(address).startFeed(slotName())
	s := f.open(f.start)
	s.(*stream).recheck.Stop() // or a connection of the pool might meet the stall first
	silence()
	f.Exec(t, "INSERT INTO a VALUES (1, 'a')")
	wantError(t, f.failureOf(s), connector.Transient, "stalled")
	s.Close()
	f.db.(*database).pool.Reset()
	f.check(f.db.Ping(t.Context(), 1))
	f.await("SELECT count(*) FROM pg_replication_slots WHERE NOT active AND slot_name = '" + f.name + "'")
	f.want(f.start, "insert 1|a")
}

func TestFeedAllocatesNothingForAChange(t *testing.T) {
	f := newFixture(t, "CREATE TABLE a (id int, f float8, n numeric, u uuid, b bytea, at timestamptz, m money, v text)", fedTable[1]).startFeed(slotName())
	f.Exec(t, "DO $$ BEGIN FOR i IN 1..3000 LOOP INSERT INTO a VALUES (i, random(), i, gen_random_uuid(), 'ab', now(), 1, 'v'); COMMIT; END LOOP; END $$")
	s, inserts := f.open(f.start), 0
	allocations := testing.AllocsPerRun(2999, func() {
		for before := inserts; inserts == before; {
			c, err := s.Next(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if c.Kind == connector.Insert {
				inserts++
			}
		}
	})
	if allocations > 0 {
		t.Errorf("a change takes %v allocations", allocations)
	}
}
