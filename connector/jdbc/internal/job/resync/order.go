package resync

import (
	"cmp"
	"context"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
)

// order is a range that is being sent again. It is stored.
type order struct {
	ID      string                 `json:"id"`
	Request progress.ResyncRequest `json:"request"`
	// After is the last key that has been sent, or Above the last timestamp.
	After []byte `json:"after,omitempty"`
	Above *int64 `json:"above,omitempty"`
	// Spelling is the key's that After was written for.
	Spelling uint32 `json:"spelling,omitempty"`
	Rows     int64  `json:"rows"`
	Done     bool   `json:"done,omitempty"`

	fault string
	page  int64
	// repeats is set if the last statement failed after it had sent rows, which another try would send again.
	repeats bool
	// pass is set for a resync of all rows whose beginning this process has seen.
	pass *leftout.Pass
}

func (o *order) progress(first bool) connector.Resync {
	p := connector.Resync{ID: o.ID, Range: describe(o.Request), State: "WAITING", Error: o.fault, Rows: o.Rows}
	switch {
	case o.Done:
		p.State = "DONE"
	case o.fault != "":
		p.State = "STALLED"
	case first:
		p.State = "SENDING"
	}
	return p
}

// sendPage sends a page by time or by key, where an index allows, and otherwise everything.
func (o *order) sendPage(ctx context.Context, c *query.Conn, out *emit.Emitter) error {
	t := c.Table
	b, err := boundsOf(t, o.Request)
	if err != nil {
		return err
	}
	r := emit.Reread{Job: emit.ByResync, Reason: func(poll.Cursor) outlet.Reason { return outlet.Forced }}
	o.page = cmp.Or(o.page, 64)
	last := true
	switch {
	case b.span != nil && t.Paged && o.After == nil:
		if last, err = o.narrow(ctx, c, b.span); err != nil {
			return err
		}
	case t.Ranged:
		r.After, r.Limit = poll.Key(o.After), o.page
	}
	r.Where = b.conditions(t)
	page, err := out.Reread(ctx, r)
	o.repeats = err != nil && page.Sent > 0
	if err != nil {
		return err
	}
	o.Rows += page.Sent
	o.Done = last && page.Last == ""
	if page.Rows > 0 {
		o.page = max(2, min(mostPageRows, int64(poll.DefaultLimits().PageBytes)*page.Rows/max(page.Bytes, 1)))
	}
	if r.Limit > 0 {
		o.After, o.Spelling = []byte(page.Last), t.Key.Spelling()
	} else if b.span != nil {
		o.Above = &b.span.Through
	}
	return nil
}

// narrow makes a span that of the next page, and reports whether that is the last.
func (o *order) narrow(ctx context.Context, c *query.Conn, span *poll.Span) (last bool, err error) {
	if o.Above != nil {
		span.Above = *o.Above
	}
	r := query.Read{Select: c.Table.Cursors(*span), Short: true}
	r.OrderBy, r.Limit, r.Offset = c.Table.Cursor.Order()[:1], 1, o.page-1
	end := span.Through
	err = c.Read(ctx, r, func(row *query.Row) error {
		span.Through = row.Cursor().Major
		return nil
	})
	return span.Through >= end, err
}
