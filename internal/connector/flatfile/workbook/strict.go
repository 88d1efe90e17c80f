package workbook

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"deltasync/internal/connector/flatfile/record"
)

var (
	duration = regexp.MustCompile(`^P(?:(\d{1,6})D)?(?:T(?:(\d{1,7})H)?(?:(\d{1,9})M)?(?:(\d{1,11}(?:\.\d+)?)S)?)?$`)
	// noise matches more decimals than any clock has, which come of Excel's floats.
	noise = regexp.MustCompile(`\.\d{10,}$`)
)

const (
	clockLayout  = "15:04:05.999999999"
	momentLayout = time.DateOnly + " " + clockLayout
)

// appendISO appends a date, time or duration that Strict Open XML stores in ISO 8601,
// as the same cell of an ordinary workbook arrives.
func appendISO(dst []byte, stored string, f format) ([]byte, record.Form) {
	if parts := duration.FindStringSubmatch(stored); parts != nil {
		var seconds float64
		for i, unit := range []float64{86400, 3600, 60, 1} {
			n, _ := strconv.ParseFloat(parts[i+1], 64) // a part that is left out is 0
			seconds += n * unit
		}
		if seconds >= 86400 {
			return appendElapsed(dst, seconds), record.Bare
		}
		return time.Time{}.Add(time.Duration(seconds*1e9)).Round(time.Millisecond).AppendFormat(dst, clockLayout), record.Moment
	}
	text := strings.Replace(strings.Trim(stored, "TZ"), "T", " ", 1)
	// A time of day may stand on the day from which Excel counts.
	if day, clock, ok := strings.Cut(text, " "); ok && f.clock && !f.date && (day == "1899-12-30" || day == "1899-12-31") {
		text = clock
	}
	for _, layout := range []string{clockLayout, momentLayout} {
		t, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		if noise.MatchString(text) {
			t = t.Round(time.Millisecond)
		}
		return t.AppendFormat(dst, layout), record.Moment
	}
	return append(dst, text...), record.Moment
}
