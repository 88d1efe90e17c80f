package sqlserver

import (
	"context"

	"deltasync/internal/connector"
)

// These feeds have nothing to review, since they report what they have missed as
// a gap, and the server keeps nothing under a job's name.

func (*captureFeed) Review(context.Context, connector.Position, string) (connector.Review, error) {
	return connector.Review{}, nil
}

func (*trackingFeed) Review(context.Context, connector.Position, string) (connector.Review, error) {
	return connector.Review{}, nil
}

func (*captureFeed) Name() string  { return "" }
func (*trackingFeed) Name() string { return "" }
