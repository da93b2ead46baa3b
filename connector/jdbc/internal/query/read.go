package query

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// Sink takes whole rows.
type Sink interface {
	// Plan comes before the rows of each statement.
	Plan(columns []dialect.Column) error
	Keep(*Row) error
	// Buffered returns the bytes that are held, and Sent how many rows have left so far.
	Buffered() int
	Sent() int64
}

// Read is a statement for rows of the table.
type Read struct {
	dialect.Select
	// Sink is nil if the rows have only their cursor and key.
	Sink Sink
	// Short is set if an index makes the statement take a moment, and Ordered if it is a page in that index's order.
	Short, Ordered bool
	// Loose takes rows whose cursor cannot be read, as Lowest.
	Loose bool
	// hashed takes the last column for the row's Hash, and printed its fingerprint.
	hashed, printed bool
	// spills is set if a page that turns out very large is sent before its statement has ended.
	spills bool
}

// Read visits the rows of a statement. It is cancelled if the database goes silent for too long.
func (c *Conn) Read(ctx context.Context, r Read, visit func(*Row) error) error {
	s, sql := c.settings, c.render(r.Select)
	read := func() error { return c.watched(ctx, r, sql, visit) }
	if r.Sink == nil {
		return read()
	}
	isWholePass := s.Mode == settings.Bulk && !r.Short
	// A pass that sends only what differs from its ledger repeats nothing when it starts again.
	if repeats := !s.Ledger || s.SendsAll; isWholePass && repeats {
		unbraked := read
		read = func() error { return c.braked(sql, r.Sink, unbraked) }
	}
	switch {
	case s.Format != changes.Row && c.Table.Key.Unique:
		// Were the primary key no longer unique, one row would be sent as another's update.
		return c.Drift.checked(ctx, r, c.Drift.CheckShape, read)
	case s.Lists.Given():
		// A column that was added is not among those selected, and a concealed one may have another's name.
		return c.Drift.checked(ctx, r, c.Drift.checkDeclaration, read)
	}
	return read()
}

// braked runs a read that sends rows as they come, unless it keeps being broken off at the same start.
func (c *Conn) braked(start string, sink Sink, read func() error) error {
	if err := c.brake.check(start, time.Now()); err != nil {
		return err
	}
	before := sink.Sent()
	err := read()
	return c.brake.note(start, sink.Sent()-before, err, time.Now(), c.settings.Pace.Poll)
}

func (c *Conn) watched(ctx context.Context, r Read, sql string, visit func(*Row) error) error {
	patience := c.settings.Pace.Timeout
	if r.Short {
		patience = min(patience, ShortCall)
	}
	ctx, c.watchdog = watch(ctx, patience)
	defer func() {
		c.watchdog.end()
		c.watchdog = nil
	}()
	run := c.db.Query
	if r.Ordered {
		run = c.db.Page
	} else if r.Sink == nil {
		run = c.db.Scan
	}
	var own error
	rows, err := run(ctx, sql)
	if err == nil {
		own, err = c.visitRows(c.Table.Concealed.Rows(rows), r, visit)
	}
	switch {
	case err == nil || own != nil:
		return own
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return refusal(c.settings.Query.Mask(err))
}

// visitRows keeps an error of our own, about a row or its sending, apart from one of the database.
func (c *Conn) visitRows(rows dialect.Rows, r Read, visit func(*Row) error) (own, err error) {
	columns := rows.Columns()
	if r.hashed {
		columns = columns[:len(columns)-1]
	}
	row, own := c.newRow(columns, r.Sink)
	if own == nil && r.Sink != nil {
		own = r.Sink.Plan(columns)
	}
	if own != nil {
		return own, rows.Close()
	}
	row.Hashed = r.hashed || r.printed
	count := 0
	err = each(rows, func(cells []dialect.Cell) error {
		count++
		if count%256 == 0 {
			c.watchdog.reset()
		}
		if r.hashed {
			row.Hash = uint64(cells[len(columns)].N)
		}
		if own = row.load(cells[:len(columns)], r.Loose); own != nil {
			return own
		}
		if r.printed {
			row.Hash = row.Fingerprint()
		}
		own = visit(row)
		return own
	})
	return own, err
}

// Suspend keeps the watchdog from counting a wait for something other than the database.
func (c *Conn) Suspend() (resume func()) {
	if c.watchdog == nil {
		return func() {}
	}
	c.watchdog.timer.Stop()
	return c.watchdog.reset
}

// watchdog ends a context unless it is reset in time.
type watchdog struct {
	timer    *time.Timer
	patience time.Duration
	cancel   context.CancelCauseFunc
}

func watch(ctx context.Context, patience time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(patience, func() {
		cancel(connector.Retriable(fmt.Errorf("the database returned no rows for %s; if the statement needs longer, raise query.timeout.ms or add an index on the cursor", patience)))
	})
	return ctx, &watchdog{timer, patience, cancel}
}

func (w *watchdog) reset() { w.timer.Reset(w.patience) }

func (w *watchdog) end() {
	w.timer.Stop()
	w.cancel(nil)
}
