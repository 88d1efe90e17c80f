package main

import (
	"strings"
	"testing"
	"time"

	"deltasync/internal/report"
	"deltasync/sync"
)

func TestStatusShowsWhatASlotCosts(t *testing.T) {
	for want, slot := range map[string]report.Slot{
		"slot ds_a holds 3.0 MiB of WAL on the source to retire it SELECT 1; SELECT 2;": {Name: "ds_a", WALBytes: 3 << 20, Retire: "SELECT 1;\nSELECT 2;"},
		"slot none; the next run creates it":                                            {Name: "ds_a"},
		"slot ds_a could not be read: no route":                                         {Name: "ds_a", Error: "no route"},
	} {
		var p page
		historyText(&p, sync.History{Job: "a", Position: "0/16B", SweptAt: time.Unix(60, 0), Slot: &slot})
		want = "a: no runs yet position 0/16B last sweep 1970-01-01 00:01:00 UTC " + want
		if got := strings.Join(strings.Fields(p.String()), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyARunThatHasRangesCountsThem(t *testing.T) {
	for want, run := range map[string]report.PastRun{
		"-": {Pass: "feed"}, "2/?": {Pass: "sweep", RangesDone: 2}, "2/1,000": {Pass: "cursor", RangesDone: 2, Ranges: 1000},
	} {
		if got := rangesText(run); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
