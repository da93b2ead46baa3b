package poll

import (
	"context"
	"slices"
	"strconv"
)

func keyNumbers() KeyNumbers {
	return KeyNumbers{
		Of: func(key Key) (int64, bool) {
			n, err := strconv.ParseInt(string(key), 10, 64)
			return n, err == nil
		},
		At: func(n int64) Key { return Key(strconv.FormatInt(n, 10)) },
	}
}

// simulatedTracks runs each read at a moment of its own choosing, between its beginning and its landing.
type simulatedTracks struct {
	*worker
	// ready is how many have a connection, of width.
	ready, width int
	flights      []*flight
}

type flight struct {
	// read is nil once it has run.
	read   func(context.Context, Reader) error
	buffer []*version
	err    error
}

func (k *worker) Tracks(_ context.Context, most int) (Tracks, error) {
	k.lent = true
	return &simulatedTracks{worker: k, ready: 1, width: most}, nil
}

func (s *simulatedTracks) Width() int { return s.width }

func (s *simulatedTracks) Go(_ context.Context, read func(context.Context, Reader) error) func() error {
	switch {
	case s.ready == s.width:
	case s.oneIn(10):
		s.width--
	case !s.oneIn(4):
		s.ready++
	}
	if len(s.flights) == s.ready {
		return nil
	}
	f := &flight{read: read}
	s.flights = append(s.flights, f)
	s.runSome()
	return func() error { return s.land(f) }
}

func (s *simulatedTracks) runSome() {
	for _, i := range s.rand.Perm(len(s.flights)) {
		if s.oneIn(2) {
			s.run(s.flights[i])
		}
	}
}

func (s *simulatedTracks) run(f *flight) {
	if f.read == nil {
		return
	}
	if s.flights[0].read != nil && s.flights[0] != f {
		s.outOfOrder++
	}
	sinks := s.buffer
	s.buffer, s.lent = nil, false
	if f.err = f.read(context.Background(), s.worker); f.err == nil && !s.calm && s.oneIn(30) {
		f.err = ErrDeclined
	}
	f.read, f.buffer = nil, s.buffer
	s.buffer, s.lent, s.spent = sinks, true, false // A track that fails gets no further read.
}

func (s *simulatedTracks) land(f *flight) error {
	s.runSome()
	s.run(f)
	s.flights = slices.DeleteFunc(s.flights, func(other *flight) bool { return other == f })
	if len(s.buffer) > 0 {
		s.fail("a page lands on %d rows", len(s.buffer))
	}
	if f.err == nil {
		s.buffer = f.buffer
	}
	return f.err
}

func (s *simulatedTracks) Close() { s.lent = false }
