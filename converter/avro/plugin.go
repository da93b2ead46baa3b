// Package avro writes Avro in Schema Registry's wire format, with the schema text and the bytes of
// Confluent's AvroConverter.
package avro

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/registry/registryclient"
)

// Plugin returns the converter class io.confluent.connect.avro.AvroConverter.
func Plugin() converter.Plugin {
	queues := &registryclient.Queues{}
	return converter.Plugin{
		Class: "io.confluent.connect.avro.AvroConverter",
		Keys:  slices.Concat(registryclient.Keys(), keys()),
		Parts: []converter.Part{converter.Key, converter.Value},
		New: func(settings map[string]string, part converter.Part) (converter.Converter, config.Problems) {
			return newConverter(settings, part, queues)
		},
	}
}

func keys() config.Keys {
	const noEffect = "Accepted, and without effect."
	const strategies = "`TopicNameStrategy`, `RecordNameStrategy`, `TopicRecordNameStrategy` or `AssociatedNameStrategy`."
	return config.Keys{
		{Name: "auto.register.schemas", Type: config.Boolean, Default: "true",
			Doc: "Register each schema. If false, the schema must be registered already, unless a `use.*` key chooses one."},
		{Name: "use.schema.id", Type: config.Int, Default: "-1", Doc: "Write with the schema of this id, filling its fields by name."},
		{Name: "id.compatibility.strict", Type: config.Boolean, Default: "true",
			Doc: "Refuse a `use.schema.id` schema that lacks a column or cannot hold all its values."},
		{Name: "use.latest.version", Type: config.Boolean, Default: "false", Doc: "Write with the subject's latest schema, filling its fields by name."},
		{Name: "use.latest.with.metadata", Type: config.List, Doc: "Write with the latest schema that has these `key=value` metadata properties."},
		{Name: "latest.compatibility.strict", Type: config.Boolean, Default: "true",
			Doc: "Refuse a latest schema that lacks a column or cannot hold all its values."},
		{Name: "latest.cache.ttl.sec", Type: config.Int, Default: "-1", Doc: "Ask for the latest schema again after this many seconds; -1 means never."},
		{Name: "normalize.schemas", Type: config.Boolean, Default: "false", Doc: "Have the registry normalize schemas."},
		{Name: "connect.meta.data", Type: config.Boolean, Default: "true", Doc: "Include the `connect.*` properties in schemas."},
		{Name: "scrub.invalid.names", Type: config.Boolean, Default: "false", Doc: "Rewrite names that are not valid in Avro."},
		{Name: "key.subject.name.strategy", Type: config.Class, Default: byTopic, Check: checkStrategy, Doc: "The subject of keys: " + strategies},
		{Name: "value.subject.name.strategy", Type: config.Class, Default: byTopic, Check: checkStrategy, Doc: "The subject of values: " + strategies},
		{Name: "subject.name.strategy.fallback.type", Type: config.String, Default: "TOPIC", Choices: []string{"TOPIC", "RECORD", "TOPIC_RECORD", "NONE"},
			Doc: "What `AssociatedNameStrategy` does for a topic without an association."},
		{Name: "subject.name.strategy.kafka.cluster.id", Type: config.String, Default: "-", Doc: "The Kafka cluster whose topic associations `AssociatedNameStrategy` uses; `-` means any cluster."},
		{Name: "key.schema.id.serializer", Type: config.Class, Check: only("PrefixSchemaIdSerializer"), Doc: "Only `PrefixSchemaIdSerializer` is supported."},
		{Name: "value.schema.id.serializer", Type: config.Class, Check: only("PrefixSchemaIdSerializer"), Doc: "Only `PrefixSchemaIdSerializer` is supported."},
		{Name: "context.name.strategy", Type: config.Class, Check: only("NullContextNameStrategy"), Doc: "Only `NullContextNameStrategy` is supported."},
		{Name: "use.schema.guid", Type: config.String, Doc: "Refused; use `use.schema.id`."},
		{Name: ruleLoaderKey, Type: config.Boolean, Doc: "Accepted, but has no effect: it only tells Java where to find the code that runs rules."},
		{Name: "rule.*", Type: config.String, Doc: "Refused: rules, such as field encryption, are not run."},
		{Name: "ignore.default.for.nullables", Type: config.Boolean, Default: "false", Doc: "Without effect, since no column has a default."},
		{Name: "enhanced.avro.schema.support", Type: config.Boolean, Default: "false", Doc: "Without effect, since no column is an enum or a union."},
		{Name: "generalized.sum.type.support", Type: config.Boolean, Default: "false", Doc: "Without effect, since no column is a union."},
		{Name: "schemas.cache.config", Type: config.Int, Doc: noEffect},
		{Name: "max.schemas.per.subject", Type: config.Int, Doc: noEffect},
		{Name: "schemas.enable", Type: config.String, Doc: noEffect},
	}
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

func only(class string) func(string) error {
	return func(value string) error {
		if simpleName(value) != class {
			return errors.New("is not supported; remove the key to get " + class)
		}
		return nil
	}
}

const ruleLoaderKey = "rule.service.loader.enable"

func newConverter(settings map[string]string, part converter.Part, queues *registryclient.Queues) (converter.Converter, config.Problems) {
	client, problems := registryclient.New(settings)
	v, found := keys().Parse(settings)
	problems.Add("", found)
	problems.Add("", Plugin().Keys.Unused(registryclient.Canonical(settings)))
	if part == converter.Header {
		problems.Errorf("", "AvroConverter cannot write headers; use SimpleHeaderConverter")
		return nil, problems
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if strings.HasPrefix(key, "rule.") && key != ruleLoaderKey {
			problems.Errorf(key, "rules are not supported, and records would be written without them; remove the key if that is safe")
		}
	}
	c := &avroConverter{
		registry:  client,
		part:      part,
		strategy:  simpleName(v.String(string(part) + ".subject.name.strategy")),
		fallback:  v.String("subject.name.strategy.fallback.type"),
		cluster:   v.String("subject.name.strategy.kafka.cluster.id"),
		normalize: v.Bool("normalize.schemas"),
		style:     style{metadata: v.Bool("connect.meta.data"), scrub: v.Bool("scrub.invalid.names")},
		choice:    parseChoice(v, &problems),
	}
	if other := map[converter.Part]string{converter.Key: "value", converter.Value: "key"}[part] + ".subject.name.strategy"; v.Has(other) {
		problems.Warnf(other, "has no effect on the %s converter; did you mean %s.subject.name.strategy?", part, part)
	}
	if problems.Err() != nil {
		return nil, problems
	}
	queues.Join(client)
	return c, problems
}

// mode is the way in which the schema to write with is found.
type mode uint8

const (
	register mode = iota
	lookUp
	byID
	latest
)

// choice holds the settings that choose a schema.
type choice struct {
	mode     mode
	id       int
	metadata map[string]string
	// strictKey names the setting behind strict.
	strictKey string
	strict    bool
	// ttl is negative if an answer is kept for ever.
	ttl time.Duration
}

func parseChoice(v config.Values, problems *config.Problems) choice {
	c := choice{mode: lookUp, id: v.Int("use.schema.id"), ttl: -1}
	// These are in order of precedence.
	var given []string
	for _, use := range []struct {
		key string
		on  bool
	}{
		{"auto.register.schemas", v.Bool("auto.register.schemas")},
		{"use.schema.id", c.id >= 0},
		{"use.schema.guid", v.Has("use.schema.guid")},
		{"use.latest.with.metadata", v.Has("use.latest.with.metadata")},
		{"use.latest.version", v.Bool("use.latest.version")},
	} {
		if use.on {
			given = append(given, use.key)
		}
	}
	if len(given) == 0 {
		return c
	}
	reason := "while " + given[0] + " is set"
	switch given[0] {
	case "auto.register.schemas":
		c.mode, reason = register, "unless auto.register.schemas=false"
	case "use.schema.id":
		c.mode, c.strictKey, c.strict = byID, "id.compatibility.strict", v.Bool("id.compatibility.strict")
	case "use.schema.guid":
		problems.Errorf("use.schema.guid", "is not supported; give the schema's id as use.schema.id")
	default:
		c.mode, c.strictKey, c.strict = latest, "latest.compatibility.strict", v.Bool("latest.compatibility.strict")
		c.ttl = time.Duration(v.Int64("latest.cache.ttl.sec")) * time.Second
		c.metadata = map[string]string{}
		for _, pair := range v.List("use.latest.with.metadata") {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				problems.Errorf("use.latest.with.metadata", "%q is not key=value", pair)
			}
			c.metadata[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	for _, key := range given[1:] {
		problems.Warnf(key, "has no effect %s", reason)
	}
	return c
}
