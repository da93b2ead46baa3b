package setup

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/offsets"
	"github.com/tidemark/tidemark/transform"
)

// Connector is the checked configuration of a connector, or of one of its tasks. It implements
// connector.Environment.
type Connector struct {
	config.Values
	Worker                    *Worker
	Plugin                    connector.Plugin
	Key, Value, Header        converter.Converter
	Producer, Admin, Consumer kafka.Properties
	Needs                     outlet.Needs
	// Topics is nil if the broker is left to create the topics.
	Topics *TopicRules

	raw, resolved map[string]string
	// unresolved keeps a reference from being tried as a password, which could lock the account.
	unresolved bool
	log        *slog.Logger
	redact     atomic.Pointer[func(string) string]
}

// Connector checks all that the worker itself can of a configuration, without touching the network.
func (w *Worker) Connector(raw map[string]string, log *slog.Logger) (*Connector, config.Problems) {
	c := &Connector{Worker: w, raw: raw}
	c.log = logging.Redact(log, c.Redact)
	resolved, problems := c.resolve()
	if oversize := CheckSize(resolved); len(oversize) > 0 {
		c.Values, _ = ConnectorKeys().Parse(map[string]string{"name": raw["name"]}) // Nothing more is looked at.
		c.unresolved = true
		return c, oversize
	}
	c.resolved, c.unresolved = resolved, problems.Err() != nil
	var found config.Problems
	c.Values, found = ConnectorKeys().Parse(resolved)
	problems.Add("", found)

	if strings.ContainsFunc(raw["name"], unicode.IsControl) {
		problems.Errorf("name", "must not contain control characters")
	}
	var known bool
	if c.Plugin, known = w.Source(c.String("connector.class")); known {
		problems.Add("", slices.Concat(ConnectorKeys(), c.Plugin.Keys).Unused(resolved))
	} else if c.Has("connector.class") {
		problems.Errorf("connector.class", "%s", w.UnknownSource(c.String("connector.class")))
	}
	c.Needs = outlet.NeedsOf(c.Plugin.Source, resolved)
	c.Key = c.converter(converter.Key, &problems)
	c.Value = c.converter(converter.Value, &problems)
	c.Header = c.converter(converter.Header, &problems)
	_, found = c.NewChain()
	problems.Add("", found)
	c.Topics, found = newTopicRules(config.Under(resolved, "topic.creation."))
	problems.Add("topic.creation.", found)
	if c.Topics != nil && !w.Bool("topic.creation.enable") {
		problems.Warnf("topic.creation", "has no effect, since the worker has topic.creation.enable=false")
		c.Topics = nil
	}
	switch {
	case c.Topics != nil || !c.Needs.Mirrors:
	case w.Bool("topic.creation.enable"):
		const brokersDefault = -1
		c.Topics = &TopicRules{fallback: kafka.Topic{Partitions: brokersDefault, Replication: brokersDefault}}
	default:
		problems.Warnf("topic.creation", "is off on this worker, so create the mirror's topics with cleanup.policy=compact, or retention will remove their rows")
	}
	c.Producer = c.client("producer", clientprops.Producer, &problems)
	c.Admin = c.client("admin", clientprops.Admin, &problems)
	c.Consumer = c.client("consumer", clientprops.Consumer, &problems)
	c.checkTransactions(&problems)
	c.checkDeadLetters(&problems)
	return c, c.redactAll(problems)
}

// UnknownSource explains that the worker lacks a connector class.
func (w *Worker) UnknownSource(class string) string {
	var classes []string
	for _, p := range w.Plugins.Connectors {
		classes = append(classes, p.Class)
	}
	if strings.Trim(class, `"'`) != class {
		return "the quotation marks have become part of the value; remove them"
	}
	return class + " is not a connector that Tidemark has, and Java plugins cannot be loaded; it has " + strings.Join(classes, ", ")
}

// Validate is Connector followed by the plugin's own checks, which may contact its source.
func (w *Worker) Validate(ctx context.Context, raw map[string]string) config.Problems {
	c, problems := w.Connector(raw, slog.New(slog.DiscardHandler))
	if c.Plugin.Source != nil && !c.unresolved {
		problems.Add("", c.redactAll(c.validate(ctx)))
	}
	return problems
}

func (c *Connector) validate(ctx context.Context) config.Problems {
	_, problems := askWithin(ctx, validateLimit, func(ctx context.Context) (struct{}, config.Problems) {
		return struct{}{}, c.Plugin.Source.Validate(ctx, c.resolved)
	})
	return problems
}

// askPlugin returns the problems that a plugin finds. If it panics, that is a problem of the key that names it.
func askPlugin(key string, ask func() config.Problems) (problems config.Problems) {
	err := panics.Catch(func() error {
		problems = ask()
		return nil
	})
	if err != nil {
		problems.Errorf(key, "%v", err)
	}
	return problems
}

