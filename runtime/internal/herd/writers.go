package herd

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/runtime/internal/store"
)

// writers returns the settings, by name, of the connectors other than self that write to a topic and are not stopped.
func (h *Herd) writers(ctx context.Context, self, topic string) (map[string]map[string]string, error) {
	if err := h.statuses.Sync(ctx); err != nil {
		return nil, err
	}
	others := map[string]map[string]string{}
	for name, c := range h.configs.All() {
		if name != self && c.Target != store.Stopped && slices.Contains(h.statuses.Topics(name), topic) {
			others[name] = c.Settings
		}
	}
	return others, nil
}
