package doctor

import (
	"testing"
	"time"

	"deltasync/internal/resolve"
	"deltasync/internal/table"
)

func TestDoctorNamesNoBottleneckInARunThatTakesNoTime(t *testing.T) {
	d := &doctor{job: &resolve.Job{Chunk: &table.Column{}}}
	d.judge(&sample{read: 101, keysRead: 101, absent: 101, allKeys: true, written: 101, fetch: time.Millisecond, write: 3 * time.Millisecond})
	if d.result.Bottleneck != "" || d.result.Advice != "" {
		t.Errorf("got %+v", d.result)
	}
}
