package setup

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/java/javaregex"
	"github.com/tidemark/tidemark/internal/kafka"
)

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// CheckTopic refuses a name that Kafka would.
func CheckTopic(name string) error {
	if err := checkTopicName(name); err != nil {
		return fmt.Errorf("%w; name the topic with topic.prefix or a RegexRouter transform", err)
	}
	return nil
}

// checkTopicName is CheckTopic for a name that a setting gives in full.
func checkTopicName(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%q is not a valid topic name, which has 1 to 249 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// CheckDestination refuses a topic that the connector's records cannot go to.
func (c *Connector) CheckDestination(name string) error {
	if err := CheckTopic(name); err != nil {
		return err
	}
	switch {
	case c.Stores(name):
		return fmt.Errorf("topic %s holds the worker's offsets, state or configuration; send records elsewhere", name)
	case name == c.LedgerTopic().Name:
		return fmt.Errorf("topic %s is set aside for the connector's ledger; change ledger.topic, or send records elsewhere", name)
	}
	return nil
}

// Stores reports whether a topic is one of the worker's stores, or one that holds the connector's own offsets or state.
func (c *Connector) Stores(topic string) bool {
	own := c.String("offsets.storage.topic")
	return c.Worker.Stores(topic) || topic == own || topic == own+"-tidemark"
}

// TopicRules says how a connector's topics are created.
type TopicRules struct {
	groups   []topicGroup
	fallback kafka.Topic
}

type topicGroup struct {
	include, exclude []*javaregex.Regexp
	topic            kafka.Topic
}

// newTopicRules reads the settings under "topic.creation.". Without any, there are no rules.
func newTopicRules(settings map[string]string) (*TopicRules, config.Problems) {
	if len(settings) == 0 {
		return nil, nil
	}
	v, problems := config.Keys{{Name: "groups", Type: config.List}}.Parse(settings)
	known := config.Keys{{Name: "groups"}, {Name: "default.*"}}
	for _, name := range v.List("groups") {
		known = append(known, config.Key{Name: name + ".*"})
	}
	unused := known.Unused(settings)
	problems.Add("", unused)
	if len(unused) == len(settings) {
		return nil, problems
	}
	fallback, found := newTopicGroup(config.Under(settings, "default."), nil)
	problems.Add("default.", found)
	rules := &TopicRules{fallback: fallback.topic}
	for _, name := range v.List("groups") {
		if name != "default" {
			group, found := newTopicGroup(config.Under(settings, name+"."), &rules.fallback)
			problems.Add(name+".", found)
			rules.groups = append(rules.groups, group)
		}
	}
	return rules, problems
}

func newTopicGroup(settings map[string]string, inherited *kafka.Topic) (topicGroup, config.Problems) {
	count := func(value string) error {
		if value == "0" || strings.HasPrefix(value, "-") && value != "-1" {
			return errors.New("must be positive, or -1 for the broker's default")
		}
		return nil
	}
	keys := config.Keys{
		{Name: "partitions", Type: config.Int, Required: inherited == nil, Check: count},
		{Name: "replication.factor", Type: config.Int, Required: inherited == nil, Check: count},
		{Name: "include", Type: config.List},
		{Name: "exclude", Type: config.List},
	}
	v, problems := keys.Parse(settings)
	patterns := func(key string) (compiled []*javaregex.Regexp) {
		var list javaregex.List
		for _, pattern := range v.List(key) {
			if re, err := list.Compile(pattern); err != nil {
				problems.Errorf(key, "%v", err)
			} else {
				compiled = append(compiled, re)
			}
		}
		return compiled
	}
	g := topicGroup{include: patterns("include"), exclude: patterns("exclude")}
	if inherited != nil {
		g.topic = *inherited
	}
	if v.Has("partitions") {
		g.topic.Partitions = v.Int("partitions")
	}
	if v.Has("replication.factor") {
		g.topic.Replication = v.Int("replication.factor")
	}
	maps.DeleteFunc(settings, func(key, _ string) bool { return keys.Defines(key) })
	g.topic.Config = settings
	return g, problems
}

// Topic describes the topic to create under a name.
func (r *TopicRules) Topic(name string) kafka.Topic {
	matches := func(re *javaregex.Regexp) bool { return re.MatchWhole(name) }
	topic := r.fallback
	for _, g := range r.groups {
		if slices.ContainsFunc(g.include, matches) && !slices.ContainsFunc(g.exclude, matches) {
			topic = g.topic
			break
		}
	}
	topic.Name = name
	return topic
}

// Compacted is Topic for one that is to be compacted, unless the rules give it a policy.
func (r *TopicRules) Compacted(name string) kafka.Topic {
	topic := r.Topic(name)
	settings := map[string]string{"cleanup.policy": "compact"}
	maps.Copy(settings, topic.Config)
	topic.Config = settings
	return topic
}

// CreationRemedy says how to get a missing topic, for a connector that leaves its creation to the brokers.
func (c *Connector) CreationRemedy() string {
	const counts, enable = "topic.creation.default.partitions and .replication.factor", "topic.creation.enable=true in the worker's properties"
	rules, _ := newTopicRules(config.Under(c.resolved, "topic.creation."))
	switch {
	case c.Worker.Bool("topic.creation.enable"):
		return "create it, or set " + counts
	case rules != nil || c.Needs.Mirrors:
		return "create it, or set " + enable
	}
	return "create it, or set " + enable + ", and " + counts + " in the connector's"
}
