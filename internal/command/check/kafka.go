package check

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/setup"
)

// checkCluster returns what Kafka would refuse a distributed worker.
func (k *Checker) checkCluster(ctx context.Context) (problems config.Problems) {
	w := k.Worker
	admin, err := kafka.NewProducer(w.Client())
	if err != nil {
		problems.Errorf("bootstrap.servers", "%v", err)
		return problems
	}
	defer admin.Close()
	problems = k.checkGroup(ctx)
	for _, store := range []string{"config", "offset", "status", "state"} {
		problems.Add("", checkStore(ctx, admin, store, w.Topic(store)))
	}
	if w.ExactlyOnce() {
		problems.Warnf("exactly.once.source.support", "tasks need Write on the transactional ids that start with %s-, which cannot be checked without using one", w.String("group.id"))
	}
	return problems
}

func (k *Checker) checkGroup(ctx context.Context) (problems config.Problems) {
	w := k.Worker
	var group kafka.GroupFacts
	observer, err := kafka.NewObserver(w.Client())
	if err == nil {
		defer observer.Close()
		group, err = observer.AwaitGroup(ctx, w.String("group.id"))
	}
	switch {
	case err != nil:
		problems.Errorf("group.id", "%v", err)
	case group.Forbidden:
		problems.Errorf("group.id", "allow Read on group %s", w.String("group.id"))
	case group.Foreign:
		k.Migrating = true
		problems.Warnf("group.id", "group %s has Java workers; Tidemark starts in it only once they have all stopped", w.String("group.id"))
	}
	return problems
}

// checkStore checks the topic of one of a worker's stores.
func checkStore(ctx context.Context, admin *kafka.Producer, store string, topic kafka.Topic) (problems config.Problems) {
	key := strings.Replace(store+".storage.topic", "ledger.storage", "ledger", 1)
	facts, err := admin.Facts(ctx, topic.Name, kafka.Read, kafka.Write)
	forbidden := facts.Hidden
	switch {
	case err != nil:
	case len(facts.Lacking) > 0:
		err = lacks(topic.Name, facts)
	case !facts.Exists:
		err = admin.CanCreate(ctx, topic)
		forbidden = kafka.IsForbidden(err)
	case store == "ledger" && setup.CheckLedger(topic.Name, facts.Ends) != nil:
		err = setup.CheckLedger(topic.Name, facts.Ends)
	case store == "config" && kafka.CheckOrdered(topic.Name, facts.Ends) != nil:
		err = kafka.CheckOrdered(topic.Name, facts.Ends)
	default:
		err = kafka.CheckCompacted(topic.Name, facts.Policy)
	}
	if forbidden && store == "state" {
		problems.Warnf(key, "%v; without it no row is lost, but each restart sends the open window again, unless the data topics may be read", err)
	} else if err != nil {
		problems.Errorf(key, "%v", err)
	}
	return problems
}

func lacks(topic string, facts kafka.Facts) error {
	rights := make([]string, len(facts.Lacking))
	for i, r := range facts.Lacking {
		rights[i] = string(r)
	}
	if facts.Hidden {
		return fmt.Errorf("allow %s on topic %s, and Create if it does not exist", strings.Join(rights, " and "), topic)
	}
	return fmt.Errorf("allow %s on topic %s", strings.Join(rights, " and "), topic)
}

// topics looks at Kafka as a connector's own clients would, which may have other rights than the worker's.
type topics struct {
	c               *setup.Connector
	producer, admin *kafka.Producer
	// blankLedger is set if the connector's ledger is known to hold nothing.
	blankLedger bool
}

func openTopics(ctx context.Context, c *setup.Connector) (t *topics, problems config.Problems) {
	t = &topics{c: c}
	_, err := kafka.Await(ctx, clientprops.Connection(c.Producer), kafka.Brief, func(error) {})
	if err == nil {
		t.producer, err = kafka.NewProducer(clientprops.Connection(c.Producer))
	}
	if err != nil {
		problems.Errorf("producer", "%v", err)
		return nil, problems
	}
	if t.admin, err = kafka.NewProducer(c.Admin); err != nil {
		t.producer.Close()
		problems.Errorf("admin", "%v", err)
		return nil, problems
	}
	return t, nil
}

