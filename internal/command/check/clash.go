package check

import (
	"fmt"
	"strings"
)

// purpose is what a connector has a topic for.
type purpose uint8

const (
	forRecords purpose = iota
	forLedger
)

// usage is one connector's use of a topic.
type usage struct {
	by      *trial
	topic   string
	purpose purpose
}

// use notes that the connector has a topic, unless that clashes with one that this or an earlier connector has.
func (t *trial) use(topic string, p purpose) error {
	k, now := t.checker, usage{t, topic, p}
	plain := strings.ReplaceAll(topic, ".", "_")
	for _, earlier := range k.usages[plain] {
		if earlier == now {
			return nil
		}
		isOtherDraft := earlier.by != t && earlier.by.c.String("name") == t.c.String("name")
		if err := now.clash(earlier); err != nil && !isOtherDraft {
			return err
		}
	}
	if k.usages == nil {
		k.usages = map[string][]usage{}
	}
	k.usages[plain] = append(k.usages[plain], now)
	return nil
}

// clash takes an earlier usage whose topic Kafka takes for the same. Connectors may share a topic for one purpose.
func (u usage) clash(earlier usage) error {
	other := earlier.by.c.String("name")
	switch {
	case u.topic != earlier.topic:
		remedy := "rename one with a RegexRouter transform"
		if u.purpose == forLedger || earlier.purpose == forLedger {
			remedy = "give the ledger another name with ledger.topic"
		}
		if earlier.by != u.by {
			remedy = "connector " + other + " has the first, so " + remedy
		}
		return fmt.Errorf("Kafka cannot have both %s and %s, since it takes a dot and an underscore for the same; %s", earlier.topic, u.topic, remedy)
	case u.purpose == earlier.purpose:
		return nil
	case u.purpose == forLedger:
		return fmt.Errorf("topic %s takes the records of connector %s, so it cannot hold a ledger; name another", u.topic, other)
	}
	return fmt.Errorf("topic %s is set aside for the ledger of connector %s; change its ledger.topic, or send records elsewhere", u.topic, other)
}
