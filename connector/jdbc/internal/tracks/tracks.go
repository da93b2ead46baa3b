// Package tracks reads a table's pages on goroutines of their own, while the table's goroutine sends.
//
// The first track takes over the table's connection. The others get spare ones if they can, and the table never waits
// for those. A track that is left idle for long, because Kafka is slow, gives its connection back.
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

func (l *track) Buffered() int { return l.tray.Buffered() }

// rest begins a wait that has no name of its own, since the table shows what it is waiting for.
func (l *track) rest() { l.resume = l.lease.Pause("") }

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
	l := &track{lease: s.Lease.Fork(len(s.all)), resume: func() {}}
	l.Conn = s.Conn.Fork(l.lease)
	l.tray = s.Out.NewTray(l.Conn.Table)
	l.Sink, l.Hashes = l.tray, s.Out.Ranges != nil
	s.all = append(s.all, l)
	s.width.Add(1)
	return l
}

func (s *Tracks) offer(l *track) {
	l.rest()
	s.free <- l
}

func (s *Tracks) join(ctx context.Context, l *track) {
	if s.Spares.connect(ctx, l.lease, s.Log) {
		s.offer(l)
	} else {
		s.width.Add(-1)
	}
}

// Width implements poll.Tracks.
func (s *Tracks) Width() int { return int(s.width.Load()) }

// Go implements poll.Tracks.
func (s *Tracks) Go(ctx context.Context, read func(context.Context, poll.Reader) error) (land func() error) {
	var l *track
	select {
	case l = <-s.free:
	default:
		return nil
	}
	done := make(chan error, 1)
	s.work.Go(func() {
		l.resume()
		err := panics.Catch(func() error { return read(ctx, l) })
		l.unsent = int64(l.Buffered())
		s.Unsent.Add(l.unsent)
		l.rest()
		done <- err
	})
	return func() error { return s.land(l, <-done) }
}

func (s *Tracks) land(l *track, err error) error {
	s.Unsent.Add(-l.unsent)
	l.unsent = 0
	// The table's own reading knows what to make of these.
	if errors.Is(err, poll.ErrRow) || errors.Is(err, table.ErrReshaped) {
		return poll.ErrDeclined
	}
	if err == nil {
		err = s.Out.Adopt(l.tray)
	}
	if err == nil {
		s.free <- l
	}
	return err
}

// Close implements poll.Tracks.
func (s *Tracks) Close() {
	s.work.Wait()
	for i, l := range s.all {
		l.resume()
		s.Unsent.Add(-l.unsent)
		if i == 0 {
			l.lease.Pass(s.Lease)
		} else {
			l.lease.Return()
			s.Spares.give()
		}
	}
}
