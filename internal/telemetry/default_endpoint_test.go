package telemetry_test

import (
	"errors"
	"net"
	"os"
	"syscall"
	"testing"

	"deltasync/internal/telemetry/telemetrytest"
	"deltasync/sync"
)

// holdLocalhost takes a port on every address of localhost, so that nothing sent
// there can reach a collector that the test did not start.
func holdLocalhost(t *testing.T, port string) (listeners []net.Listener) {
	hosts, err := net.LookupHost("localhost")
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range hosts {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
		switch {
		case errors.Is(err, syscall.EADDRNOTAVAIL), errors.Is(err, syscall.EAFNOSUPPORT): // IPv6 is off
		case err != nil && os.Getenv("CI") == "":
			t.Skipf("the default port is not free: %v", err)
		case err != nil:
			t.Fatal(err)
		default:
			t.Cleanup(func() { _ = listener.Close() })
			listeners = append(listeners, listener)
		}
	}
	return listeners
}

func TestAnExporterWithNoEndpointReachesAPlainCollectorOnTheDefaultPort(t *testing.T) {
	for port, c := range map[string]struct {
		protocol string
		env      []string
	}{
		"4318": {protocol: "http/protobuf"},
		// gRPC would otherwise ask the name server for the service's settings.
		"4317": {"grpc", []string{"OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "GRPC_ENABLE_TXT_SERVICE_CONFIG=false"}},
	} {
		t.Run(c.protocol, func(t *testing.T) {
			s := smallScene(t)
			collector := telemetrytest.CollectOn(c.protocol, holdLocalhost(t, port)...)
			defer collector.Close()
			s.run(sync.OK, append(c.env, "OTEL_TRACES_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_INSECURE=false"))
			if len(collector.Spans()) > 0 {
				t.Error("spans were sent in plain text although TLS was asked for")
			}
			if _, log := s.run(sync.OK, append(c.env, "OTEL_TRACES_EXPORTER=otlp")); len(collector.Spans()) == 0 {
				t.Errorf("no span arrived; log %q", log)
			}
			if _, log := s.run(sync.OK, append(c.env, "OTEL_METRICS_EXPORTER=otlp")); collector.Metric("deltasync_rows") == nil {
				t.Errorf("no metric arrived; log %q", log)
			}
		})
	}
}
