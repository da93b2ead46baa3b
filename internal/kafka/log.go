package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/wake"
)

// Log is a compacted topic that is followed from its beginning for as long as it is open. If the topic
// gains partitions, the log takes them in. If it is deleted, the log makes it again, with all that it had.
type Log struct {
	clients Clients
	topic   Topic
	apply   func(Message)
	logger  *slog.Logger
	latest  latest
	// doubt asks for a look at the topic before its time.
	doubt    wake.Signal
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu sync.Mutex
	// current is nil while the topic is being mended, and fault says what keeps that from working.
	current *attachment
	fault   error
}

// Clients holds the properties with which a log is written, read and created.
type Clients struct{ Producer, Consumer, Admin Properties }

// SameClients uses one set of properties for all three.
func SameClients(p Properties) Clients { return Clients{p, p, p} }

// OpenLog creates a compacted topic if it is missing, and refuses one that is not compacted; a topic
// given with no partitions is taken as it is. It passes each record to apply, one at a time, unless a
// newer one of its key has been passed. It does not wait for the present ones: behind a crashed worker's
// open transaction, that could last until its tasks have been started again.
func OpenLog(ctx context.Context, clients Clients, topic Topic, logger *slog.Logger, apply func(Message)) (*Log, error) {
	topic.Config = maps.Collect(maps.All(topic.Config))
	topic.Config["cleanup.policy"] = "compact"
	l := &Log{clients: clients, topic: topic, apply: apply, logger: logger.With("topic", topic.Name),
		latest: latest{records: map[string]*newest{}}, doubt: wake.New()}
	// A new topic takes a moment to become known to every broker.
	err := retry(ctx, func() (err error) {
		l.current, err = l.attach(ctx, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	var watching context.Context
	watching, l.stop = context.WithCancel(context.Background())
	first := l.current
	l.watching.Go(func() { l.watch(watching, first) })
	return l, nil
}

// CheckCompacted refuses the cleanup.policy of a store's topic, unless it is unknown or keeps every key.
func CheckCompacted(topic, policy string) error {
	if policy != "" && policy != "compact" {
		return fmt.Errorf("topic %s has cleanup.policy=%s, so Kafka would delete what is stored there; set cleanup.policy=compact", topic, policy)
	}
	return nil
}

// Append writes records and waits until they are acknowledged.
func (l *Log) Append(ctx context.Context, records *Records) error {
	return l.use(ctx, func(ctx context.Context, a *attachment) error {
		if l.topic.Ordered {
			return a.write(ctx, records)
		}
		return a.write(ctx, l.latest.place(records)...)
	})
}

// Sync waits until everything that was written before the call has been applied.
func (l *Log) Sync(ctx context.Context) error {
	return l.use(ctx, func(ctx context.Context, a *attachment) error {
		if err := retry(ctx, func() error { return l.confirm(ctx, a) }); err != nil {
			return err
		}
		return a.sync(ctx)
	})
}

// confirm fails if the topic has changed its shape, since a may then not be reading all that was written.
func (l *Log) confirm(ctx context.Context, a *attachment) error {
	shape, err := a.producer.Shape(ctx, l.topic.Name)
	if err != nil || shape == a.shape {
		return err
	}
	l.doubt.Send()
	return connector.Retriable(fmt.Errorf("topic %s has been deleted or has gained partitions", l.topic.Name))
}

// use makes a call on the present attachment, and again on the next if the topic changes meanwhile.
func (l *Log) use(ctx context.Context, call func(context.Context, *attachment) error) error {
	for {
		l.mu.Lock()
		a, fault := l.current, l.fault
		if a != nil {
			a.users.Add(1)
		}
		l.mu.Unlock()
		if fault != nil {
			return connector.Retriable(fault)
		}
		if a != nil {
			if err := a.serve(ctx, call); err == nil || a.life.Err() == nil {
				return err
			}
		}
		if backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return connector.Retriable(fmt.Errorf("topic %s has been deleted or has gained partitions, and is being read again", l.topic.Name))
		}
	}
}

// watch replaces the attachment whenever the topic changes its shape, and closes the last one.
func (l *Log) watch(ctx context.Context, a *attachment) {
	for a != nil {
		changed := l.awaitChange(ctx, a)
		l.set(nil, nil)
		a.close()
		if !changed {
			return
		}
		a = l.mend(ctx, a)
		l.set(a, nil)
	}
}

func (l *Log) set(a *attachment, fault error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current, l.fault = a, fault
}

// awaitChange returns false if ctx ends first.
func (l *Log) awaitChange(ctx context.Context, a *attachment) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-l.doubt:
		case <-time.After(LookEvery):
		}
		if shape, err := a.producer.Shape(ctx, l.topic.Name); err == nil && shape != a.shape {
			return true
		}
	}
}

