package herd

import (
	"sync"

	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/setup"
)

var _ outlet.Planner = (*planner)(nil)

// planner is the environment in which a connector plans its tasks.
type planner struct {
	*setup.Connector
	herd *Herd
	unit *unit

	// mu guards shown, the wait that was last put in the unit's status.
	mu    sync.Mutex
	shown *string
}

func (p *planner) Stored() (settings map[string]string, tasks []map[string]string) {
	stored, _ := p.herd.configs.Get(p.String("name"))
	return p.unit.order.settings, stored.Tasks
}

// Waiting leaves alone a fault that is being shown, which says more.
func (p *planner) Waiting(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var text *string
	if what != "" {
		text = new("the search for tables is waiting for " + p.Redact(what))
	}
	if p.unit.stall.CompareAndSwap(p.shown, text) {
		p.shown = text
	} else {
		p.shown = nil
	}
}
