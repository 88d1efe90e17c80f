package cluster

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"deltasync/internal/spread"
	"deltasync/internal/testdb"
	"deltasync/sync"
)

func TestALongPlanGoesOnInNewHistories(t *testing.T) {
	server, err := testdb.StartTemporal()
	if errors.Is(err, testdb.ErrNoTemporal) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	c, err := Connect(t.Context(), server.Address, "test", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	var times [101]atomic.Int64
	w := worker.New(c.client, c.queue, worker.Options{})
	w.RegisterWorkflowWithOptions(spreadRanges, workflow.RegisterOptions{Name: rangesWorkflow})
	w.RegisterActivityWithOptions(func(_ context.Context, _ input, share spread.Share) (sync.Summary, error) {
		for n := share.First; n <= share.Last; n++ {
			times[n].Add(1)
		}
		return sync.Summary{Inserted: int64(share.Last - share.First + 1)}, nil
	}, activity.RegisterOptions{Name: rangeActivity})
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	defer w.Stop()

	const perHistory = 5
	var result rangesResult
	all := rangesInput{Common: input{HeartbeatTimeout: time.Minute}, Share: spread.Share{First: 1, Last: 100, Step: 3}, PerHistory: perHistory}
	if err := execute(t.Context(), c, "long", rangesWorkflow, all, &result); err != nil || result.Sum.Inserted != 100 {
		t.Fatalf("it counted %d, error %v", result.Sum.Inserted, err)
	}
	for n := 1; n < len(times); n++ {
		if times[n].Load() != 1 {
			t.Errorf("range %d was done %d times", n, times[n].Load())
		}
	}
	last, err := c.client.DescribeWorkflow(t.Context(), "long", "")
	if err != nil {
		t.Fatal(err)
	}
	if events := last.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength(); events > 6*perHistory+5 {
		t.Errorf("the last history has %d events", events)
	}
}

func TestAnAddressIsOnlyAHostAndAPort(t *testing.T) {
	for _, address := range []string{"", "localhost", "http://localhost:7233", "user@localhost:7233"} {
		if _, err := Connect(t.Context(), address, "test", slog.Default()); !errors.Is(err, ErrAddress) {
			t.Errorf("%q gave %v", address, err)
		}
	}
}
