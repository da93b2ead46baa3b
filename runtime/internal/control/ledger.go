package control

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

// configOf ignores problems, since a broken connector's offsets and ledger must still be within reach.
func (c *Connectors) configOf(stored store.Connector) *setup.Connector {
	config, _ := c.worker.Connector(stored.Settings, slog.New(slog.DiscardHandler))
	return config
}

func withAdmin(config *setup.Connector, use func(admin *kafka.Producer) error) error {
	admin, err := kafka.NewProducer(config.Admin)
	if err == nil {
		defer admin.Close()
		err = use(admin)
	}
	if err != nil {
		return errors.New(config.Redact(err.Error()))
	}
	return nil
}

// Ledger returns the topic of a connector's ledger, or "" if there is none. It may be left from earlier settings.
func (c *Connectors) Ledger(ctx context.Context, name string) (topic string, err error) {
	stored, err := c.Get(name)
	if err != nil {
		return "", err
	}
	config := c.configOf(stored)
	err = withAdmin(config, func(admin *kafka.Producer) error {
		facts, err := admin.Facts(ctx, config.LedgerTopic().Name)
		if facts.Exists || facts.Hidden && config.Needs.Ledger {
			topic = config.LedgerTopic().Name
		}
		return err
	})
	return topic, err
}

// checkOwnsLedger fails unless a connector's ledger topic is certainly its own, and nothing else's.
func (c *Connectors) checkOwnsLedger(name string, stored store.Connector) error {
	config := c.configOf(stored)
	topic := config.LedgerTopic().Name
	if config.String("ledger.topic") != "" {
		return Invalid("nothing was deleted: the worker deletes only a ledger topic that it has named, and ledger.topic names %s, "+
			"which may hold something else; delete the connector alone, and then that topic with Kafka's tools", topic)
	}
	for other, settings := range c.stores.Configs.All() {
		if other != name && c.configOf(settings).LedgerTopic().Name == topic {
			return Invalid("nothing was deleted: connector %s also keeps its ledger in %s", other, topic)
		}
	}
	return nil
}

// deleteLedger goes on if the client stops waiting, since no request can name the connector again.
func deleteLedger(ctx context.Context, config *setup.Connector) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return withAdmin(config, func(admin *kafka.Producer) error {
		topic := config.LedgerTopic().Name
		facts, err := admin.Facts(ctx, topic)
		if err != nil || facts.Hidden && !config.Needs.Ledger {
			return err
		}
		return admin.DeleteTopic(ctx, topic)
	})
}
