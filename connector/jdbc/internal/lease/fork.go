package lease

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
)

// Fork returns the nth lease for another goroutine. It speaks to the same server, shows its waits as this one's, and
// holds no connection yet.
func (l *Lease) Fork(n int) *Lease {
	o := l.options
	o.Show = func(what string, since time.Time) { l.board.post(firstFork+side(n), what, since) }
	fork := New(o)
	fork.server, fork.silence, fork.stall = l.server, l.silence, l.stall
	return fork
}

// Pass hands the connection, if one is held, to a lease that has none.
func (l *Lease) Pass(to *Lease) {
	l.closeResult()
	to.conn, to.condition, l.conn = l.conn, l.condition, nil
}

// BorrowSpare gives a fork a connection of its own, unless that would take another's place. Call Return either way.
func (l *Lease) BorrowSpare(ctx context.Context) error {
	if err := l.borrow(ctx, pool.Request{Spare: true}); err != nil {
		return err
	}
	// Left in the pool, one to another server would have the table's later polls change between the two.
	return l.checkServer(ctx, pool.Spoiled)
}

// Return gives the connection back, if one is held. A fork has no other End.
func (l *Lease) Return() {
	l.closeResult()
	l.giveBack()
}

func (l *Lease) closeResult() {
	if l.open != nil {
		_ = l.open.Close()
	}
}
