package poll

import "context"

// pager reads pages into a sink's buffer, and sizes them by the rows that it has seen. A page is
// sent only after its statement has ended, so the database never waits for Kafka.
type pager struct {
	sink   Sink
	limits Limits
	rows   int
	// width is about how far a page reaches along its order, or 0 if that is not known.
	width int64
	// spent holds room for describing the rows of a page that is read ahead.
	spent [][]sent
}

func newPager(sink Sink, limits Limits) pager {
	return pager{sink: sink, limits: limits, rows: limits.FirstPage}
}

// page is the outcome of reading one.
type page struct {
	// cut is set if more rows of the selection may follow. lastKey is then that of the last row taken.
	cut     bool
	lastKey Key
	taken   int
}

// direct is the Source, reading into the Sink's buffer.
type direct struct {
	Source
	Sink
}

// read passes the rows of one page to take.
func (p *pager) read(ctx context.Context, source Source, selection Selection, take func(Row) error) (page, error) {
	selection.Limit = p.rows
	result, err := p.limits.readPage(ctx, direct{source, p.sink}, selection, take)
	if result.cut {
		p.fit(result.taken, p.sink.Buffered())
	}
	return result, err
}

// fit sizes the next pages by some rows and their bytes.
func (p *pager) fit(rows, bytes int) {
	fitting := p.limits.PageBytes * rows / max(bytes, 1)
	p.rows = max(2, min(fitting, 8*p.rows, p.limits.PageRows))
}

func (l Limits) readPage(ctx context.Context, from Reader, selection Selection, take func(Row) error) (result page, err error) {
	err = from.Read(ctx, selection, func(row Row) error {
		if result.cut {
			// The rows were larger than expected. Draining the rest spares the connection.
			return nil
		}
		if err := take(row); err != nil {
			return err
		}
		if result.taken++; result.taken == selection.Limit || from.Buffered() > 4*l.PageBytes {
			result.cut = true
			if selection.ByKey {
				result.lastKey = row.Key()
			}
		}
		return nil
	})
	return result, err
}
