package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// A key that is in doubt may be read as another value than the table has, or belong to several rows. The rows after
// a page's last key are then not all the others. So the end of such a page, its fence, is chosen first, and the page is
// every row up to it. Ranges between fences leave no row out, whatever the keys in them are.

// fence returns a key to end a page in key order with, at about its Limit, or "" if the rows end sooner.
func (c *Conn) fence(ctx context.Context, page dialect.Select) (poll.Key, error) {
	last := page
	last.Columns, last.Limit, last.Offset = c.Table.Key.Quoted(), 1, page.Limit-1
	for further := int64(1); ; further *= 2 {
		key, exists, err := c.firstKey(ctx, last)
		if err != nil || !exists {
			return "", err
		}
		if found, err := c.finds(ctx, page.Where, key); err != nil || found {
			return key, err
		}
		last.Offset += further
	}
}

func (c *Conn) firstKey(ctx context.Context, keys dialect.Select) (key poll.Key, exists bool, err error) {
	err = c.cells(ctx, c.settings.Pace.Timeout, c.db.Page, c.render(keys), func(cells []dialect.Cell) {
		key, exists = c.KeyRow().With(cells).Key(), true
	})
	return key, exists, refusal(err)
}

// finds reports whether a key, as it was read, is that of a row that meets the conditions. That proves that it lies
// within their range, so fences follow one another in the database's order.
func (c *Conn) finds(ctx context.Context, where []string, key poll.Key) (found bool, err error) {
	if key == "" {
		return false, nil
	}
	where = append(slices.Clip(where), c.Table.Key.Among(key))
	err = c.Keys(ctx, where, 1, func(*Row) { found = true })
	return found, err
}

// readFenced is ReadPage for a key that is in doubt.
func (c *Conn) readFenced(ctx context.Context, p Page, r Read, visit func(*Row) error) (poll.Key, error) {
	fence, err := c.fence(ctx, r.Select)
	if err != nil {
		return "", err
	}
	p.Through = cmp.Or(fence, p.Through)
	r.Where, r.Limit = c.conditionsOf(p), 0
	if err := c.Read(ctx, r, visit); err != nil {
		return "", err
	}
	return fence, nil
}

// Fence implements poll.Source.
func (s Source) Fence(ctx context.Context, page poll.Selection) (poll.Key, error) {
	return s.Conn.fence(ctx, s.Conn.Table.Rows(page))
}
