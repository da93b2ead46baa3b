// Package tracks reads a table's pages on goroutines of their own, while the table's goroutine sends.
//
// The first track takes over the table's connection. The others get spare ones if they can, and the table never waits
// for those. A track that is left idle for long, because Kafka is slow, gives its connection back. Its table's
// turn is over by then, so it never has to borrow another.
package tracks

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/panics"
)

// Options is the table, and what it shares with the others of its task.
type Options struct {
	Lease  *lease.Lease
	Conn   *query.Conn
	Out    *emit.Emitter
	Log    *slog.Logger
	Spares *Spares
	// Unsent counts the bytes that have been read and are waiting.
	Unsent *atomic.Int64
}

// Tracks implements poll.Tracks.
type Tracks struct {
	Options
	// all begins with the track that has the table's connection. free holds those that can begin a read.
	all   []*track
	free  chan *track
	width atomic.Int32
	work  sync.WaitGroup
}

// track implements poll.Reader.
type track struct {
	query.Source
	lease *lease.Lease
	tray  *emit.Tray
	// resume ends the pause that the track is in whenever it has a connection and no read.
	resume func()
	// unsent is its part of Options.Unsent.
	unsent int64
}

func (t *track) Buffered() int { return t.tray.Buffered() }

// rest begins a wait that has no name of its own, since the table shows what it is waiting for.
func (t *track) rest() { t.resume = t.lease.Pause("") }

// Open returns no more tracks than most.
func Open(ctx context.Context, o Options, most int) *Tracks {
	s := &Tracks{Options: o, free: make(chan *track, most)}
	first := s.add()
	o.Lease.Pass(first.lease)
	s.offer(first)
	for len(s.all) < most && o.Spares.take() {
		spare := s.add()
		s.work.Go(func() { s.join(ctx, spare) })
	}
	return s
}

func (s *Tracks) add() *track {
	t := &track{lease: s.Lease.Fork(len(s.all)), resume: func() {}}
	t.Conn = s.Conn.Fork(t.lease)
	t.tray = s.Out.NewTray(t.Conn.Table)
	t.Sink, t.Hashes = t.tray, s.Out.Ranges != nil
	s.all = append(s.all, t)
	s.width.Add(1)
	return t
}

func (s *Tracks) offer(t *track) {
	t.rest()
	s.free <- t
}

func (s *Tracks) join(ctx context.Context, t *track) {
	if s.Spares.connect(ctx, t.lease, s.Log) {
		s.offer(t)
	} else {
		s.width.Add(-1)
	}
}

// Width implements poll.Tracks.
func (s *Tracks) Width() int { return int(s.width.Load()) }

// Go implements poll.Tracks.
func (s *Tracks) Go(ctx context.Context, read func(context.Context, poll.Reader) error) (land func() error) {
	var t *track
	select {
	case t = <-s.free:
	default:
		return nil
	}
	done := make(chan error, 1)
	s.work.Go(func() {
		t.resume()
		err := panics.Catch(func() error { return read(ctx, t) })
		t.unsent = int64(t.Buffered())
		s.Unsent.Add(t.unsent)
		t.rest()
		done <- err
	})
	return func() error { return s.land(t, <-done) }
}

func (s *Tracks) land(t *track, err error) error {
	s.Unsent.Add(-t.unsent)
	t.unsent = 0
	// The table's own reading knows what to make of these.
	if errors.Is(err, poll.ErrRow) || errors.Is(err, table.ErrReshaped) {
		return poll.ErrDeclined
	}
	if err == nil {
		err = s.Out.Adopt(t.tray)
	}
	if err == nil {
		s.free <- t
	}
	return err
}

// Close implements poll.Tracks.
func (s *Tracks) Close() {
	s.work.Wait()
	for i, t := range s.all {
		t.resume()
		s.Unsent.Add(-t.unsent)
		if i == 0 {
			t.lease.Pass(s.Lease)
		} else {
			t.lease.Return()
			s.Spares.give()
		}
	}
}
