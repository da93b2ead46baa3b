package jobtest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Stream implements outlet.Stream. It notes each row as its values, "1 a", a deletion as "-1", and a marker
// as its topic and text.
type Stream struct {
	// Checkpoint is all that has been stored.
	Checkpoint connector.Checkpoint
	// Unstored is the error of a wait for that, if there is to be one.
	Unstored error
	// Headers holds that of each row that had one.
	Headers []string
	// Refused holds the rows that are skipped, and Skips those of them that have been reported.
	Refused map[string]bool
	Skips   []string
	// Requests, Reports and Failures are the feed's. Reports drops what it has no room for.
	Requests chan outlet.Request
	Reports  chan connector.Progress
	Failures chan error

	mu     sync.Mutex
	sent   []string
	ledger *ledger
}

func newStream() *Stream {
	return &Stream{Refused: map[string]bool{}, Requests: make(chan outlet.Request), Reports: make(chan connector.Progress, 1000), Failures: make(chan error, 1)}
}

// Take returns what has been sent since it was last called.
func (s *Stream) Take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	sent := s.sent
	s.sent = nil
	return sent
}

// Deliver implements outlet.Stream.
func (s *Stream) Deliver(_ context.Context, d outlet.Delivery) (r outlet.Receipt, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range d.Rows.Len {
		text := textOf(d.Rows.Value, i)
		send := !s.Refused[text]
		if !send {
			r.Skipped = append(r.Skipped, outlet.Skip{Row: i, Err: errors.New("refused")})
		}
		if s.ledger != nil {
			send = send && s.ledger.enter(d.Rows, i, text)
			r.Sent = append(r.Sent, send)
		}
		if send && !d.Rows.Dropped {
			s.sent = append(s.sent, text)
		}
		for _, h := range d.Rows.Headers {
			s.Headers = append(s.Headers, h.Name+"="+string(h.Values.Bytes(i)))
		}
	}
	for _, gone := range d.Deletes {
		if s.ledger.remove(gone) {
			s.sent = append(s.sent, "-"+gone.Source)
			r.Deleted++
		}
	}
	for _, m := range d.Markers {
		s.sent = append(s.sent, m.Topic+" "+string(m.Value))
	}
	for _, skip := range d.Skips {
		s.Skips = append(s.Skips, skip.Key)
	}
	if !d.More {
		s.store(d)
		r.Ticket = ticket{s}
	}
	return r, nil
}

func (s *Stream) store(d outlet.Delivery) {
	if s.ledger != nil {
		s.ledger.notes = d.Notes
	}
	if c := d.Checkpoint; c != nil {
		if c.Replace {
			s.Checkpoint.State = nil
		}
		s.Checkpoint = connector.Checkpoint{Offset: c.Offset, State: slices.Concat(s.Checkpoint.State, c.State)}
	}
}

func textOf(values *connector.Vector, row int) string {
	var fields []string
	for i := range values.Schema().Fields {
		fields = append(fields, string(javatext.AppendValue(nil, values.Field(i), row)))
	}
	return strings.Join(fields, " ")
}

type ticket struct{ stream *Stream }

func (ticket) Acknowledged(context.Context) error { return nil }
func (t ticket) Stored(context.Context) error     { return t.stream.Unstored }
func (t ticket) IsStored() bool                   { return t.stream.Unstored == nil }

// Prepare implements outlet.Stream.
func (s *Stream) Prepare(_ context.Context, t outlet.Table) (outlet.Book, error) {
	isNew := s.ledger == nil
	if isNew {
		s.ledger = &ledger{entries: map[string]entry{}, ranges: map[string]outlet.Range{}, notes: outlet.Notes{Proof: outlet.Proof{Filter: t.Filter}}}
	}
	return outlet.Book{Index: s.ledger, Notes: s.ledger.notes, Name: "ledger", TopicID: "topic", New: isNew, Blank: isNew}, nil
}

// Send implements connector.Stream.
func (s *Stream) Send(context.Context, connector.Batch, *connector.Checkpoint) error {
	return errors.New("the source sends through Deliver")
}

// Resume implements connector.Stream.
func (s *Stream) Resume() (connector.Checkpoint, error) { return s.Checkpoint, nil }

// KeepsState implements connector.Stream.
func (*Stream) KeepsState() bool { return true }

// Report implements connector.Stream.
func (s *Stream) Report(p connector.Progress) {
	select {
	case s.Reports <- p:
	default:
	}
}

// Fail implements connector.Stream.
func (s *Stream) Fail(err error) { s.Failures <- err }

// Route implements outlet.Stream.
func (*Stream) Route(sample connector.Batch) (string, error) { return sample.Topic, nil }

// Tail implements outlet.Stream. The topic is empty.
func (*Stream) Tail(context.Context, outlet.TailRequest) (outlet.Tail, error) {
	return outlet.Tail{}, nil
}

// Hidden implements outlet.Stream.
func (*Stream) Hidden(connector.Batch) (outlet.Hidden, error) { return outlet.Hidden{}, nil }

// Atomically implements outlet.Stream.
func (*Stream) Atomically(ctx context.Context, pass func(context.Context) error) error {
	return pass(ctx)
}

// CountSkipped implements outlet.Stream.
func (*Stream) CountSkipped(int64) {}

// Resyncs implements outlet.Stream.
func (s *Stream) Resyncs() <-chan outlet.Request { return s.Requests }

// Rewind implements outlet.Stream.
func (s *Stream) Rewind(context.Context) (connector.Checkpoint, error) { return s.Resume() }

// Retire implements outlet.Stream.
func (*Stream) Retire() {}
