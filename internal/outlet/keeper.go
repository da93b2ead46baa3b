package outlet

import (
	"context"

	"github.com/tidemark/tidemark/connector"
)

// Keeper is a connector.Source whose connectors may hold something on their server that must not be left to grow.
type Keeper interface {
	// Keep watches over it until ctx ends. It runs for each connector that follows a log, even a paused or stopped one.
	Keep(ctx context.Context, env connector.Environment)
	// Release gives it up, once the connector has been deleted or holds something else. It gives the tasks a moment to let go.
	Release(ctx context.Context, env connector.Environment) error
}
