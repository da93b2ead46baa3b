package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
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
	admin, err := kafka.NewProducer(config.OffsetClients().Admin) // A ledger lies where the records go.
	if err == nil {
		defer admin.Close()
		err = use(admin)
	}
	if err != nil {
		// Only the text is kept, so that ErrElsewhere does not have a request that is half done sent on.
		return errors.New(config.Redact(err.Error()))
	}
	return nil
}

// Ledger returns the topic of a connector's ledger, or "" if there is none.
func (c *Connectors) Ledger(ctx context.Context, name string) (topic string, err error) {
	stored, err := c.Get(name)
	if err != nil {
		return "", err
	}
	config := c.configOf(stored)
	err = withAdmin(config, func(admin *kafka.Producer) (err error) {
		topic, err = findLedger(ctx, admin, config)
		return err
	})
	return topic, err
}

// findLedger also finds a topic that is left from earlier settings, but only in a cluster. Standalone workers all
// name their ledgers alike, so there it may be another worker's.
func findLedger(ctx context.Context, admin *kafka.Producer, config *setup.Connector) (topic string, err error) {
	if !config.Needs.Ledger && !config.Worker.Distributed() {
		return "", nil
	}
	facts, err := admin.Facts(ctx, config.LedgerTopic().Name)
	if facts.Exists || facts.Hidden && config.Needs.Ledger {
		return config.LedgerTopic().Name, err
	}
	return "", err
}

// checkLedgerMayGo fails unless a connector's ledger topic is its alone, and could be built again.
func (c *Connectors) checkLedgerMayGo(name string, stored store.Connector) error {
	const remedy = "delete the connector alone, and then that topic with Kafka's tools"
	config := c.configOf(stored)
	topic := config.LedgerTopic().Name
	if config.String("ledger.topic") != "" {
		return Invalid("nothing was deleted: the worker deletes only a ledger topic that it has named, and ledger.topic names %s, "+
			"which may hold something else; %s", topic, remedy)
	}
	if key := config.Needs.BuildsOnLedger; key != "" {
		return Invalid("nothing was deleted: because of %s, no connector could go on without the ledger in %s; if none ever will, %s", key, topic, remedy)
	}
	if users := slices.DeleteFunc(c.usersOfLedger(topic), func(user string) bool { return user == name }); len(users) > 0 {
		return Invalid("nothing was deleted: connector %s also keeps its ledger in %s", users[0], topic)
	}
	return nil
}

func (c *Connectors) usersOfLedger(topic string) (names []string) {
	for name, stored := range c.stores.Configs.All() {
		if c.configOf(stored).LedgerTopic().Name == topic {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// deleteLedger follows the deletion of its connector. stopped is set if the tasks have ended.
func (c *Connectors) deleteLedger(ctx context.Context, former store.Connector, stopped bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	config := c.configOf(former)
	err := withAdmin(config, func(admin *kafka.Producer) error {
		if !stopped {
			return errors.New("a task has not stopped yet, and could create it again")
		}
		topic, err := findLedger(ctx, admin, config)
		if err != nil || topic == "" {
			return err
		}
		return c.deleteUnused(ctx, admin, topic)
	})
	if err != nil {
		return fmt.Errorf("the connector is deleted, but its ledger topic %s is not: %w", config.LedgerTopic().Name, err)
	}
	return nil
}

// deleteUnused holds up all other changes, so that no connector can begin to use the topic meanwhile.
func (c *Connectors) deleteUnused(ctx context.Context, admin *kafka.Producer, topic string) error {
	return c.change(ctx, func() error {
		if users := c.usersOfLedger(topic); len(users) > 0 {
			return fmt.Errorf("connector %s has been created meanwhile, and uses it", users[0])
		}
		brief, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		return admin.DeleteTopic(brief, topic)
	})
}
