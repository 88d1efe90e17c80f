package main

import (
	"runtime/debug"
	"testing"

	"deltasync/sync"
)

func TestTheMemoryLimitFollowsTheBudgetUnlessTheUserSetOne(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, c := range []struct {
		variable     string
		budget, want int64
	}{
		{"", 0, 576 << 20},
		{"", 256 << 20, 320 << 20},
		{"1GiB", 256 << 20, 1 << 30},
	} {
		t.Setenv("GOMEMLIMIT", c.variable)
		debug.SetMemoryLimit(1 << 30)
		limitMemory(1, sync.Job{Memory: c.budget})
		if got := debug.SetMemoryLimit(-1); got != c.want {
			t.Errorf("%+v: the limit is %d", c, got)
		}
	}
	t.Setenv("GOMEMLIMIT", "")
	limitMemory(2, sync.Job{Memory: 1 << 30}, sync.Job{Memory: 1 << 20}, sync.Job{})
	if got := debug.SetMemoryLimit(-1); got != (1024+512+64)<<20 {
		t.Errorf("the limit for two jobs of three is %d", got)
	}
}
