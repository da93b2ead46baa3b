package herd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// ours reports whether a stored connector is of a class that we have. Others, such as a Java
// cluster's sinks, are left alone.
func (h *Herd) ours(c store.Connector) bool {
	_, ok := h.Worker.Source(c.Settings["connector.class"])
	return ok
}

// takeOver opens the topics, unless Java workers are using them or a connector in them would come to
// a standstill unnoticed.
func (h *Herd) takeOver(ctx context.Context) error {
	if err := h.cluster.AwaitSuccession(ctx); err != nil {
		return err
	}
	if err := h.openTopics(ctx); err != nil {
		return err
	}
	var others []string
	for name, c := range h.configs.All() {
		if !h.ours(c) {
			others = append(others, name+" ("+c.Settings["connector.class"]+")")
		}
	}
	if slices.Sort(others); len(others) == 0 {
		return nil
	}
	if h.Worker.String(setup.UnknownKey) == "ignore" {
		h.log.Warn("these connectors do not run here, and their records are left as they are", "connectors", strings.Join(others, ", "))
		return nil
	}
	return fmt.Errorf("topic %s holds connectors that Tidemark cannot run: %s; move the JDBC sources to a cluster of their own with tidemark migrate, "+
		"or start with --force (%s=ignore) to leave these stored and not running", h.Worker.Topic("config").Name, strings.Join(others, ", "), setup.UnknownKey)
}
