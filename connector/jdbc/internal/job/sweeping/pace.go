package sweeping

import (
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
)

// pace decides when a table's sweep takes a step.
//
// A mirror has too many tables for all to contend for the throttle. Each pays for a step afterwards, through its tab.
// Those that have no debt yet would all begin at once, so they do go through the throttle, one at a time.
type pace struct {
	throttle *Throttle
	// tab is nil unless the table is a mirror's. charged is set once that has had a step.
	tab     *feed.Tab
	charged bool
}

// take returns zero if a step may begin, which must then be ended by done, and otherwise when to ask again.
func (p *pace) take() time.Time {
	if !p.charged {
		return p.throttle.take()
	}
	if wait := p.tab.Wait(); wait > 0 {
		return time.Now().Add(wait)
	}
	return time.Time{}
}

// done ends a step. In a mirror, one that belongs to a first load is as free as that is.
func (p *pace) done(o feed.Outcome, share float64, ofLoad bool) {
	if p.tab == nil {
		p.throttle.done(o.Took, share)
		return
	}
	if !p.charged {
		p.throttle.done(o.Took, 1)
	}
	switch {
	case !ofLoad:
		p.tab.Charge(o.Took, o.More)
	case o.More:
		return
	default:
		p.tab.EndLoad(o.Took)
	}
	p.charged = true
}
