package jdbc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/internal/ledger"
)

// shortCall bounds a call that should take a moment.
const shortCall = 5 * time.Minute

// access is a table on one connection, for one poll. It implements poll.Source.
type access struct {
	*layout
	conn   dialect.Conn
	buffer *buffer
	// watcher returns the watcher of a server, and sight holds what it last showed.
	watcher func(server string) *pool.Watcher
	sight   *pool.Sight
	// drift is nil where the tidemark is not raised.
	drift *drift
	// recall is nil for a single look at a table, as by check.
	recall *recall
	// clock is set once it has been read. ahead is how far beyond its wall time rows are read.
	clock *dialect.Clock
	ahead time.Duration
	// loose takes rows whose cursor cannot be read, as Lowest. hashed takes the last column for the row's hash.
	loose, hashed bool
}

// recall is what a table's reader keeps from one connection to the next.
type recall struct {
	zone      zoneGuess
	numbering numbering
	reuse     reuse
	brake     brake
}

// overdue turns the error of a call whose deadline has passed into a passing fault.
func overdue(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return connector.Retriable(errors.New("the database did not answer in time"))
	}
	return err
}

// each visits the rows of a result, and closes it.
func each(rows dialect.Rows, visit func([]dialect.Cell) error) error {
	for {
		cells, err := rows.Next()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a lost connection, not the end.
			return rows.Close()
		}
		if err == nil {
			err = visit(cells)
		}
		if err != nil {
			_ = rows.Close()
			return err
		}
	}
}

