package poll

import "context"

// readTie sends the next page of a run of equal timestamps that is longer than a page.
func (p *Poller) readTie(ctx context.Context, t *turn, at int64) error {
	t.begin(p.cursor) // The key keeps out the rows that have been sent.
	selection := Selection{Spans: only(at), ByKey: true, AfterKey: p.tie}
	if p.config.KeyInDoubt {
		return p.readFencedTie(ctx, t, selection)
	}
	page, err := p.pager.read(ctx, t.source, selection, func(row Row) error { return p.take(t, row) })
	switch {
	case err != nil:
		return err
	case page.cut && page.lastKey == "":
		return errNoKey
	}
	return p.sendTie(ctx, at, page.lastKey)
}

// readFencedTie is readTie for keys that are in doubt.
func (p *Poller) readFencedTie(ctx context.Context, t *turn, selection Selection) (err error) {
	at := selection.Spans[0].Through
	selection.Limit = max(1, p.pager.rows/2) // That leaves room for a fence that has to lie further on.
	if selection.ThroughKey, err = t.source.Fence(ctx, selection); err != nil {
		return err
	}
	page, err := p.pager.read(ctx, t.source, selection, func(row Row) error { return p.take(t, row) })
	if err != nil {
		return err
	}
	if page.cut { // No key within a page is fit to go on from.
		p.discard()
		p.tie = ""
		return p.readGroup(ctx, t, Cursor{Major: at})
	}
	if page.taken > 0 {
		p.pager.fit(page.taken, p.sink.Buffered())
	}
	return p.sendTie(ctx, at, selection.ThroughKey)
}

// sendTie sends the pending rows of a tie. They end with a key or, if that is empty, with the tie.
func (p *Poller) sendTie(ctx context.Context, at int64, through Key) error {
	defer p.discard()
	p.record(p.pending)
	p.top, p.tie = Cursor{Major: at}, through
	if through == "" {
		p.cursor = p.top
	}
	return p.sink.Send(ctx, 0, len(p.pending), false, p.checkpoint())
}
