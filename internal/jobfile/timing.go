package jobfile

import (
	"errors"
	"strings"
	"time"

	"deltasync/internal/schedule"
)

func cronLine(text string) (string, error) {
	_, err := schedule.Parse(text)
	return strings.Join(strings.Fields(text), " "), err
}

func interval(text string) (time.Duration, error) {
	duration, err := ParseDuration(text)
	if err != nil || duration == 0 {
		return 0, errors.New("must be a duration above 0, such as 10s, 5m or 24h")
	}
	return duration, nil
}
