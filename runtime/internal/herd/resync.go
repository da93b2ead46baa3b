package herd

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// Resync has a table that is read on this worker send some rows again.
func (h *Herd) Resync(ctx context.Context, id store.Unit, table string, request progress.ResyncRequest) (connector.Resync, error) {
	h.mu.Lock()
	u := h.units[id]
	h.mu.Unlock()
	if u == nil || u.task.Load() == nil {
		return connector.Resync{}, ErrElsewhere
	}
	accepted, err := u.task.Load().Resend(ctx, table, request)
	if errors.Is(err, outlet.ErrRefused) {
		err = Invalid("%v", err)
	}
	return accepted, err
}
