package telemetry

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// signal is a kind of telemetry, as the OTEL_* variables spell it.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

// protocol returns how the signal is sent over OTLP, or "" when it is not.
func (s signal) protocol() (string, error) {
	off := func(why string) (string, error) {
		return "", fmt.Errorf("no %s are sent, because %s", strings.ToLower(string(s)), why)
	}
	variable := "OTEL_" + string(s) + "_EXPORTER"
	exporter, endpoint := word(variable), s.setting("ENDPOINT")
	switch {
	case word("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return "", nil
	case s == metrics && exporter == "prometheus": // a scrape needs no setting
		return "", nil
	case exporter != "" && exporter != "otlp":
		return off(variable + " must be otlp or none")
	case endpoint != "" && !strings.Contains(endpoint, "://"):
		return off("the OTLP endpoint must be a URL, such as http://collector:4318")
	}
	switch protocol := cmp.Or(s.setting("PROTOCOL"), "http/protobuf"); protocol {
	case "grpc", "http/protobuf", "http/json":
		return protocol, nil
	}
	return off("the OTLP protocol must be grpc, http/protobuf or http/json")
}

// plain reports whether the signal goes to the default endpoint, which the
// specification gives as http://localhost. The exporters would use TLS there.
func (s signal) plain() bool {
	return s.setting("ENDPOINT") == "" && s.setting("INSECURE") == "" && s.setting("CERTIFICATE") == ""
}

// when returns the option if it is wanted.
func when[Option any](wanted bool, option Option) []Option {
	if wanted {
		return []Option{option}
	}
	return nil
}

// setting prefers the signal's own variable to the one for all signals.
func (s signal) setting(name string) string {
	return cmp.Or(word("OTEL_EXPORTER_OTLP_"+string(s)+"_"+name), word("OTEL_EXPORTER_OTLP_"+name))
}

func word(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
