// Package setup turns the settings of a worker and its connectors into what they run with.
package setup

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/transform"
)

// Plugins lists the classes that configurations can name.
type Plugins struct {
	Connectors []connector.Plugin
	Converters []converter.Plugin
	Transforms []transform.Plugin
	Predicates []transform.PredicatePlugin
}

// Worker is a worker's checked configuration.
type Worker struct {
	config.Values
	Plugins Plugins
	// Settings holds every setting, with provider references resolved.
	Settings  map[string]string
	providers config.Providers
}

// NewWorker checks the settings that connectors depend on. The result is usable even with problems.
func NewWorker(raw map[string]string, plugins Plugins) (*Worker, config.Problems) {
	w := &Worker{Plugins: plugins}
	providers, problems := config.NewProviders(raw)
	settings, found := providers.Resolve(raw)
	problems.Add("", found)
	w.providers, w.Settings = providers, settings
	w.Values, found = WorkerKeys().Parse(settings)
	problems.Add("", found)

	known := slices.Concat(WorkerKeys(), jvmKeys(), clientprops.ConnectionKeys())
	for _, p := range plugins.Connectors {
		if !slices.ContainsFunc(p.WorkerKeys, func(k config.Key) bool { return known.Defines(k.Name) }) {
			_, found = p.WorkerKeys.Parse(settings)
			problems.Add("", found)
		}
		known = append(known, p.WorkerKeys...)
	}
	problems.Add("", known.Unused(settings))
	if _, ok := w.overridePolicy(); !ok {
		problems.Errorf("connector.client.config.override.policy", "%s is not supported; use All, None, Principal or Allowlist", w.String("connector.client.config.override.policy"))
	}
	for _, part := range []converter.Part{converter.Key, converter.Value, converter.Header} {
		if class := w.String(string(part) + ".converter"); class != "" {
			_, found := w.newConverter(class, settings, part, outlet.Needs{})
			problems.Add("", found)
		}
	}
	_, found = clientprops.Translate(w.Client(), clientprops.Admin)
	problems.Add("", found)
	if own := config.Under(settings, "producer."); len(own) > 0 {
		// Connectors may complete these, with credentials of their own for one, so errors wait for them.
		_, found = clientprops.Translate(own, clientprops.Producer)
		problems.Add("producer.", slices.DeleteFunc(found, func(p config.Problem) bool { return !p.Warning }))
	}
	return w, problems
}

// CheckMode reports what is missing for the worker to run standalone, or in a cluster.
func (w *Worker) CheckMode() config.Problems {
	problems := w.checkLeftovers()
	if !w.Distributed() {
		if !w.Has("offset.storage.file.filename") {
			problems.Errorf("offset.storage.file.filename", "is required for a standalone worker; or set group.id and the three storage topics to keep offsets in Kafka")
		}
		if w.ExactlyOnce() {
			problems.Errorf("exactly.once.source.support", "needs offsets in Kafka; set group.id and the three storage topics")
		}
		return problems
	}
	if 2*w.Int("heartbeat.interval.ms") > w.Int("session.timeout.ms") {
		problems.Errorf("heartbeat.interval.ms", "must be at most half of session.timeout.ms")
	}
	used := map[string]string{}
	for _, store := range []string{"config", "offset", "status", "state"} {
		key, name := store+".storage.topic", w.Topic(store).Name
		switch {
		case store != "state" && !w.Has(key):
			problems.Errorf(key, "is required when group.id is set")
		case used[name] != "":
			problems.Errorf(key, "names the same topic as %s; each needs its own", used[name])
		}
		used[name] = key
	}
	return problems
}

// Distributed reports whether the worker keeps its configurations and offsets in Kafka.
func (w *Worker) Distributed() bool {
	hasTopics := slices.ContainsFunc([]string{"config.storage.topic", "offset.storage.topic", "status.storage.topic"}, w.Has)
	return w.Has("group.id") && (hasTopics || !w.Has("offset.storage.file.filename"))
}

// checkLeftovers warns of the settings that look as if they decided something.
func (w *Worker) checkLeftovers() (problems config.Problems) {
	switch {
	case w.Distributed() && w.Has("offset.storage.file.filename"):
		problems.Warnf("offset.storage.file.filename", "has no effect, and the offsets in that file are not read, since group.id makes the worker distributed")
	case !w.Distributed() && w.Has("group.id"):
		problems.Warnf("group.id", "has no effect: with an offsets file and no storage topics, the worker is standalone")
	}
	port := strings.TrimSpace(w.Settings["rest.port"])
	hasPort := func(listener string) bool { return strings.HasSuffix(listener, ":"+port) }
	if port != "" && !slices.ContainsFunc(w.List("listeners"), hasPort) {
		problems.Warnf("rest.port", "has no effect, as in Kafka since 3.0; to serve on that port, set listeners=http://:%s", port)
	}
	return problems
}

