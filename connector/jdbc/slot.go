package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
)

var _ outlet.Keeper = (*source)(nil)

// slotLook is how often a slot's size is looked at, at least.
const slotLook = 15 * time.Second

// Keep implements outlet.Keeper. It drops a slot that keeps too much. A task that wants one makes another, and
// its tables owe a sweep.
func (s *source) Keep(ctx context.Context, env connector.Environment) {
	for faulty := false; ctx.Err() == nil; {
		pause, err := s.boundSlot(ctx, env)
		if err != nil && !faulty && ctx.Err() == nil {
			env.Logger().Warn("cannot look at the replication slot; retrying", "error", err)
		}
		if faulty = err != nil; pause == 0 {
			return
		}
		_ = backoff.Sleep(ctx, pause)
	}
}

// boundSlot returns the pause before the next look, or 0 if there is no slot to look at.
func (s *source) boundSlot(ctx context.Context, env connector.Environment) (pause time.Duration, err error) {
	c, err := s.parse(env)
	if err != nil {
		return slotLook, err
	}
	database, slotted := c.Database.(dialect.Slotted)
	if !slotted || !c.Capture.Log {
		return 0, nil
	}
	slot := c.Capture.Names.Slot
	dropped, err := database.BoundSlot(ctx, slot, c.Capture.MostRetained)
	if dropped && err == nil {
		env.Logger().Warn("the replication slot kept more of the log than capture.slot.max.bytes, and has been dropped; sweeps will send what differs", "slot", slot)
	}
	return max(min(slotLook, c.Pace.Catalog), time.Millisecond), err
}

// Release implements outlet.Keeper.
func (s *source) Release(ctx context.Context, env connector.Environment) error {
	c, err := s.parse(env)
	if err != nil {
		return fmt.Errorf("the connector's replication slot, if it has one, must be dropped by hand: %w", err)
	}
	database, slotted := c.Database.(dialect.Slotted)
	if !slotted || !c.Capture.Log {
		return nil
	}
	slot := c.Capture.Names.Slot
	_, err = database.DropSlot(ctx, slot)
	switch {
	case errors.Is(err, dialect.ErrSlotInUse):
		return fmt.Errorf("the replication slot is left in place: %w. If nothing else should read it, run this SQL: %s", err, database.DropSlotSQL(slot))
	case err != nil:
		return fmt.Errorf("the connector's replication slot retains the log until this SQL is run: %s It could not be dropped: %w", database.DropSlotSQL(slot), err)
	}
	return nil
}
