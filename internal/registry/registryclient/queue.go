package registryclient

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector"
)

// lookUpsAtOnce bounds the requests with which waiting registrations find out that they are not needed.
const lookUpsAtOnce = 8

// queue has registrations take turns. A registry stores one schema at a time, and Apicurio makes
// simultaneous ones wait for seconds and then fails them, so that a few dozen new tables never get through.
type queue struct{ writing, looking *semaphore.Weighted }

func newQueue() *queue { return &queue{semaphore.NewWeighted(1), semaphore.NewWeighted(lookUpsAtOnce)} }

// Queues holds a queue of registrations for each registry. The zero value is ready, and safe for concurrent use.
type Queues struct{ byURL sync.Map }

// Join has a client that is not yet in use take turns with the others of its registry.
func (q *Queues) Join(c *Client) {
	if len(c.servers) > 0 {
		shared, _ := q.byURL.LoadOrStore(c.servers[0].url, c.queue)
		c.queue = shared.(*queue)
	}
}

// Register adds a schema to a subject, unless it is there already.
func (c *Client) Register(ctx context.Context, subject, text string, normalize bool) (Schema, error) {
	if !c.queue.writing.TryAcquire(1) {
		// After a restart all schemas are there, and need not wait for each other.
		if found, ok := c.registered(ctx, subject, text, normalize); ok {
			return found, nil
		}
		if err := c.queue.writing.Acquire(ctx, 1); err != nil {
			return Schema{}, connector.Retriable(fmt.Errorf("gave up waiting for a turn at the registry: %w", err))
		}
	}
	defer c.queue.writing.Release(1)
	return c.fetch(ctx, request{subjectPath(subject, "/versions?normalize=%t", normalize), text})
}

// registered leaves any fault for the registration to report.
func (c *Client) registered(ctx context.Context, subject, text string, normalize bool) (Schema, bool) {
	if c.queue.looking.Acquire(ctx, 1) != nil {
		return Schema{}, false
	}
	defer c.queue.looking.Release(1)
	found, err := c.LookUp(ctx, subject, text, normalize)
	return found, err == nil
}
