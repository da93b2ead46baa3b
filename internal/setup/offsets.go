package setup

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/offsets"
)

// outsidePatience bounds a command's wait for an offsets topic. It outlasts the time-out of a
// transaction that a crashed worker left open there.
const outsidePatience = 90 * time.Second

// These methods reach a worker's offsets from outside it, for commands. They create nothing.

// ReadOffsets returns the offsets of all of the worker's connectors. A missing topic has none.
func (w *Worker) ReadOffsets(ctx context.Context) (map[string][]byte, error) {
	if w.Distributed() {
		return readOffsets(ctx, kafka.SameClients(w.Client()), w.Topic("offset").Name)
	}
	if !w.Has("offset.storage.file.filename") {
		return nil, errors.New("the worker's properties set neither group.id nor offset.storage.file.filename")
	}
	return offsets.ReadFile(w.String("offset.storage.file.filename"))
}

// ReadOwnOffsets returns those of the connector's own offsets topic, which count over the worker's.
func (c *Connector) ReadOwnOffsets(ctx context.Context) (map[string][]byte, error) {
	if c.OwnOffsets() == "" {
		return nil, nil
	}
	return readOffsets(ctx, c.OffsetClients(), c.OwnOffsets())
}

// WriteOffsets stores offsets of a connector that is not running, on a distributed worker.
func (c *Connector) WriteOffsets(ctx context.Context, entries []offsets.Entry) error {
	write := func(ctx context.Context, topic *offsets.Topic) error { return topic.Write(ctx, entries) }
	err := withOffsets(ctx, kafka.SameClients(c.Worker.Client()), c.Worker.Topic("offset").Name, write)
	if err != nil || c.OwnOffsets() == "" {
		return err
	}
	if err = withOffsets(ctx, c.OffsetClients(), c.OwnOffsets(), write); errors.Is(err, kafka.ErrNoTopic) {
		return nil // The worker's will show through.
	}
	return err
}

func readOffsets(ctx context.Context, clients kafka.Clients, name string) (entries map[string][]byte, err error) {
	err = withOffsets(ctx, clients, name, func(ctx context.Context, topic *offsets.Topic) (err error) {
		entries, err = topic.Read(ctx, "")
		return err
	})
	if errors.Is(err, kafka.ErrNoTopic) {
		return map[string][]byte{}, nil
	}
	return entries, err
}

func withOffsets(ctx context.Context, clients kafka.Clients, name string, use func(context.Context, *offsets.Topic) error) error {
	if _, err := kafka.Await(ctx, clients.Consumer, kafka.Brief, func(error) {}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, outsidePatience)
	defer cancel()
	topic, err := offsets.OpenTopic(ctx, offsets.TopicConfig{Producer: clients.Producer, Consumer: clients.Consumer, Admin: clients.Admin, Name: name})
	if err != nil {
		return err
	}
	defer topic.Close()
	return use(ctx, topic)
}
