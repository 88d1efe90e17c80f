package connector

import (
	"context"
	"regexp"
)

// Driver is how a database's package makes itself known. Package open lists them.
type Driver struct {
	// URLs matches those that Open takes, and Example shows a user their form.
	URLs    *regexp.Regexp
	Example string
	Open    func(ctx context.Context, url string, options Options) (Database, error)
}