// Examine is the plugin's own checks, at their most thorough, given the offsets by their keys.
func (c *Connector) Examine(ctx context.Context, stored map[string][]byte) (outlet.Examination, config.Problems) {
	if c.unresolved || c.Plugin.Source == nil {
		return outlet.Examination{}, nil
	}
	found, problems := askWithin(ctx, inspectLimit, func(ctx context.Context) (outlet.Examination, config.Problems) {
		return outlet.Examine(ctx, c.Plugin.Source, c.resolved, c.offsetIn(stored))
	})
	for _, t := range found.Tables {
		c.redactAll(t.Problems)
	}
	return found, c.redactAll(problems)
}

// offsetIn looks the connector's partitions up among offsets that are given by their keys.
func (c *Connector) offsetIn(stored map[string][]byte) func(connector.Partition) json.RawMessage {
	return func(p connector.Partition) json.RawMessage { return stored[offsets.Key(c.String("name"), p)] }
}

func (c *Connector) converter(part converter.Part, problems *config.Problems) converter.Converter {
	key := string(part) + ".converter"
	if c.Has(key) {
		built, found := c.Worker.newConverter(c.String(key), c.resolved, part, c.Needs)
		problems.Add("", found)
		return built
	}
	for _, unused := range slices.Sorted(maps.Keys(config.Under(c.resolved, key+"."))) {
		problems.Warnf(key+"."+unused, "has no effect unless the connector sets %s too", key)
	}
	if c.Worker.String(key) == "" {
		problems.Errorf(key, "is required, here or in the worker's properties")
		return nil
	}
	built, _ := c.Worker.newConverter(c.Worker.String(key), c.Worker.Settings, part, c.Needs) // NewWorker reported these.
	return built
}

// client layers the properties of one of a task's Kafka clients.
func (c *Connector) client(name string, kind clientprops.Client, problems *config.Problems) kafka.Properties {
	prefix := name + ".override."
	overrides := config.Under(c.resolved, prefix)
	allows, _ := c.Worker.overridePolicy()
	for _, property := range slices.Sorted(maps.Keys(overrides)) {
		if !allows(property) {
			problems.Errorf(prefix+property, "is not allowed by the worker's connector.client.config.override.policy")
		}
	}
	own := kafka.Properties(config.Under(c.Worker.Settings, name+".")).With(overrides)
	maps.DeleteFunc(own, func(key, _ string) bool { return strings.HasPrefix(key, "listeners") }) // admin.listeners is no client's.
	if len(own) == 0 {
		return c.Worker.Client()
	}
	// The worker's credentials go only to the worker's own cluster, and only if no others are meant.
	base := c.Worker.Client()
	if own["bootstrap.servers"] != "" || kind != clientprops.Admin && own["security.protocol"] != "" {
		base = kafka.Properties{"bootstrap.servers": c.Worker.String("bootstrap.servers")}
	}
	properties := base.With(own)
	_, found := clientprops.Translate(properties, kind)
	for _, p := range found {
		if _, overridden := overrides[p.Key]; overridden {
			problems.Add(prefix, config.Problems{p})
		} else if !p.Warning {
			problems.Add(name+".", config.Problems{p})
		}
	}
	return properties
}

// NewChain builds the transforms, for the use of one goroutine.
func (c *Connector) NewChain() (chain *transform.Chain, problems config.Problems) {
	problems = askPlugin("transforms", func() (found config.Problems) {
		chain, found = transform.NewChain(c.resolved, c.Worker.Plugins.Transforms, c.Worker.Plugins.Predicates)
		return found
	})
	return chain, problems
}

func (c *Connector) resolve() (map[string]string, config.Problems) {
	resolved, problems := c.Worker.providers.Resolve(c.raw)
	own, workers := config.Redactor(resolved), config.Redactor(c.Worker.Settings)
	redact := func(text string) string { return workers(own(text)) }
	c.redact.Store(&redact)
	return resolved, problems
}

// Settings implements connector.Environment.
func (c *Connector) Settings() (map[string]string, error) {
	resolved, problems := c.resolve()
	return resolved, problems.Err()
}

// Logger implements connector.Environment.
func (c *Connector) Logger() *slog.Logger { return c.log }

// Redact hides the secrets of the connector and its worker.
func (c *Connector) Redact(text string) string { return (*c.redact.Load())(text) }

// redactAll also hides what a provider supplied for a key, since messages quote values.
func (c *Connector) redactAll(problems config.Problems) config.Problems {
	for i, p := range problems {
		if value := strings.TrimSpace(c.resolved[p.Key]); value != "" && c.resolved[p.Key] != c.raw[p.Key] {
			p.Message = strings.ReplaceAll(p.Message, value, c.raw[p.Key])
		}
		problems[i].Message = c.Redact(p.Message)
	}
	return problems
}
