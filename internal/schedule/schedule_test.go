package schedule_test

import (
	"strings"
	"testing"
	"time"

	"deltasync/internal/schedule"
)

func TestEachTimeOfDayFallsDueOnceWhenTheClocksChange(t *testing.T) {
	// Each list holds a start, and then the times due after it, in UTC.
	for _, c := range [][2]string{
		{"CRON_TZ=Europe/Berlin 30 2 * * *", "03-28T00:00 03-28T01:30 03-29T01:00 03-30T00:30"},
		{"CRON_TZ=Europe/Berlin 30 2 * * *", "10-24T00:00 10-24T00:30 10-25T00:30 10-26T01:30"},
		{"CRON_TZ=Europe/Berlin 30 2 * * *", "10-25T01:10 10-26T01:30"},
		{"CRON_TZ=Europe/Berlin 0,30 2,3 * * *", "03-29T00:00 03-29T01:00 03-29T01:30 03-30T00:00"},
		{"CRON_TZ=America/New_York 30 2 * * *", "03-07T12:00 03-08T07:00 03-09T06:30"},
		{"CRON_TZ=America/New_York 30 1 * * *", "10-31T12:00 11-01T05:30 11-02T06:30"},
		{"CRON_TZ=America/Santiago @daily", "09-05T12:00 09-06T04:00 09-07T03:00"},
		{"CRON_TZ=Australia/Lord_Howe 15 2 * * *", "10-03T00:00 10-03T15:30 10-04T15:15"},
		{"CRON_TZ=Asia/Tokyo 30 2 * * mon", "01-01T00:00 01-04T17:30"},
		// A line for every hour keeps its pace through the repeated one.
		{"CRON_TZ=Europe/Berlin 30 * * * *", "10-25T00:00 10-25T00:30 10-25T01:30 10-25T02:30"},
	} {
		line, err := schedule.Parse(c[0])
		if err != nil {
			t.Fatal(err)
		}
		const layout = "01-02T15:04"
		times := strings.Fields(c[1])
		at, err := time.Parse("2006-"+layout, "2026-"+times[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range times[1:] {
			if at = line.Next(at); at.Format(layout) != want {
				t.Errorf("%s from %s: got %s, want %s", c[0], times[0], at, want)
			}
		}
	}
}

func TestALineWithNoZoneTakesThatOfTheTime(t *testing.T) {
	line, err := schedule.Parse("30 2 * * *")
	if err != nil {
		t.Fatal(err)
	}
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	if got := line.Next(time.Date(2026, 3, 29, 0, 0, 0, 0, berlin)); !got.Equal(time.Date(2026, 3, 29, 3, 0, 0, 0, berlin)) {
		t.Errorf("got %s", got)
	}
}
