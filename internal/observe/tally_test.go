package observe

import (
	"testing"
	"time"
)

func TestDecayIsNoticedOnlyInALongLoadThatHalves(t *testing.T) {
	load := func(writes int, slowing time.Duration) (all []write) {
		for n := range writes {
			all = append(all, write{10_000, time.Second + time.Duration(n)*slowing})
		}
		return all
	}
	_, _, steady := decay(load(100, time.Millisecond))
	_, _, short := decay(load(5, time.Second))
	if first, last, decayed := decay(load(100, 50*time.Millisecond)); !decayed || steady || short || last > first/4 {
		t.Errorf("decayed %v from %v to %v, steady %v, short %v", decayed, first, last, steady, short)
	}
}
