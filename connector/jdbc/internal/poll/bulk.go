package poll

import (
	"context"
	"errors"
	"time"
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

// NewBulk returns the reader of a table in bulk mode. Of config it uses Keyed, KeyInDoubt, Numbers, Tracks, BatchRows and Limits.
func NewBulk(config Config, sink Sink) *Bulk {
	return &Bulk{config: config, pager: newPager(sink, config.Limits)}
}

// Poll takes one turn at a pass, and reports whether the pass has more to do.
func (b *Bulk) Poll(ctx context.Context, source Source) (more bool, err error) {
	defer b.pager.sink.Clear()
	if !b.config.Keyed {
		return false, b.stream(ctx, source, Selection{Suffix: true}, b.config.Limits.PageBytes/4)
	}
	deadline := b.config.Now().Add(b.config.Limits.Turn)
	if !b.large {
		if b.large, err = b.readSmall(ctx, source); !b.large || err != nil {
			return false, err
		}
	}
	if b.config.KeyInDoubt {
		return b.readFenced(ctx, source, deadline)
	}
	return b.readByKey(ctx, source, deadline)
}

// readSmall sends a table that fits one page in the server's own order, as Java reads it.
func (b *Bulk) readSmall(ctx context.Context, source Source) (large bool, err error) {
	rows := 0
	page, err := b.pager.read(ctx, source, Selection{}, keep(&rows))
	switch {
	case page.cut:
		b.pager.sink.Clear()
		return true, err
	case err != nil:
		return false, errors.Join(b.sendBefore(ctx, rows, err), err)
	}
	return false, b.send(ctx, rows)
}

func (b *Bulk) readByKey(ctx context.Context, source Source, deadline time.Time) (more bool, err error) {
	defer func() { b.pager.spent = nil }()
	c := byKey{config: &b.config, pager: &b.pager, through: Highest, describe: func(Row) sent { return sent{} }, deliver: b.deliver, after: b.after, top: Lowest}
	// Only a table that needs more than one turn is worth dividing.
	if b.after != "" && b.config.Tracks > 1 {
		if c.top, err = c.findEnd(ctx, source, true); err != nil {
			return false, err
		}
	}
	return c.run(ctx, source, deadline)
}

// readFenced sends pages whose ends are chosen before they are read.
func (b *Bulk) readFenced(ctx context.Context, source Source, deadline time.Time) (more bool, err error) {
	for {
		fence, err := source.Fence(ctx, Selection{ByKey: true, AfterKey: b.after, Limit: b.pager.rows})
		if err != nil {
			return false, err
		}
		page := Selection{ByKey: true, AfterKey: b.after, ThroughKey: fence}
		if err := b.stream(ctx, source, page, 4*b.config.Limits.PageBytes); err != nil {
			return false, err
		}
		b.moveTo(fence)
		if fence == "" || !b.config.Now().Before(deadline) {
			return fence != "", nil
		}
	}
}

// moveTo follows a page that ends with a key or, if that is empty, with the table.
func (b *Bulk) moveTo(through Key) {
	b.large = through != "" || b.after != ""
	b.after = through
}

func (b *Bulk) deliver(ctx context.Context, _ *haul, from, to int, through Key) error {
	if to > from {
		if err := b.pager.sink.Send(ctx, from, to, false, nil); err != nil {
			return err
		}
	}
	b.moveTo(through)
	return nil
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

// stream sends the rows of one statement, whenever they come to some bytes and at its end.
func (b *Bulk) stream(ctx context.Context, source Source, selection Selection, bytes int) error {
	rows := 0
	take := keep(&rows)
	err := source.Read(ctx, selection, func(row Row) error {
		if err := take(row); err != nil || b.pager.sink.Buffered() < bytes {
			return err
		}
		defer func() { rows = 0 }()
		return b.send(ctx, rows)
	})
	if err != nil {
		return errors.Join(b.sendBefore(ctx, rows, err), err)
	}
	if rows > 0 {
		b.pager.fit(rows, b.pager.sink.Buffered())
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
