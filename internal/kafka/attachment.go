package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// attachment is a log's clients for one shape of its topic. They are replaced with it, since what they
// have cached of a deleted topic is not true of its successor.
type attachment struct {
	topic    Topic
	shape    Shape
	producer *Producer
	reader   *Reader

	// life ends when the attachment is closed.
	life context.Context
	end  context.CancelFunc
	// following ends when the reader does, with the reason as its cause.
	following context.Context
	// users counts the calls under way, and the reader.
	users sync.WaitGroup
}

func newAttachment(properties Properties, topic Topic) (*attachment, error) {
	producer, err := NewProducer(properties)
	if err != nil {
		return nil, err
	}
	a := &attachment{topic: topic, producer: producer}
	a.life, a.end = context.WithCancel(context.Background())
	return a, nil
}

// open makes the reader.
func (a *attachment) open(ctx context.Context, properties Properties) (err error) {
	if a.shape, err = a.producer.Shape(ctx, a.topic.Name); err != nil {
		return err
	}
	if !a.shape.Exists() {
		missing := fmt.Errorf("topic %s %w", a.topic.Name, ErrNoTopic)
		if a.topic.Partitions == 0 {
			return missing // Waiting will not bring it.
		}
		return connector.Retriable(missing)
	}
	if a.reader, err = NewReader(properties, a.topic.Name, false); err != nil {
		return err
	}
	if len(a.reader.positions) != a.shape.Partitions {
		return connector.Retriable(fmt.Errorf("the brokers do not agree yet on the partitions of topic %s", a.topic.Name))
	}
	return nil
}

func (a *attachment) checkOrder(ctx context.Context) error {
	if !a.topic.Ordered || a.shape.Partitions == 1 {
		return nil
	}
	ends, err := a.producer.ends(ctx, a.topic.Name, a.shape.Partitions)
	if err != nil {
		return err
	}
	return CheckOrdered(a.topic.Name, ends)
}

// CheckOrdered refuses a topic that must keep one order, and has several partitions. Partitions cannot be
// taken away, so it lets pass a topic that is in use and has all of its records in the first.
func CheckOrdered(topic string, ends []int64) error {
	written := func(end int64) bool { return end > 0 }
	if len(ends) > 1 && (!written(ends[0]) || slices.ContainsFunc(ends[1:], written)) {
		return fmt.Errorf("topic %s has %d partitions, and must have one to keep its order", topic, len(ends))
	}
	return nil
}

// follow passes the news to apply until the attachment is closed. old is the one before it, or nil.
func (a *attachment) follow(old *attachment, known *latest, apply func(Message)) {
	var applied []int64
	if old != nil && a.shape.Continues(old.shape) {
		applied = old.reader.positions
	}
	var ended context.CancelCauseFunc
	a.following, ended = context.WithCancelCause(context.Background())
	a.users.Go(func() { ended(a.read(applied, known, apply)) })
}

func (a *attachment) read(applied []int64, known *latest, apply func(Message)) error {
	tidied := time.Now()
	for a.life.Err() == nil {
		m, err := a.reader.Next(a.life)
		if err != nil {
			return err
		}
		unread := m != nil && (m.Partition >= len(applied) || m.Offset >= applied[m.Partition])
		if unread && known.take(*m, a.shape.ID) {
			apply(*m)
		}
		if time.Since(tidied) > rememberDeletions && a.reader.AtEnd() {
			known.forgetDeletions()
			tidied = time.Now()
		}
	}
	return fmt.Errorf("topic %s is closed", a.topic.Name)
}

// serve makes a call that has been counted among the users, and ends it if the attachment is closed.
func (a *attachment) serve(ctx context.Context, call func(context.Context, *attachment) error) error {
	defer a.users.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.life, cancel)()
	return call(ctx, a)
}

func (a *attachment) write(ctx context.Context, runs ...*Records) error {
	for _, records := range runs {
		records.Topic = a.topic.Name
		if a.topic.Ordered {
			records.Partition = new(0)
		}
	}
	return a.producer.Write(ctx, runs...)
}

// sync waits until the reader has passed the present end of each partition.
func (a *attachment) sync(ctx context.Context) error {
	name := a.topic.Name
	var ends []int64
	err := retry(ctx, func() (err error) {
		if ends, err = a.producer.ends(ctx, name, a.shape.Partitions); err != nil && ctx.Err() == nil {
			// After a change of leader the client keeps asking with what it had cached, until told to look.
			_, _ = a.producer.Partitions(name)
		}
		return err
	})
	if err != nil {
		return err
	}
	// One signal wakes one waiter; the ticker serves the others.
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for partition := a.reader.behind(ends); partition >= 0; partition = a.reader.behind(ends) {
		select {
		case <-a.reader.moved:
		case <-ticker.C:
		case <-a.following.Done():
			return context.Cause(a.following)
		case <-ctx.Done():
			if ctx.Err() == context.Canceled || a.reader.link.recent() != nil { //nolint:errorlint // A context's error is not wrapped.
				return fmt.Errorf("reading topic %s: %w", name, a.reader.link.explain(ctx.Err()))
			}
			return connector.Retriable(fmt.Errorf("reading topic %s: the end of partition %d has not been reached; "+
				"another producer's open transaction holds readers up until it ends or times out", name, partition))
		}
	}
	return nil
}

// close ends the calls under way, and releases the connections.
func (a *attachment) close() {
	a.end()
	a.users.Wait()
	if a.reader != nil {
		a.reader.Close()
	}
	a.producer.Close()
}
