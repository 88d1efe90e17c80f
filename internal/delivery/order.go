package delivery

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var digits = regexp.MustCompile(`\d+`)

// Compare orders file names without regard to case, and their numbers by value, so
// that 9.csv comes before 10.csv.
func Compare(a, b string) int {
	return cmp.Or(strings.Compare(sortable(a), sortable(b)), strings.Compare(a, b))
}

func sortable(name string) string {
	return digits.ReplaceAllStringFunc(strings.ToLower(name), func(number string) string {
		number = strings.TrimLeft(number, "0")
		return fmt.Sprintf("%03d%s", len(number), number)
	})
}

var (
	dateLike   = regexp.MustCompile(`\d\d?[-_. ](\d\d?|[A-Za-z]{3})[-_. ]\d{4}|\d\d[A-Za-z]{3}\d{4}|\d{8,}`)
	separators = strings.NewReplacer("_", "-", ".", "-", " ", "-")
)

// checkDates fails for two names, in order, whose dates end with the year and may
// run the other way.
func checkDates(first, second string) error {
	for _, layout := range []string{"2-1-2006", "1-2-2006", "2-Jan-2006", "02Jan2006", "02012006", "01022006"} {
		a, errA := time.Parse(layout, separators.Replace(dateLike.FindString(first)))
		b, errB := time.Parse(layout, separators.Replace(dateLike.FindString(second)))
		// 20110131 is no day of the year 131.
		if errA == nil && errB == nil && a.After(b) && b.Year() >= 1900 {
			return fmt.Errorf("source.each_file: %s would be applied before %s, but the dates in their names may run the other way; write the year first, as in 2026-01-31", first, second)
		}
	}
	return nil
}
