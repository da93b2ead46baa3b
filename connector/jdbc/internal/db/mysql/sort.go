package mysql

import (
	"context"
	"fmt"
	"strconv"
)

const (
	// mostSortBytes is the largest sort buffer that we ask a server for.
	mostSortBytes = 256 << 20
	sortGrowth    = 4
)

// growSortBuffer answers the refusal of a sort. Since 8.0.20, MySQL sorts JSON and geometry values along
// with their keys, and gives up if a few rows outgrow the buffer, which by default has 256 KiB. The
// session keeps the new size, since the same rows are likely to be read again.
func (c *conn) growSortBuffer(ctx context.Context, refusal error) error {
	r, err := c.fetchRow(ctx, "SELECT @@sort_buffer_size")
	if err != nil {
		return err
	}
	size, err := strconv.ParseUint(r[0], 10, 64)
	if err != nil {
		return fmt.Errorf("reading sort_buffer_size: %w", err)
	}
	if size >= mostSortBytes {
		return fmt.Errorf("%w; the rows are too large to sort in %d MiB: add an index on the cursor, "+
			"or a larger sessionVariables=sort_buffer_size=... to the URL", refusal, size>>20)
	}
	_, err = c.fetch(ctx, fmt.Sprint("SET SESSION sort_buffer_size = ", min(size*sortGrowth, mostSortBytes)))
	return err
}
