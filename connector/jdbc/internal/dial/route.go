package dial

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

// AwaitRoute pauses after some tries in a row have gone to another server behind a pooler, or fails once
// the connection's own counts as out of reach. A pooler that takes its servers in turn needs no pause.
// One that prefers the connection last used needs other clients to stir its pool.
func AwaitRoute(ctx context.Context, tries int) error {
	const hasty, most = 10, 40
	if tries == most {
		return connector.Retriable(errors.New("the pooler at this address now leads to another server than the one that was being read; " +
			"if this recurs, connect through an address that leads to one server, or in session mode"))
	}
	if backoff.Sleep(ctx, time.Duration(max(tries-hasty, 0))*time.Millisecond) != nil {
		return Ended(ctx)
	}
	return nil
}