func (a *access) Horizon(ctx context.Context) (poll.Horizon, error) {
	if a.clock == nil {
		if _, _, err := a.Clock(ctx); err != nil {
			return poll.Horizon{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	sight, err := a.watcher(a.clock.Server).Look(ctx, a.conn, min(a.Millis("late.lookback.ms")/16, time.Second))
	if err == nil {
		*a.sight = sight
	}
	if a.drift != nil && a.axis.Strays != nil {
		sight.Horizon = a.drift.hold(sight.Horizon)
	}
	if sight.Behind = a.ahead; a.ahead > 0 && sight.Holder == "" {
		sight.Holder = "the database's own clock, which is " + a.ahead.String() + " behind db.timezone"
	}
	return sight.Horizon, overdue(ctx, err)
}

func (a *access) Highest(ctx context.Context, span poll.Span) (int64, error) {
	highest := int64(poll.Lowest)
	if span.Above >= span.Through {
		return highest, nil
	}
	err := a.run(ctx, a.selectHighest(span), a.paged(), nil, func(r poll.Row) error {
		highest = r.Cursor().Major
		return nil
	})
	if errors.Is(err, poll.ErrRow) {
		return poll.Lowest, nil // Reading will come to that row, and report it after those before it.
	}
	return highest, err
}

func (a *access) Scan(ctx context.Context, spans []poll.Span, visit func(poll.Row)) error {
	return a.run(ctx, a.selectKeys(spans), a.paged(), nil, func(r poll.Row) error {
		visit(r)
		return nil
	})
}

func (a *access) Peek(ctx context.Context, selections []poll.Selection) (bool, error) {
	if a.queryKey != "" {
		return true, nil // Only Read checks a user's SQL.
	}
	statements := make([]string, len(selections))
	for i, s := range selections {
		statements[i] = "SELECT 1" + strings.TrimPrefix(a.selectRows(s), "SELECT *")
	}
	ctx, cancel := context.WithTimeout(ctx, min(a.Millis("query.timeout.ms"), shortCall))
	defer cancel()
	found, err := a.conn.Peek(ctx, statements)
	return found, statementError(overdue(ctx, err))
}

func (a *access) Read(ctx context.Context, s poll.Selection, visit func(poll.Row) error) error {
	if s.Limit > 0 && (!isTie(s) || a.pagesTie(s)) {
		return a.runWith(ctx, a.conn.Page, a.selectRows(s), true, a.buffer, visit)
	}
	read := func() error { return a.run(ctx, a.selectRows(s), s.Limit > 0, a.buffer, visit) }
	if s.Limit > 0 || len(s.Spans) == 0 {
		return read()
	}
	// The upper bound moves with the clock, so only the lower one shows that a read is no further.
	return a.braked(fmt.Sprint(s.Spans[0].Above, s.After), read)
}

// braked runs a read that sends rows as they come, unless it keeps being broken off at the same start.
func (a *access) braked(start string, read func() error) error {
	if a.recall == nil {
		return read()
	}
	brake := &a.recall.brake
	if err := brake.check(start, time.Now()); err != nil {
		return err
	}
	before := a.buffer.rows
	err := read()
	return brake.note(start, a.buffer.rows-before, err, time.Now(), a.Millis("poll.interval.ms"))
}

// run visits the rows of a statement: whole ones if there is a buffer for them, else their keys. The
// statement is cancelled if the database goes silent for too long; waiting for Kafka does not count.
func (a *access) run(ctx context.Context, sql string, short bool, b *buffer, visit func(poll.Row) error) error {
	if b == nil {
		return a.runWith(ctx, a.conn.Scan, sql, short, b, visit)
	}
	return a.runWith(ctx, a.conn.Query, sql, short, b, visit)
}

func (a *access) runWith(ctx context.Context, query func(context.Context, string) (dialect.Rows, error),
	sql string, short bool, b *buffer, visit func(poll.Row) error,
) error {
	read := func() error { return a.watched(ctx, query, sql, short, b, visit) }
	if buildsOnKey := a.format != ledger.Row && a.unique; buildsOnKey && b != nil && a.drift != nil {
		return a.drift.underKey(ctx, a, short, read)
	}
	// A pass that sends only what differs from its ledger repeats nothing when it starts again.
	repeats := !a.ledger || a.sendsAll()
	if isWholePass := a.mode == modeBulk && !short && b != nil; isWholePass && repeats {
		return a.braked(sql, read)
	}
	return read()
}

func (a *access) watched(ctx context.Context, query func(context.Context, string) (dialect.Rows, error),
	sql string, short bool, b *buffer, visit func(poll.Row) error,
) error {
	patience := a.Millis("query.timeout.ms")
	if short {
		patience = min(patience, shortCall)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() {
		cancel(connector.Retriable(fmt.Errorf("the database returned no rows for %s; if the statement needs longer, raise query.timeout.ms or add an index on the cursor", patience)))
	})
	defer watchdog.Stop()
	if b != nil {
		b.sending = func(sending bool) {
			if watchdog.Stop(); !sending {
				watchdog.Reset(patience)
			}
		}
		defer func() { b.sending = nil }()
	}

	var own error
	rows, err := query(ctx, sql)
	if err == nil {
		var r *row
		columns := rows.Columns()
		if a.hashed {
			columns = columns[:len(columns)-1]
		}
		if r, own = a.newRow(columns, b); own == nil && b != nil {
			own = b.prepare(columns)
		}
		if own != nil {
			_ = rows.Close()
			return own
		}
		count := 0
		err = each(rows, func(cells []dialect.Cell) error {
			if count++; count%256 == 0 {
				watchdog.Reset(patience)
			}
			if own = r.load(cells[:len(columns)]); own != nil && a.loose {
				r.cursor, own = poll.Cursor{Major: poll.Lowest}, nil
			}
			if a.hashed {
				r.hash = uint64(cells[len(columns)].N)
			}
			if own == nil {
				own = visit(r)
			}
			return own
		})
	}
	switch {
	case err == nil || own != nil:
		return own
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return statementError(a.mask(err))
}

// refusal is the database's own error for a statement of a poll, as opposed to one about a row or Kafka.
type refusal struct{ error }

func (e refusal) Unwrap() error { return e.error }

func statementError(err error) error {
	if err == nil || connector.IsRetriable(err) {
		return err
	}
	return refusal{err}
}