// mend attaches the log to its topic as that is now. It returns nil if ctx ends first.
func (l *Log) mend(ctx context.Context, old *attachment) *attachment {
	began, logged := time.Now(), false
	for attempt := 1; ; attempt++ {
		a, err := l.attach(ctx, old)
		if err == nil {
			return a
		}
		if lasting := !connector.IsRetriable(err) || time.Since(began) > adminTimeout; lasting && ctx.Err() == nil {
			err = fmt.Errorf("topic %s was deleted or changed, and cannot be used yet: %w", l.topic.Name, err)
			l.set(nil, err)
			if !logged {
				l.logger.Error("one of the worker's own topics needs attention", "error", err)
			}
			logged = true
		}
		if backoff.Sleep(ctx, backoff.Delay(attempt, 50*time.Millisecond, LookEvery)) != nil {
			return nil
		}
	}
}

// attach begins to follow the topic, creating it if need be. old is the attachment before, or nil.
func (l *Log) attach(ctx context.Context, old *attachment) (_ *attachment, err error) {
	a, err := newAttachment(l.clients.Producer, l.topic)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	policy, err := l.prepare(ctx, a.producer)
	if err != nil {
		return nil, err
	}
	unfit := CheckCompacted(l.topic.Name, policy)
	if old == nil && unfit != nil {
		return nil, unfit
	}
	if err := a.open(ctx, l.clients.Consumer); err != nil {
		return nil, err
	}
	if old == nil {
		if err := a.checkOrder(ctx); err != nil {
			return nil, err
		}
	}
	a.follow(old, &l.latest, l.apply)
	// What only memory has is saved first, even in a topic whose settings are still to be corrected.
	if old != nil && !a.shape.Continues(old.shape) {
		err = l.restore(ctx, a)
	}
	return a, errors.Join(err, unfit)
}

// prepare creates the topic if it is missing, and returns its cleanup.policy.
func (l *Log) prepare(ctx context.Context, admin *Producer) (policy string, err error) {
	if l.topic.Partitions == 0 {
		return "", nil
	}
	if !maps.Equal(l.clients.Admin, l.clients.Producer) {
		if admin, err = NewProducer(l.clients.Admin); err != nil {
			return "", err
		}
		defer admin.Close()
	}
	if err := admin.Ensure(ctx, l.topic); err != nil {
		return "", err
	}
	return admin.setting(ctx, rd.ResourceTopic, l.topic.Name, "cleanup.policy")
}

// restore writes what an earlier topic of this name had, and this one lacks.
func (l *Log) restore(ctx context.Context, a *attachment) error {
	// The topic could be deleted once more, and nobody is watching it yet.
	ctx, cancel := context.WithTimeout(ctx, 3*adminTimeout)
	defer cancel()
	if err := a.sync(ctx); err != nil {
		return err
	}
	missing := l.latest.missingFrom(a.shape.ID)
	if missing.Len() == 0 {
		return nil
	}
	if err := a.write(ctx, missing); err != nil {
		return err
	}
	l.logger.Warn("one of the worker's own topics was deleted; what it held has been written again from memory", "records", missing.Len())
	return a.sync(ctx)
}

// Close stops following the topic. No other call may be under way.
func (l *Log) Close() {
	l.stop()
	l.watching.Wait()
}

// retry calls attempt until it succeeds, fails for good, or ctx ends; then it returns its last error.
func retry(ctx context.Context, attempt func() error) error {
	for n := 1; ; n++ {
		err := attempt()
		if !connector.IsRetriable(err) || backoff.Sleep(ctx, backoff.Delay(n, 20*time.Millisecond, time.Second)) != nil {
			return err
		}
	}
}
