package lease

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

var (
	errOverdue = errors.New("the database returned no rows within query.timeout.ms")
	errClosed  = errors.New("the result is closed")
)

// rows is a result that comes from its spool while that has any, and otherwise from the database.
type rows struct {
	lease   *Lease
	call    *call
	columns []dialect.Column
	// live is nil once the statement has ended. end is then io.EOF, or why it did.
	live  dialect.Rows
	end   error
	spool spool
	// current is the row that the caller has.
	current []dialect.Cell
}

func (r *rows) Columns() []dialect.Column { return r.columns }

func (r *rows) Next() (_ []dialect.Cell, err error) {
	switch {
	case r.spool.rows > 0:
		r.call.heard.Add(1) // The server's silence is ours to answer for.
		r.current, err = r.spool.take()
	case r.live != nil:
		r.current, err = r.read()
	default:
		r.current, err = nil, r.end
	}
	return r.current, err
}

// read returns the statement's next row.
func (r *rows) read() ([]dialect.Cell, error) {
	cells, err := r.live.Next()
	if err == nil {
		r.call.heard.Add(1)
		return cells, nil
	}
	closing := r.live.Close()
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a lost connection, not the end.
		err = closing
	}
	r.live, r.end = nil, r.call.finish(err)
	if r.end == nil {
		r.end = io.EOF
	}
	return nil, r.end
}

// abandon ends the statement before its last row, which leaves the connection of no more use.
func (r *rows) abandon(reason error) {
	_ = r.live.Close()
	_ = r.call.finish(nil)
	r.live, r.end, r.lease.condition = nil, reason, pool.Spoiled
}

func (r *rows) Close() error {
	if r.live != nil {
		r.abandon(errClosed)
	}
	r.spool.close()
	if r.lease.open == r {
		r.lease.open = nil
	}
	return nil
}

// setAside spools rows while the caller is paused, which is until ctx ends. Once the statement has ended,
// it gives the connection back.
func (r *rows) setAside(ctx context.Context) {
	// The caller may look at its row again, which reading on overwrites.
	kept := cloneCells(r.current)
	defer copy(r.current, kept)
	for r.live != nil && ctx.Err() == nil {
		if err := r.spool.makeRoom(); err != nil {
			r.outwait(ctx, err)
			break
		}
		if cells, err := r.read(); err == nil {
			r.spool.add(cells)
		}
	}
	if r.live == nil {
		r.lease.giveBack()
	}
}

// outwait keeps a statement that cannot be spooled for a while longer, since running it again would
// repeat what it has sent.
func (r *rows) outwait(ctx context.Context, cause error) {
	limit := r.lease.stall.limit()
	if backoff.Sleep(ctx, limit) != nil {
		return
	}
	r.lease.stall.ranOut()
	r.abandon(connector.Retriable(fmt.Errorf("a statement was cancelled and will run again, because for %s its rows could neither be sent nor be set aside in a temporary file: %w", limit, cause)))
}

// resume ends a pause. stop waits for setAside, which may itself be waiting for a row.
func (r *rows) resume(stop func()) {
	r.call.heard.Add(1) // The pause was no silence of the server's.
	r.call.paused.Store(false)
	overdue := time.AfterFunc(r.lease.options.Timeout, func() { r.call.cancel(errOverdue) })
	defer overdue.Stop()
	stop()
}

func cloneCells(cells []dialect.Cell) []dialect.Cell {
	clone := slices.Clone(cells)
	for i, cell := range clone {
		clone[i].B, clone[i].Items = slices.Clone(cell.B), cloneCells(cell.Items)
	}
	return clone
}
