package poll

import (
	"context"
	"errors"
)

// errNoKey is for a key that could be selected by when the table was described, but not in this row.
var errNoKey = errors.New("a row's primary key holds a value that cannot be searched for, so the table cannot be read in steps; read it through a view or query")

// Bulk sends a whole table at each pass.
type Bulk struct {
	config Config
	pager  pager
	// large is set if the table does not fit one page. after is how far the present pass has come.
	large bool
	after Key
}

// NewBulk returns the reader of a table in bulk mode. Of config it uses Keyed, BatchRows and Limits.
func NewBulk(config Config, sink Sink) *Bulk {
	return &Bulk{config: config, pager: newPager(sink, config.Limits)}
}

// Poll takes one turn at a pass, and reports whether the pass has more to do.
func (b *Bulk) Poll(ctx context.Context, source Source) (more bool, err error) {
	defer b.pager.sink.Clear()
	if !b.config.Keyed {
		return false, b.stream(ctx, source)
	}
	for began := b.config.Now(); ; {
		rows := 0
		// A small table is read in the server's own order, as Java reads it.
		page, err := b.pager.read(ctx, source, Selection{ByKey: b.large, AfterKey: b.after}, keep(&rows))
		switch {
		case page.cut && !b.large:
			b.pager.sink.Clear()
			b.large = true
			continue
		case err != nil:
			return false, errors.Join(b.sendBefore(ctx, rows, err), err)
		case page.cut && page.lastKey == "":
			return false, errNoKey
		}
		if err := b.send(ctx, rows); err != nil {
			return false, err
		}
		b.large, b.after = page.cut || b.after != "", page.lastKey
		if !page.cut || b.config.Now().Sub(began) >= b.config.Limits.Turn {
			return page.cut, nil
		}
	}
}

func keep(rows *int) func(Row) error {
	return func(row Row) error {
		err := row.Keep()
		if err == nil {
			*rows++
		}
		return err
	}
}

func (b *Bulk) stream(ctx context.Context, source Source) error {
	rows := 0
	take := keep(&rows)
	err := source.Read(ctx, Selection{Suffix: true}, func(row Row) error {
		if err := take(row); err != nil || b.pager.sink.Buffered() < b.config.Limits.PageBytes/4 {
			return err
		}
		defer func() { rows = 0 }()
		return b.send(ctx, rows)
	})
	if err != nil {
		return errors.Join(b.sendBefore(ctx, rows, err), err)
	}
	return b.send(ctx, rows)
}

// sendBefore sends the rows that came before one that cannot be read.
func (b *Bulk) sendBefore(ctx context.Context, rows int, cause error) error {
	if !errors.Is(cause, ErrRow) {
		return nil
	}
	return b.send(ctx, rows)
}

func (b *Bulk) send(ctx context.Context, rows int) error {
	defer b.pager.sink.Clear()
	for from := 0; from < rows; from += b.config.BatchRows {
		if err := b.pager.sink.Send(ctx, from, min(from+b.config.BatchRows, rows), false, nil); err != nil {
			return err
		}
	}
	return nil
}
