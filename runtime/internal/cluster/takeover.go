package cluster

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
)

// AwaitSuccession returns once no Java worker is in the group. One that has crashed stays a member
// until its session runs out, so only those that outlast that are taken to be alive.
func (c *Cluster) AwaitSuccession(ctx context.Context) error {
	observer, err := kafka.NewObserver(c.worker.Client())
	if err != nil {
		return err
	}
	defer observer.Close()
	id, deadline := c.worker.String("group.id"), time.Now().Add(c.worker.Millis("session.timeout.ms")+2*time.Second)
	for first := true; ; first = false {
		switch facts, err := observer.AwaitGroup(ctx, id); {
		case err != nil || !facts.Foreign:
			return err
		case time.Now().After(deadline):
			return kafka.Mixed(id, facts.Members)
		case first:
			c.log.Warn("the group has Java workers; waiting one session.timeout.ms in case they have crashed")
		}
		if err := backoff.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}
