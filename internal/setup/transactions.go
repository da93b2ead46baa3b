package setup

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// ExactlyOnce reports whether tasks write in transactions.
func (w *Worker) ExactlyOnce() bool { return w.String("exactly.once.source.support") == "enabled" }

func (c *Connector) checkTransactions(problems *config.Problems) {
	if c.Has("offsets.storage.topic") {
		name := c.String("offsets.storage.topic")
		if err := CheckTopic(name); err != nil || c.Worker.Stores(name) && name != c.Worker.Topic("offset").Name {
			problems.Errorf("offsets.storage.topic", "%q is not a valid topic name, or the worker already uses that topic for something else", name)
		} else if !c.Worker.Distributed() {
			problems.Warnf("offsets.storage.topic", "has no effect on a standalone worker")
		}
	}
	if c.Producer["transactional.id"] != "" {
		problems.Warnf("producer.override.transactional.id", "has no effect; the worker chooses the transactional ids itself")
		delete(c.Producer, "transactional.id")
	}
	if !c.Worker.ExactlyOnce() {
		if c.String("exactly.once.support") == "required" {
			problems.Errorf("exactly.once.support", "is set to required, but the worker does not have exactly.once.source.support=enabled")
		}
		if c.String("transaction.boundary") == "connector" {
			problems.Errorf("transaction.boundary", "is set to connector, which needs a worker with exactly.once.source.support=enabled")
		}
		if c.Needs.ExactlyOnce != nil {
			*problems = append(*problems, *c.Needs.ExactlyOnce)
		}
		return
	}
	properties := c.TaskProducer(0)
	if _, found := clientprops.Translate(properties, clientprops.Producer); found.Err() != nil && problems.Err() == nil {
		problems.Errorf("producer.override", "is incompatible with exactly-once delivery: %v", found.Err())
	}
	timeout, _ := strconv.ParseInt(properties["transaction.timeout.ms"], 10, 64) // Translate has checked it.
	if c.String("transaction.boundary") == "interval" && c.TransactionInterval().Milliseconds() >= timeout {
		problems.Errorf("transaction.boundary.interval.ms", "must be less than the producer's transaction.timeout.ms, %d", timeout)
	}
}

// TransactionInterval returns the length of a transaction under transaction.boundary=interval.
func (c *Connector) TransactionInterval() time.Duration {
	if c.Has("transaction.boundary.interval.ms") {
		return c.Millis("transaction.boundary.interval.ms")
	}
	return c.Worker.Millis("offset.flush.interval.ms")
}

// TaskProducer returns the properties of a task's producer. Its ids are those of a Java task, so the
// two fence each other and need the same rights.
func (c *Connector) TaskProducer(task int) kafka.Properties {
	name := fmt.Sprintf("%s-%d", c.String("name"), task)
	properties := c.Producer.With(nil)
	if id := properties["client.id"]; id == "" || id == c.Worker.Client()["client.id"] {
		properties["client.id"] = "connector-producer-" + name
	}
	if !c.Worker.ExactlyOnce() {
		return properties
	}
	timeout := time.Minute
	if c.String("transaction.boundary") == "interval" {
		timeout = max(timeout, c.TransactionInterval()+30*time.Second)
	}
	return kafka.Properties{"transaction.timeout.ms": strconv.FormatInt(timeout.Milliseconds(), 10)}.With(properties).
		With(map[string]string{"enable.idempotence": "true", "transactional.id": c.Worker.String("group.id") + "-" + name})
}

// OwnOffsets returns the connector's own offsets topic, or "" if it uses the worker's store. A
// transaction cannot span clusters, so a connector that writes to another always has one.
func (c *Connector) OwnOffsets() string {
	shared := c.Worker.Topic("offset").Name
	name := cmp.Or(c.String("offsets.storage.topic"), shared)
	elsewhere := c.Producer["bootstrap.servers"] != c.Worker.String("bootstrap.servers")
	if !c.Worker.Distributed() || name == shared && (!elsewhere || !c.Worker.ExactlyOnce() && !c.Has("offsets.storage.topic")) {
		return ""
	}
	return name
}

// OffsetClients returns the properties for the connector's own offsets topic, which lies where its
// records go.
func (c *Connector) OffsetClients() kafka.Clients {
	clients := kafka.Clients{Producer: clientprops.Connection(c.Producer), Consumer: c.Consumer, Admin: c.Admin}
	for _, p := range []*kafka.Properties{&clients.Consumer, &clients.Admin} {
		if (*p)["bootstrap.servers"] != clients.Producer["bootstrap.servers"] {
			*p = clients.Producer
		}
	}
	return clients
}
