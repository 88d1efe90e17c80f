package faulttest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// The directions of a connection, as toxiproxy calls them.
const toServer, toClient = "upstream", "downstream"

// tripwire is a toxic that breaks one direction of a connection at chosen
// packets, which are lost. It leaves all other connections alone.
type tripwire struct {
	direction string
	// trips is asked about each packet, on all connections at once.
	trips func(packet []byte) bool
	// stalls keeps the connection open and silent, instead of closing it.
	stalls  bool
	tripped atomic.Int64
}

// wired is the registered toxic. toxiproxy makes an empty one, so the tripwire comes later.
type wired struct{ wire atomic.Pointer[tripwire] }

func init() { toxics.Register("tripwire", new(wired)) }

func (w *wired) Pipe(stub *toxics.ToxicStub) {
	wire, broken := w.wire.Load(), false
	defer stub.Close()
	for chunk := range stub.Input {
		switch {
		case broken:
		case !wire.trips(chunk.Data):
			stub.Output <- chunk
		default:
			broken = true
			wire.tripped.Add(1)
			if !wire.stalls {
				stub.Close()
			}
		}
	}
}

// throughProxy sends the job's connections through toxiproxy, past a tripwire if there is one.
func (s *scene) throughProxy(wire *tripwire) *toxiproxy.Proxy {
	s.t.Helper()
	address, err := url.Parse(s.db.URL)
	must(s.t, err)
	if s.db.Dialect == "sqlserver" {
		if address.Port() == "" {
			s.t.Skip("the proxy needs a URL with a port")
		}
		// The tripwires read the packets.
		settings := address.Query()
		settings.Set("encrypt", "disable")
		address.RawQuery = settings.Encode()
	}
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "database", net.JoinHostPort("127.0.0.1", "0"), address.Host)
	if wire != nil {
		added, err := proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "tripwire", "stream": %q}`, wire.direction)))
		must(s.t, err)
		added.Toxic.(*wired).wire.Store(wire)
	}
	must(s.t, proxy.Start())
	s.t.Cleanup(proxy.Stop)
	address.Host = proxy.Listen
	s.describe(job{url: address.String(), settings: smallRanges})
	return proxy
}

// isCommit recognises a request to commit, or the answer that confirms one, in
// PostgreSQL's protocol and in TDS.
func isCommit(packet []byte) bool {
	const (
		header                    = 8
		reply, transactionManager = 0x04, 0x0E
		commitRequest             = 7
		// committed starts the ENVCHANGE token of a commit, which Babelfish sends after a DONE.
		committed = "\xE3\x0B\x00\x09\x00\x08"
	)
	switch {
	case bytes.Contains(packet, []byte("set_config")):
		// A login commits only its settings.
		return false
	case bytes.Contains(packet, []byte("\x00\x00\x00\x0bCOMMIT\x00")), bytes.Contains(packet, []byte("P\x00\x00\x00\x0e\x00COMMIT\x00")):
		return true
	case len(packet) < header+4:
		return false
	case packet[0] == transactionManager:
		request := header + int(binary.LittleEndian.Uint32(packet[header:]))
		return request < len(packet) && packet[request] == commitRequest
	}
	return packet[0] == reply && bytes.Contains(packet, []byte(committed))
}

// hasRows recognises the scene's rows on their way from the source or to the destination.
// SQL Server sends them in UTF-16.
func hasRows(packet []byte) bool {
	return bytes.Contains(packet, []byte("aisle")) || bytes.Contains(packet, []byte("a\x00i\x00s\x00l\x00e\x00"))
}

// numbered picks among the packets of one kind by their number, from 1 on.
func numbered(kind func([]byte) bool, pick func(n int64) bool) func([]byte) bool {
	var seen atomic.Int64
	return func(packet []byte) bool { return kind(packet) && pick(seen.Add(1)) }
}