func (t *topics) close() {
	t.producer.Close()
	t.admin.Close()
}

// ownOffsets checks the connector's own offsets topic, if it has one, and lays its offsets over stored.
func (t *topics) ownOffsets(ctx context.Context, stored map[string][]byte) (problems config.Problems) {
	name := t.c.OwnOffsets()
	if name == "" {
		return nil
	}
	for _, own := range [][2]string{{"offset", name}, {"state", name + "-tidemark"}} {
		topic := t.c.Worker.Topic(own[0])
		topic.Name = own[1]
		for _, p := range checkStore(ctx, t.producer, own[0], topic) {
			p.Key = "offsets.storage.topic"
			problems = append(problems, p)
		}
	}
	if stored != nil && problems.Err() == nil {
		own, err := t.c.ReadOwnOffsets(ctx)
		if maps.Copy(stored, own); err != nil {
			problems.Errorf("offsets.storage.topic", "%v", err)
		}
	}
	return problems
}

// checkOwn checks a topic that a task creates, whatever topic.creation says.
func (t *topics) checkOwn(ctx context.Context, topic kafka.Topic) error {
	facts, err := t.producer.Facts(ctx, topic.Name, kafka.Write)
	switch {
	case err != nil:
		return err
	case len(facts.Lacking) > 0:
		return lacks(topic.Name, facts)
	case !facts.Exists:
		return t.admin.CanCreate(ctx, topic)
	}
	return nil
}

// check looks at a table's topic, and reports whether it has been written to.
func (t *topics) check(ctx context.Context, table *Table, keyed bool, problems *config.Problems) (written bool) {
	needed := []kafka.Right{kafka.Write}
	if t.c.Needs.Ledger && !strings.HasSuffix(table.Topic, outlet.MarkerSuffix) {
		needed = append(needed, kafka.Read)
	}
	facts, err := t.producer.Facts(ctx, table.Topic, needed...)
	switch {
	case err != nil:
	case len(facts.Lacking) > 0:
		err = lacks(table.Topic, facts)
	case !facts.Exists:
		table.TopicState = "is new, and would be created; the right to write it cannot be checked until then"
		if err = t.checkMissing(ctx, table.Topic, keyed, problems); err != nil {
			table.TopicState = "does not exist"
		}
	case strings.Contains(facts.Policy, "compact") && !keyed:
		err = fmt.Errorf("topic %s is compacted, and takes no record without a key; set message.key=primary", table.Topic)
	}
	if facts.Exists {
		table.TopicState = fmt.Sprintf("exists, with %d partition(s)", len(facts.Ends))
	}
	if err != nil {
		problems.Errorf("", "%v", err)
	}
	return facts.Written()
}

// checkMissing finds out whether a topic that is not there would be created.
func (t *topics) checkMissing(ctx context.Context, name string, keyed bool, problems *config.Problems) error {
	if t.c.Topics != nil {
		topic := t.c.Topics.Topic(name)
		if strings.Contains(topic.Config["cleanup.policy"], "compact") && !keyed {
			return fmt.Errorf("topic %s would be created compacted, and take no record without a key; set message.key=primary, or another cleanup.policy under topic.creation", name)
		}
		return t.admin.CanCreate(ctx, topic)
	}
	creates, err := t.producer.CreatesTopics(ctx)
	switch {
	case err != nil:
		return err
	case creates == "false":
		return fmt.Errorf("topic %s does not exist, and the brokers do not create topics; %s", name, t.c.CreationRemedy())
	}
	if err := t.producer.CanCreate(ctx, kafka.Topic{Name: name, Partitions: -1, Replication: -1}); err != nil {
		return err
	}
	if creates == "" {
		problems.Warnf("", "topic %s is new, and the brokers do not show whether they create topics; unless they do, %s", name, t.c.CreationRemedy())
	}
	return nil
}
