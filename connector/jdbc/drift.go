package jdbc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// strayRest is how many times its own duration a search for strays waits before the next.
const strayRest = 100

// drift notices when a table has moved away from its layout.
type drift struct {
	// shaped is when the key and the indexes were last read.
	shaped time.Time
	// uniform is when the last search that found no stray timestamp began, and due when the next may.
	uniform, due time.Time
}

// check returns errReshaped if the table has to be described again. Nothing at or below the tidemark matters.
func (d *drift) check(ctx context.Context, a *access, tidemark int64) error {
	if err := d.checkShape(ctx, a); err != nil {
		return err
	}
	began := time.Now()
	if a.axis.Strays == nil || began.Before(d.due) {
		return nil
	}
	for _, condition := range a.axis.Strays(max(tidemark, beforeYearOne)) {
		if found, err := a.exists(ctx, condition); err != nil {
			return err
		} else if found {
			return fmt.Errorf("%w: the timestamps have a new form", errReshaped)
		}
	}
	d.uniform, d.due = began, began.Add(strayRest*time.Since(began))
	return nil
}

// hold keeps the tidemark from passing a stray that has not been searched for, as an open transaction would.
func (d *drift) hold(horizon poll.Horizon) poll.Horizon {
	if d.uniform.Before(horizon.Clear) {
		horizon.Clear = d.uniform
	}
	return horizon
}

func (d *drift) checkShape(ctx context.Context, a *access) error {
	if time.Since(d.shaped) < a.Millis("table.poll.interval.ms") {
		return nil
	}
	return d.readShape(ctx, a)
}

// underKey runs a read whose rows become deltas or versions. Were the primary key no longer unique, one row
// would be sent as another's update. A page's rows wait for the check, and so it follows them; those of a
// longer statement are sent as they come.
func (d *drift) underKey(ctx context.Context, a *access, page bool, read func() error) error {
	if !page {
		if err := d.readShape(ctx, a); err != nil {
			return err
		}
	}
	before := a.buffer.rows
	if err := read(); err != nil {
		return err
	}
	if a.buffer.Buffered() == 0 && a.buffer.rows == before {
		return nil
	}
	return d.readShape(ctx, a)
}

// readShape returns errReshaped if the key, or an index that matters, has changed.
func (d *drift) readShape(ctx context.Context, a *access) (err error) {
	if a.queryKey != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	now := *a.layout
	if now.shape, err = a.conn.Shape(ctx, a.table); err != nil {
		return statementError(overdue(ctx, err))
	}
	if !slices.Equal(now.shape.PrimaryKey, a.shape.PrimaryKey) {
		return fmt.Errorf("%w: the primary key is another", errReshaped)
	}
	if now.paged() != a.paged() || now.pagesByKey() != a.pagesByKey() || now.sortsTies() != a.sortsTies() ||
		now.comparesContent() != a.comparesContent() {
		return fmt.Errorf("%w: an index on the cursor has come or gone", errReshaped)
	}
	a.shape, d.shaped = now.shape, time.Now()
	return nil
}

// exists reports whether any row meets a condition.
func (a *access) exists(ctx context.Context, condition string) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, a.Millis("query.timeout.ms"))
	defer cancel()
	rows, err := a.conn.Scan(ctx, "SELECT 1 FROM "+a.from+" WHERE "+condition+" LIMIT 1")
	if err == nil {
		err = each(rows, func([]dialect.Cell) error {
			found = true
			return nil
		})
	}
	return found, statementError(a.mask(overdue(ctx, err)))
}
