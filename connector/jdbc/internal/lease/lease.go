// Package lease is a table's use of pooled connections. It names each wait that takes long, finds out
// when a connection has died in silence, and gives the connection back while the table waits for
// something other than the database.
package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
)

const (
	// firstSilence is how long a connection may at first be silent, with no statement running on the
	// server, before it counts as dead.
	firstSilence = 10 * time.Second
	// firstStall is how long a statement whose rows cannot be spooled may at first stand still.
	firstStall = 30 * time.Second
)

// Options is what a Lease needs.
type Options struct {
	// Borrow is that of a pool.Account, and Borrower names the share that connections come out of.
	Borrow   func(context.Context, pool.Request) (*pool.Conn, error)
	Borrower string
	// Slow is how long a wait lasts before it is shown, and before a connection is given back over it.
	Slow time.Duration
	// Show is told what is being waited for, or "" once nothing is. It is called from any goroutine.
	Show func(what string, since time.Time)
	// Timeout is how long a statement may give no row while it is spooled.
	Timeout time.Duration
	// Disk is the room for spooled rows.
	Disk *Disk
}

// Lease implements dialect.Conn between Begin and End. All that it answers meanwhile comes from one
// server, though perhaps over several connections. One goroutine uses it at a time.
type Lease struct {
	options Options
	board   board
	// silence and stall grow with each statement that is ended over them, so that every one ends in time.
	silence, stall *patience

	// conn is nil while none is held. condition is what has become of it.
	conn      *pool.Conn
	condition pool.Condition
	// open is the result that is being read, if any.
	open *rows
	// server is the one whose clock was last read since Begin.
	server  string
	watcher func(server string) *pool.Watcher
	// regain is hold under the context of Begin, and unregained its error, which is for the next call.
	regain     func() error
	unregained error
	// endLook ends the wait that Watcher began.
	endLook func()
	// stood adds up the nanoseconds that Stood returns.
	stood atomic.Int64
}

// New returns a Lease that holds no connection.
func New(o Options) *Lease {
	return &Lease{options: o, board: board{show: o.Show}, silence: &patience{first: firstSilence}, stall: &patience{first: firstStall}}
}

// Begin borrows a connection, and reports whether that was newly made. Unless it fails, call End.
func (l *Lease) Begin(ctx context.Context) (fresh bool, err error) {
	if err := l.BeginOn(ctx, 0); err != nil {
		return false, err
	}
	return !l.conn.Reused, nil
}

// BeginOn is Begin with the Affinity of a pool.Request.
func (l *Lease) BeginOn(ctx context.Context, affinity uint64) error {
	l.server, l.unregained = "", nil
	l.regain = func() error { return l.hold(ctx) }
	l.stood.Store(0)
	return l.borrow(ctx, pool.Request{Affinity: affinity})
}

// End gives back the connection, if one is still held.
func (l *Lease) End() {
	l.stopLooking()
	l.Return()
	l.silence.relax()
	l.stall.relax()
}

// Stood returns the time since Begin that was no load on the database: pauses, and long waits for locks.
func (l *Lease) Stood() time.Duration { return time.Duration(l.stood.Load()) }

// Pause marks a wait for something other than the database, until resume is called. If that takes long,
// it is shown, and the connection is given back. A result that is being read is first spooled, so that
// its statement need not run again.
func (l *Lease) Pause(what string) (resume func()) {
	l.stopLooking()
	began, open := time.Now(), l.open
	if open != nil {
		open.call.paused.Store(true)
	}
	// No goroutine stays for the rest of the wait, since a thousand tables may be waiting for their turns.
	shown := false
	stop := whenSlow(l.options.Slow, func(ctx context.Context) {
		shown = true
		l.board.post(elsewhere, what, began)
		if open != nil {
			open.setAside(ctx)
		} else {
			l.giveBack()
		}
	})
	end := func() {
		stop()
		if shown {
			l.board.clear(elsewhere)
		}
	}
	return func() {
		if open != nil {
			open.resume(end)
		} else {
			end()
		}
		l.stood.Add(int64(time.Since(began)))
	}
}

// Watcher returns the watcher of a server. Tables look through it in turn, so until the next call the
// table is taken to be waiting for that.
func (l *Lease) Watcher(server string) *pool.Watcher {
	// Were it to borrow only once its turn had come, those behind it might hold every connection.
	l.unregained = l.regain()
	l.endLook = l.await("another table's look at the server's open transactions")
	return l.watcher(server)
}

func (l *Lease) stopLooking() {
	if l.endLook != nil {
		l.endLook()
		l.endLook = nil
	}
}

// await shows a wait on the database's side if it takes long, until end is called.
func (l *Lease) await(what string) (end func()) {
	began := time.Now()
	return whenSlow(l.options.Slow, func(ctx context.Context) {
		l.board.post(database, what, began)
		defer l.board.clear(database)
		<-ctx.Done()
	})
}

func (l *Lease) borrow(ctx context.Context, request pool.Request) error {
	end := l.await("a free connection, of those that jdbc.connections.per.server allows")
	request.Borrower = l.options.Borrower
	request.Connecting = func() {
		end()
		end = l.await("the database server to accept a connection")
	}
	conn, err := l.options.Borrow(ctx, request)
	end()
	if err != nil {
		return err
	}
	l.conn, l.condition, l.watcher = conn, pool.Sound, conn.Watcher
	return nil
}

func (l *Lease) giveBack() {
	if l.conn != nil {
		l.conn.Return(l.condition)
		l.conn = nil
	}
}

// hold makes sure of a sound connection, to the server that has been spoken to so far.
func (l *Lease) hold(ctx context.Context) error {
	l.stopLooking()
	if l.unregained != nil {
		return l.unregained
	}
	if l.conn != nil && l.condition == pool.Sound {
		return nil
	}
	l.giveBack()
	if err := l.borrow(ctx, pool.Request{}); err != nil {
		return err
	}
	return l.checkServer(ctx, pool.Sound)
}

var errOtherServer = connector.Retriable(errors.New("the address has led to another server in the middle of a poll, which therefore starts again"))

// checkServer gives a connection that has just been borrowed back in some condition, if it leads to another server.
func (l *Lease) checkServer(ctx context.Context, condition pool.Condition) error {
	if l.server == "" {
		return nil
	}
	clock, err := l.readClock(ctx)
	if err == nil && clock.Server != l.server {
		l.condition = condition
		l.giveBack()
		return errOtherServer
	}
	return err
}

// judge notes what an error of the database, under ctx, says of the connection.
func (l *Lease) judge(ctx context.Context, err error) {
	remote, isRemote := l.conn.Conn.(dialect.Remote)
	switch {
	case err == nil:
	case errors.Is(context.Cause(ctx), errSilent):
		l.condition = pool.Lost
	case ctx.Err() == nil && connector.IsRetriable(err) && (!isRemote || remote.Lost()):
		l.condition = pool.Lost
	default:
		l.condition = pool.Spoiled
	}
}
