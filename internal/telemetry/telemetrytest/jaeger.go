package telemetrytest

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	trace "go.opentelemetry.io/proto/otlp/trace/v1"
)

// Jaeger is a Jaeger server behind a Collector. The build on conda-forge, 1.31, is
// older than Jaeger's OTLP receiver, so spans are handed on in Zipkin's format.
type Jaeger struct {
	*Collector
	zipkin, query string
}

// StartJaeger starts jaeger-all-in-one for the rest of the test.
func StartJaeger(t testing.TB, protocol string) *Jaeger {
	t.Helper()
	free := []string{FreeAddress(t), FreeAddress(t), FreeAddress(t), FreeAddress(t)}
	j := &Jaeger{zipkin: "http://" + free[0], query: "http://" + free[1]}
	args := []string{
		"--collector.zipkin.host-port=" + free[0], "--query.http-server.host-port=" + free[1],
		"--admin.http.host-port=" + free[2], "--collector.grpc-server.host-port=" + free[3],
	}
	for _, unused := range []string{
		"collector.http-server.", "http-server.", "query.grpc-server.",
		"processor.jaeger-binary.server-", "processor.jaeger-compact.server-", "processor.zipkin-compact.server-",
	} {
		args = append(args, "--"+unused+"host-port=127.0.0.1:0")
	}
	// Jaeger would send spans of its own to the usual port of an agent.
	start(t, "http://"+free[2], "jaeger-all-in-one", []string{"JAEGER_DISABLED=true"}, args...)
	var err error
	if j.Collector, err = Collect(protocol); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.Close)
	return j
}

// Node is a span as Jaeger gives it back.
type Node struct {
	Name, ParentID string
	Tags           map[string]string
	Children       []*Node
}

// Named returns the children that have this name.
func (n *Node) Named(name string) (children []*Node) {
	for _, child := range n.Children {
		if child.Name == name {
			children = append(children, child)
		}
	}
	return children
}

// Trace hands Jaeger a trace that the Collector has, and reads it back. It returns
// the spans whose parent is not in the trace.
func (j *Jaeger) Trace(t testing.TB, id string) (roots []*Node) {
	t.Helper()
	sent := j.handOn(t, id)
	var answer struct {
		Data [1]struct {
			Spans []struct {
				SpanID, OperationName string
				References            [1]struct{ SpanID string }
				Tags                  []struct {
					Key   string
					Value any
				}
			}
		}
	}
	Eventually(t, func() error {
		err := getJSON(j.query+"/api/traces/"+id, &answer)
		if got := len(answer.Data[0].Spans); err == nil && got != sent {
			return fmt.Errorf("got %d of %d spans back", got, sent)
		}
		return err
	})
	nodes := map[string]*Node{}
	for _, span := range answer.Data[0].Spans {
		node := &Node{Name: span.OperationName, ParentID: span.References[0].SpanID, Tags: map[string]string{}}
		for _, tag := range span.Tags {
			node.Tags[tag.Key] = fmt.Sprint(tag.Value)
		}
		nodes[span.SpanID] = node
	}
	for _, node := range nodes {
		if parent := nodes[node.ParentID]; parent != nil {
			parent.Children = append(parent.Children, node)
		} else {
			roots = append(roots, node)
		}
	}
	return roots
}

type zipkinSpan struct {
	TraceID       string            `json:"traceId"`
	ID            string            `json:"id"`
	ParentID      string            `json:"parentId,omitempty"`
	Name          string            `json:"name"`
	Kind          string            `json:"kind,omitempty"`
	Timestamp     uint64            `json:"timestamp"`
	Duration      uint64            `json:"duration"`
	LocalEndpoint map[string]string `json:"localEndpoint"`
	Tags          map[string]string `json:"tags"`
}

func (j *Jaeger) handOn(t testing.TB, traceID string) (sent int) {
	t.Helper()
	var spans []zipkinSpan
	for _, span := range j.Spans() {
		z := zipkinSpan{
			TraceID: hex.EncodeToString(span.TraceId), ID: hex.EncodeToString(span.SpanId), ParentID: hex.EncodeToString(span.ParentSpanId),
			Name: span.Name, Timestamp: span.StartTimeUnixNano / 1000, Duration: max((span.EndTimeUnixNano-span.StartTimeUnixNano)/1000, 1),
			LocalEndpoint: map[string]string{"serviceName": span.Service}, Tags: Attributes(span.Attributes),
		}
		if span.Kind == trace.Span_SPAN_KIND_CLIENT {
			z.Kind = "CLIENT"
		}
		if span.Status.GetCode() == trace.Status_STATUS_CODE_ERROR {
			z.Tags["error"] = "true"
		}
		if z.TraceID == traceID {
			spans = append(spans, z)
		}
	}
	if len(spans) == 0 {
		t.Fatalf("no span of trace %q was sent", traceID)
	}
	body, err := json.Marshal(spans)
	if err == nil {
		_, err = bodyOf(http.Post(j.zipkin+"/api/v2/spans", "application/json", bytes.NewReader(body)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return len(spans)
}
