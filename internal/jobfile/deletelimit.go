package jobfile

import (
	"errors"
	"regexp"
	"strconv"

	"deltasync/sync"
)

var (
	percentage     = regexp.MustCompile(`^\d+(\.\d+)?%$`)
	errDeleteLimit = errors.New("must be a count of keys such as 500, or a share of them from 0% to 100%")
)

func deleteLimit(text string) (*sync.DeleteLimit, error) {
	if percentage.MatchString(text) {
		percent, err := strconv.ParseFloat(text[:len(text)-1], 64)
		if err != nil || percent > 100 {
			return nil, errDeleteLimit
		}
		return &sync.DeleteLimit{Percent: percent}, nil
	}
	keys, err := count[int64](text)
	if err != nil {
		return nil, errDeleteLimit
	}
	return &sync.DeleteLimit{Keys: keys}, nil
}
