package telemetry

import (
	"context"
	"errors"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	api "go.opentelemetry.io/otel/trace"
)

// WithParent returns ctx inside the trace that a scheduler passed in TRACEPARENT
// and TRACESTATE, if it did.
func WithParent(ctx context.Context) context.Context {
	passed := propagation.MapCarrier{"traceparent": strings.TrimSpace(os.Getenv("TRACEPARENT")), "tracestate": os.Getenv("TRACESTATE")}
	ctx = propagation.TraceContext{}.Extract(ctx, passed)
	if passed["traceparent"] != "" && !api.SpanContextFromContext(ctx).IsValid() {
		otel.Handle(errors.New("TRACEPARENT is not a W3C traceparent, so it is ignored"))
	}
	return ctx
}

func startTraces(ctx context.Context, service *resource.Resource) (shutdown, error) {
	protocol, err := traces.protocol()
	if protocol == "" {
		return nil, err
	}
	// With retries, a collector that is down would delay every exit.
	var exporter trace.SpanExporter
	if protocol == "grpc" {
		options := when(traces.plain(), otlptracegrpc.WithInsecure())
		exporter, err = otlptracegrpc.New(ctx, append(options, otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{Enabled: false}))...)
	} else {
		options := when(traces.plain(), otlptracehttp.WithInsecure())
		exporter, err = otlptracehttp.New(ctx, append(options, otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false}))...)
	}
	if err != nil {
		return nil, err
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service))
	otel.SetTracerProvider(provider)
	return provider.Shutdown, nil
}
