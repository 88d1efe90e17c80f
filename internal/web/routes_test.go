package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"deltasync/internal/serve/board"
)

func ask(handler http.Handler, method, host, path string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Host = host
	handler.ServeHTTP(answer, request)
	return answer
}

func site(jobs *board.Board, loopback bool) http.Handler {
	return guard(routes(jobs, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/plain") })), loopback)
}

func TestRoutesOnlyRead(t *testing.T) {
	var jobs board.Board
	jobs.Publish(board.Serving, nil)
	for path, kind := range map[string]string{
		"/": "text/html", "/assets/page.js": "text/javascript", "/assets/page.css": "text/css",
		"/api/jobs": "application/json", "/metrics": "text/plain", "/healthz": "text/plain", "/readyz": "text/plain",
	} {
		for _, method := range []string{"GET", "HEAD"} {
			got := ask(site(&jobs, true), method, "localhost", path)
			if got.Code != http.StatusOK || !strings.HasPrefix(got.Header().Get("Content-Type"), kind) ||
				!strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none';") {
				t.Errorf("%s %s: %d, %v", method, path, got.Code, got.Header())
			}
		}
		for _, method := range []string{"POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"} {
			if got := ask(site(&jobs, true), method, "localhost", path); got.Code != http.StatusMethodNotAllowed || got.Header().Get("Allow") != "GET, HEAD" {
				t.Errorf("%s %s: %d, %v", method, path, got.Code, got.Header())
			}
		}
	}
	for _, path := range []string{"/other", "/assets/", "/assets/other.js", "/api/jobs/a"} {
		if got := ask(site(&jobs, true), "GET", "localhost", path); got.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, got.Code)
		}
	}
}

func TestOnLoopbackOnlyALocalHostIsAnswered(t *testing.T) {
	for host, local := range map[string]bool{
		"localhost": true, "LOCALHOST:8080": true, "127.0.0.1:9464": true, "127.0.0.2": true, "[::1]:9464": true, "[::1]": true,
		"": false, "example.com": false, "localhost.example.com": false, "127.0.0.1.example.com:9464": false, "192.0.2.1:9464": false,
	} {
		for _, loopback := range []bool{true, false} {
			want := http.StatusForbidden
			if local || !loopback {
				want = http.StatusOK
			}
			if got := ask(site(new(board.Board), loopback), "GET", host, "/api/jobs"); got.Code != want {
				t.Errorf("%q, loopback %t: %d", host, loopback, got.Code)
			}
		}
	}
}

func TestProbesFollowThePhase(t *testing.T) {
	for phase, want := range map[board.Phase][2]int{
		board.Starting: {200, 503}, board.Serving: {200, 200}, board.Draining: {200, 503}, board.Stuck: {503, 503},
	} {
		var jobs board.Board
		jobs.Publish(phase, nil)
		for i, path := range []string{"/healthz", "/readyz"} {
			if got := ask(site(&jobs, true), "GET", "localhost", path); got.Code != want[i] || got.Body.String() != string(phase)+"\n" {
				t.Errorf("%s while %s: %d %s", path, phase, got.Code, got.Body)
			}
		}
	}
}
