package jvm

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/wire"
)

// closePatience is longer than java/Closer.java takes to give a session up.
const closePatience = 5 * time.Second

var errSpent = connector.Retriable(errors.New("the connection has been closed"))

// session is one line of requests to a process. It has at most one unanswered, and its closing.
type session struct {
	process *process
	id      uint64
	inbox   chan frame
	// closing is set once the process has been told to end the session.
	closing bool
}

func (p *process) open() *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last++
	s := &session{process: p, id: p.last, inbox: make(chan frame, 2)}
	p.inboxes[s.id] = s.inbox
	return s
}

func (s *session) forget() {
	s.process.mu.Lock()
	defer s.process.mu.Unlock()
	delete(s.process.inboxes, s.id)
}

func (s *session) call(ctx context.Context, kind byte, fields payload) (*wire.Reader, error) {
	if err := s.send(ctx, kind, fields); err != nil {
		return nil, err
	}
	return s.receive(ctx)
}

func (s *session) send(ctx context.Context, kind byte, fields payload) error {
	if s.closing {
		return errSpent
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.process.requests <- frame{kind, s.id, fields}:
		return nil
	case <-s.process.ended:
		return s.process.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// receive ends the session if ctx ends first, which is how the statement is cancelled.
func (s *session) receive(ctx context.Context) (*wire.Reader, error) {
	if s.closing {
		return nil, errSpent
	}
	select {
	case reply := <-s.inbox:
		return s.unpack(reply)
	case <-s.process.ended:
		return nil, s.process.err
	case <-ctx.Done():
		s.interrupt()
		return nil, ctx.Err()
	}
}

func (s *session) unpack(reply frame) (*wire.Reader, error) {
	r := &wire.Reader{Data: reply.payload}
	if reply.kind == replyDone {
		return r, nil
	}
	fault := readFault(r)
	if !r.Done() {
		return nil, s.garbled()
	}
	return nil, fault
}

// garbled ends a process whose reply made no sense, and returns the error for that.
func (s *session) garbled() error {
	s.process.kill(errGarbled)
	<-s.process.ended
	return s.process.err
}

// interrupt has the process stop what the session is doing, and close its connection.
func (s *session) interrupt() {
	if s.closing {
		return
	}
	s.closing = true
	// The queue is full only if the process hangs, and then the watch soon ends it.
	select {
	case s.process.requests <- frame{kind: requestClose, session: s.id}:
	case <-s.process.ended:
	}
}

// close waits for the connection to be closed, so that the next does not exceed a server's cap.
func (s *session) close() {
	defer s.forget()
	s.interrupt()
	timer := time.NewTimer(closePatience)
	defer timer.Stop()
	for {
		select {
		case reply := <-s.inbox:
			if reply.kind == replyClosed {
				return
			}
		case <-s.process.ended:
			return
		case <-timer.C:
			return
		}
	}
}
