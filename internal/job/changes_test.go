package job

import (
	"testing"
	"time"
)

func TestASweepIsDue(t *testing.T) {
	last := time.Date(2026, 1, 30, 2, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		sweep        Sweep
		before, from time.Duration
	}{
		{Sweep{}, 23 * time.Hour, 24*time.Hour - time.Minute},
		{Sweep{Every: time.Hour}, 58 * time.Minute, time.Hour},
		{Sweep{Cron: "CRON_TZ=Asia/Tokyo 0 12 * * *"}, 59 * time.Minute, time.Hour},
	} {
		if c.sweep.Due(last, last.Add(c.before)) || !c.sweep.Due(last, last.Add(c.from)) {
			t.Errorf("%+v should fall due between %v and %v", c.sweep, c.before, c.from)
		}
	}
	if (Sweep{Never: true}).Due(last, last.AddDate(10, 0, 0)) {
		t.Error("never fell due")
	}
}
