package poll

import "context"

// pager reads pages into a sink's buffer, and sizes them by the rows that it has seen. A page is
// sent only after its statement has ended, so the database never waits for Kafka.
type pager struct {
	sink   Sink
	limits Limits
	rows   int
}

func newPager(sink Sink, limits Limits) pager {
	return pager{sink: sink, limits: limits, rows: limits.FirstPage}
}

// page is the outcome of reading one.
type page struct {
	// cut is set if more rows of the selection may follow. lastKey is then that of the last row taken.
	cut     bool
	lastKey Key
}

// read passes the rows of one page to take.
func (p *pager) read(ctx context.Context, source Source, selection Selection, take func(Row) error) (page, error) {
	var result page
	selection.Limit = p.rows
	taken := 0
	err := source.Read(ctx, selection, func(row Row) error {
		if result.cut {
			// The rows were larger than expected. Draining the rest spares the connection.
			return nil
		}
		if err := take(row); err != nil {
			return err
		}
		if taken++; taken == selection.Limit || p.sink.Buffered() > 4*p.limits.PageBytes {
			result.cut = true
			if selection.ByKey {
				result.lastKey = row.Key()
			}
		}
		return nil
	})
	if result.cut {
		fitting := p.limits.PageBytes * taken / max(p.sink.Buffered(), 1)
		p.rows = max(2, min(fitting, 8*p.rows, p.limits.PageRows))
	}
	return result, err
}
