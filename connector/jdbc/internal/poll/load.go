package poll

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/connector"
)

// errBehind is for a server that may lack rows whose keys a load would pass.
var errBehind = connector.Retriable(errors.New("the first load began on another server behind this address, and this one has not caught up with it; " +
	"the load goes on once this one shows a newer row, or is known to be a primary"))

// load is how far a first load in key order has come.
//
// It sends each key once, if its timestamp is at or below through. A row that changes meanwhile gets a higher one, and is
// left to the polls, which begin when the load has ended. Until then the cursor stays where it began, and top is the
// highest value sent. A row that commits behind the load lies above the floor, where the window finds it.
type load struct {
	active         bool
	through, floor int64
	after          Key
	// server has shown every row through the floor. spelling is the Config's that after was written under.
	server, spelling uint32
}

// beginLoad starts one, if nothing has been sent and some row shows what is settled.
func (p *Poller) beginLoad(ctx context.Context, t *turn) error {
	atOrigin := p.position == position{cursor: p.config.Origin, top: p.config.Origin}
	isFirstTurn := p.backlog && p.keys == nil
	if !p.config.KeyOrder || p.config.Stateless || !atOrigin || !isFirstTurn {
		return nil
	}
	horizon, err := p.look(ctx, t)
	if err != nil {
		return err
	}
	p.status.ForwentKeyOrder = horizon.Clear.IsZero() && p.window != nil
	if p.status.ForwentKeyOrder {
		return nil
	}
	highest, err := p.sampleHighest(ctx, t)
	if highest == Lowest || err != nil {
		return err
	}
	p.load = load{active: true, through: highest, floor: highest, server: p.server, spelling: p.config.Spelling}
	if p.window != nil {
		// The margin lets another server, or this one after a restart, show as much with the same rows.
		p.load.through, p.load.floor = t.end, p.config.Earlier(p.settledBy(t, horizon, highest), p.config.Lookback/8)
	}
	p.journal.restart()
	return nil
}

// sampleHighest returns the highest timestamp that may be read. Without an index that would take a whole reading of
// the table, so a sample stands in: a lower value only makes the window longer.
func (p *Poller) sampleHighest(ctx context.Context, t *turn) (int64, error) {
	if p.config.Paged {
		return t.source.Highest(ctx, Span{Lowest, t.end})
	}
	highest := int64(Lowest)
	for _, last := range []bool{false, true} {
		err := t.source.Edge(ctx, last, edgeRows, func(row Row) {
			if at := row.Cursor().Major; at <= t.end {
				highest = max(highest, at)
			}
		})
		if err != nil {
			return Lowest, err
		}
	}
	return highest, nil
}

// settledBy returns the value through which a server has every row, if it shows one with some timestamp.
func (p *Poller) settledBy(t *turn, horizon Horizon, highest int64) int64 {
	if d, byTime := p.window.(*dictionary); byTime {
		return d.targetBy(t, horizon, highest)
	}
	return highest
}

// joinLoad fails unless this server has every row that the load takes for settled.
func (p *Poller) joinLoad(ctx context.Context, t *turn) error {
	if p.load.server == p.server {
		return nil
	}
	horizon, err := p.look(ctx, t)
	if err != nil {
		return err
	}
	if !horizon.Primary {
		highest, err := t.source.Highest(ctx, Span{p.load.floor - 1, t.end})
		if err != nil {
			return err
		}
		if horizon.Clear.IsZero() || p.settledBy(t, horizon, highest) < p.load.floor {
			return errBehind
		}
	}
	p.load.server = p.server
	return nil
}

// pursueLoad takes one turn at the load.
func (p *Poller) pursueLoad(ctx context.Context, t *turn) error {
	if err := p.joinLoad(ctx, t); err != nil {
		return err
	}
	if d, byTime := p.window.(*dictionary); byTime {
		d.floor, d.shower = max(d.floor, p.load.floor), p.server
	}
	c := byKey{config: &p.config, pager: &p.pager, filter: p.above(Highest), through: p.load.through,
		describe: p.describer(), deliver: p.deliverLoaded, after: p.load.after}
	c.filter.Loads = true
	if p.keys == nil {
		keys, err := c.findEnds(ctx, t.source)
		if err != nil {
			return err
		}
		p.keys = &keys
	}
	c.top = p.keys.last
	_, err := c.run(ctx, t.source, t.began.Add(p.config.Limits.Turn))
	return err
}

// loadFraction estimates how much of the load has been sent, or returns 0.
func (p *Poller) loadFraction() float64 {
	at, ok := p.config.Numbers.of(p.load.after)
	if !ok || p.keys == nil || p.keys.first >= p.keys.last {
		return 0
	}
	return (float64(at) - float64(p.keys.first)) / (float64(p.keys.last) - float64(p.keys.first))
}

func (p *Poller) deliverLoaded(ctx context.Context, h *haul, from, to int, through Key) error {
	p.record(h.rows[from:to])
	for _, row := range h.rows[from:to] {
		p.top = later(p.top, row.Cursor)
	}
	p.load.after = through
	if through == "" {
		p.cursor, p.load, p.pager.width = p.top, load{}, 0
		p.journal.restart()
	}
	return p.sink.Send(ctx, from, to, false, p.checkpoint())
}
