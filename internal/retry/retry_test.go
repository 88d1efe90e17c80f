package retry

import (
	"errors"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/pause"
)

func TestAStopEndsTheWaitForAFaultToPass(t *testing.T) {
	stop := make(chan struct{})
	close(stop)
	err := Do(pause.After(t.Context(), 0, stop), func() error {
		return &connector.Error{Class: connector.Transient, Err: errors.New("the connection was lost")}
	})
	if !errors.Is(err, pause.Err) {
		t.Errorf("got %v", err)
	}
}
