package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"testing"
	"time"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

func TestWireLoad(t *testing.T) {
	db := connectTo(t, taped(t, "CREATE TABLE History (Id int NOT NULL PRIMARY KEY, Name varchar(9), Price decimal(30,2) CHECK (Price > 0), At datetime)").String())
	d := must(db.Destination(t.Context(), connector.Into{Table: "history"}))(t)
	columns := d.Shape().Columns
	equal(t, joined(columns, func(_ int, c table.Column) string { return c.Name + " " + c.Type.Native }),
		"Id int, Name varchar(9), Price decimal(30,2), At datetime")
	equal(t, d.Shape().Indexes[0].Primary, true)

	check(t, insertLines(t, d, "1|Müller|5|2026-01-02 10:00:00.002", "2||NULL|NULL"))
	wantError(t, insertLines(t, d, "3|x|-1|NULL"), connector.Refused, "547")
	wantError(t, insertLines(t, d, "1|x|1|NULL"), connector.Duplicate, "2627")

	keys := connector.Keys{Columns: columns[1:2], Rows: rowsOf(t, columns[1:2], "MÜLLER", "x")}
	equal(t, fmt.Sprint(must(d.Probe(t.Context(), keys, nil))(t)), "[true false]")
	src := must(db.Source(t.Context(), connector.From{Query: "SELECT Id, Name, Price, At FROM History ORDER BY Id"}))(t)
	equal(t, readLines(t, src, connector.Selection{}), "1|Müller|5.00|2026-01-02 10:00:00.003;2||NULL|NULL")
}

func TestWireLock(t *testing.T) {
	db := connectTo(t, taped(t, "CREATE TABLE History (Id int)").String())
	d := must(db.Destination(t.Context(), connector.Into{Table: "History"}))(t)
	lock := must(d.Lock(t.Context()))(t)
	_, err := d.Lock(t.Context())
	equal(t, errors.Is(err, connector.ErrLocked), true)
	check(t, lock.Keep(t.Context()))
	lock.Release()
	must(d.Lock(t.Context()))(t).Release()
}

func TestWireWrongPassword(t *testing.T) {
	address := taped(t)
	address.User = url.UserPassword("nobody", "wrong")
	_, err := Open(t.Context(), address.String(), connector.Options{})
	wantError(t, err, connector.Fatal, "nobody")
}

func TestSilentServers(t *testing.T) {
	silent := "sqlserver://" + listen(t, func(_ int, client net.Conn) { _, _ = io.Copy(io.Discard, client) })
	_, err := open(t.Context(), silent, connector.Options{}, 8*time.Millisecond)
	wantError(t, err, connector.Transient, "stalled")

	ctx, cancel := context.WithCancel(t.Context())
	_, err = Open(ctx, "sqlserver://"+listen(t, func(_ int, client net.Conn) {
		cancel()
		_, _ = io.Copy(io.Discard, client)
	}), connector.Options{})
	equal(t, errors.Is(err, context.Canceled), true)

	_, err = Open(t.Context(), "sqlserver://"+listen(t, func(int, net.Conn) {}), connector.Options{})
	wantError(t, err, connector.Transient, "lost the connection")
}

func TestPatienceDoublesAfterEachStall(t *testing.T) {
	p := silenceTimeout{first: time.Minute}
	equal(t, fmt.Sprint(p.expired(time.Second), p.expired(time.Minute), p.expired(time.Minute), p.expired(2*time.Minute)),
		"false true false true")
}