// Client returns the properties of the worker's own Kafka clients.
func (w *Worker) Client() kafka.Properties {
	return kafka.Properties{"bootstrap.servers": w.String("bootstrap.servers"), "client.id": "tidemark"}.
		With(clientprops.Connection(w.Settings))
}

// Topic describes the topic of a store: "config", "offset", "status" or "state".
func (w *Worker) Topic(store string) kafka.Topic {
	prefix := store + ".storage."
	t := kafka.Topic{Name: w.String(prefix + "topic"), Partitions: 1, Replication: w.Int(prefix + "replication.factor"), Config: map[string]string{}}
	t.Ordered = store == "config"
	if !t.Ordered {
		t.Partitions = w.Int(prefix + "partitions")
	}
	if store == "state" {
		if t.Name == "" {
			t.Name = w.String("offset.storage.topic") + "-tidemark"
		}
		if !w.Has(prefix + "replication.factor") {
			t.Replication = w.Int("offset.storage.replication.factor")
		}
		// State turns over fast, and every start reads what compaction has not yet removed. Hosted clusters have floors.
		t.Tunings = []map[string]string{
			{"segment.bytes": "16777216", "segment.ms": "3600000", "delete.retention.ms": "3600000"},
			{"segment.bytes": "67108864", "segment.ms": "14400000"},
		}
	}
	maps.Copy(t.Config, config.Under(w.Settings, prefix))
	for _, key := range []string{"topic", "partitions", "replication.factor", "file.filename"} {
		delete(t.Config, key)
	}
	return t
}

// Stores reports whether the worker keeps one of its stores in a topic.
func (w *Worker) Stores(topic string) bool {
	return w.Distributed() && slices.ContainsFunc([]string{"config", "offset", "status", "state"}, func(store string) bool { return topic == w.Topic(store).Name })
}

// overridePolicy returns the test of whether a connector may set a client property.
func (w *Worker) overridePolicy() (allows func(property string) bool, ok bool) {
	among := func(names ...string) func(string) bool {
		return func(property string) bool { return slices.Contains(names, property) }
	}
	name := strings.TrimPrefix(w.String("connector.client.config.override.policy"), "org.apache.kafka.connect.connector.policy.")
	switch strings.TrimSuffix(name, "ConnectorClientConfigOverridePolicy") {
	case "All":
		return func(string) bool { return true }, true
	case "None":
		return among(), true
	case "Principal":
		return among("security.protocol", "sasl.mechanism", "sasl.jaas.config"), true
	case "Allowlist":
		return among(w.List("connector.client.config.override.allowlist")...), true
	}
	return among(), false
}

// scrubKey has a converter rewrite the names that its format forbids.
const scrubKey = "scrub.invalid.names"

// newConverter builds the converter of one part from the settings under "<part>.converter.".
func (w *Worker) newConverter(class string, settings map[string]string, part converter.Part, needs outlet.Needs) (converter.Converter, config.Problems) {
	key := string(part) + ".converter"
	var problems config.Problems
	var classes []string
	for _, p := range w.Plugins.Converters {
		if !slices.Contains(p.Parts, part) {
			continue
		}
		if config.NamesClass(class, p.Class, "Converter") || config.NamesClass(class, p.Class, "HeaderConverter") {
			given := config.Under(settings, key+".")
			if needs.Mirrors && p.Keys.Defines(scrubKey) && given[scrubKey] == "" {
				given[scrubKey] = "true"
			}
			var built converter.Converter
			found := askPlugin(key, func() config.Problems {
				var own config.Problems
				built, own = p.New(given, part)
				problems.Add(key+".", own)
				return problems
			})
			return built, found
		}
		classes = append(classes, p.Class)
	}
	problems.Errorf(key, "%s is not a converter that Tidemark has; it has %s", class, strings.Join(classes, ", "))
	return nil, problems
}

// Source returns the connector plugin that a class name or alias selects.
func (w *Worker) Source(class string) (connector.Plugin, bool) {
	i := slices.IndexFunc(w.Plugins.Connectors, func(p connector.Plugin) bool {
		return config.NamesClass(strings.TrimSpace(class), p.Class, "Connector")
	})
	if i < 0 {
		return connector.Plugin{}, false
	}
	return w.Plugins.Connectors[i], true
}

// Runs reports whether a connector is of a class that the worker has. Others, such as a Java
// cluster's sinks, are left alone.
func (w *Worker) Runs(settings map[string]string) bool {
	_, ok := w.Source(settings["connector.class"])
	return ok
}

// StopTime is the longest that a task takes to stop.
func (w *Worker) StopTime() time.Duration {
	return w.Millis("task.shutdown.graceful.timeout.ms") + w.Millis("offset.flush.timeout.ms") + 5*time.Second
}

// Needs asks the source of a connector that has not been checked.
func (w *Worker) Needs(settings map[string]string) outlet.Needs {
	plugin, _ := w.Source(settings["connector.class"])
	return outlet.NeedsOf(plugin.Source, settings)
}
