package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
)

// Cluster is a task queue on a Temporal server.
type Cluster struct {
	client         client.Client
	address, queue string
	log            *slog.Logger
}

// ErrAddress says that the server is not named as it should be.
var ErrAddress = errors.New("must be HOST:PORT, such as localhost:7233")

// Connect takes the namespace, TLS and an API key from Temporal's own environment
// variables and configuration file.
func Connect(ctx context.Context, address, queue string, logger *slog.Logger) (*Cluster, error) {
	if _, _, err := net.SplitHostPort(address); err != nil || strings.ContainsAny(address, "/@") {
		return nil, ErrAddress
	}
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, fmt.Errorf("the settings for Temporal: %w", err)
	}
	options.HostPort, options.Logger = address, log.NewStructuredLogger(slog.New(warningsOnly{logger.Handler()}))
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w", address, err)
	}
	return &Cluster{c, address, queue, logger}, nil
}

// Close hangs up.
func (c *Cluster) Close() { c.client.Close() }

// warningsOnly drops the SDK's notes, and its echo of each error that a worker has logged whole.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "Activity error." {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
