package setup

import (
	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/restauth"
	"github.com/tidemark/tidemark/internal/base/logging"
)

// UnknownKey says what a worker does about stored connectors that it cannot run.
const UnknownKey = "unknown.connectors"

// WorkerKeys defines the worker's own settings.
func WorkerKeys() config.Keys {
	positive := config.AtLeast(1)
	keys := config.Keys{
		{Name: "bootstrap.servers", Type: config.List, Default: "localhost:9092", Doc: "The Kafka brokers to contact first."},
		{Name: "group.id", Type: config.String, Doc: "Names the cluster, and makes the worker distributed: it keeps everything in Kafka. Without it, or with an offsets file in place of the storage topics, the worker is standalone."},
		{Name: "config.storage.topic", Type: config.String, Doc: "The compacted topic of connector configurations. Required when distributed."},
		{Name: "offset.storage.topic", Type: config.String, Doc: "The compacted topic of offsets. Required when distributed."},
		{Name: "status.storage.topic", Type: config.String, Doc: "The compacted topic of statuses. Required when distributed."},
		{Name: "state.storage.topic", Type: config.String, Doc: "The compacted topic of Tidemark's own state. By default, the offsets topic's name followed by `-tidemark`."},
		{Name: "offset.storage.file.filename", Type: config.String, Doc: "The offsets file, in Java's format. Tidemark's own state goes in a second file, whose name has `.state` appended. Required when standalone."},
		{Name: "offset.storage.partitions", Type: config.Int, Default: "25", Doc: "The number of partitions, if the worker has to create the offsets topic; -1 takes the broker's default."},
		{Name: "status.storage.partitions", Type: config.Int, Default: "5", Doc: "The number of partitions, if the worker has to create the status topic; -1 takes the broker's default."},
		{Name: "state.storage.partitions", Type: config.Int, Default: "5", Doc: "The number of partitions, if the worker has to create the state topic; -1 takes the broker's default."},
		{Name: "config.storage.replication.factor", Type: config.Int, Default: "3", Doc: "The replication factor, if the worker has to create the config topic; -1 takes the broker's default."},
		{Name: "offset.storage.replication.factor", Type: config.Int, Default: "3", Doc: "The replication factor, if the worker has to create the offsets topic; -1 takes the broker's default."},
		{Name: "status.storage.replication.factor", Type: config.Int, Default: "3", Doc: "The replication factor, if the worker has to create the status topic; -1 takes the broker's default."},
		{Name: "state.storage.replication.factor", Type: config.Int, Doc: "The replication factor, if the worker has to create the state topic; -1 takes the broker's default. By default, that of the offsets topic."},
		{Name: "key.converter", Type: config.Class, Default: "org.apache.kafka.connect.json.JsonConverter", Doc: "The key converter for connectors that do not set their own."},
		{Name: "value.converter", Type: config.Class, Doc: "The value converter for connectors that do not set their own."},
		{Name: "header.converter", Type: config.Class, Default: "org.apache.kafka.connect.storage.SimpleHeaderConverter", Doc: "The header converter for connectors that do not set their own."},
		{Name: "offset.flush.interval.ms", Type: config.Long, Default: "1000", Check: config.AtLeast(0), Doc: "How often offsets are stored. After a crash, the records sent since the last stored offset are sent again."},
		{Name: "offset.flush.timeout.ms", Type: config.Long, Default: "5000", Check: positive, Doc: "How long a stopping task tries to store its last offsets."},
		{Name: "task.shutdown.graceful.timeout.ms", Type: config.Long, Default: "5000", Check: config.AtLeast(0), Doc: "How long a stopping task waits for its records to be acknowledged."},
		{Name: "listeners", Type: config.List, Default: "http://:8083", Doc: "Where the REST API listens, as `http://` or `https://` URLs. Port 0 takes a free one."},
		{Name: "rest.advertised.host.name", Type: config.String, Doc: "The host by which others reach this worker. By default the listener's host, or this machine's name."},
		{Name: "rest.advertised.port", Type: config.Int, Doc: "The port by which others reach this worker. By default the listener's port."},
		{Name: "rest.advertised.listener", Type: config.String, Choices: []string{"http", "https"}, Doc: "Which listener the other workers use. By default the first."},
		{Name: "admin.listeners", Type: config.List, Doc: "If set, the only listeners for `/admin`. An empty value turns the `/admin` routes off."},
		{Name: "admin.listeners.https.*", Type: config.String, Doc: "`ssl.*` settings for the admin listeners."},
		{Name: "access.control.allow.origin", Type: config.List, Doc: "The origins of web pages that may call the API, or `*`."},
		{Name: "access.control.allow.methods", Type: config.List, Default: "GET,POST,HEAD", Doc: "The HTTP methods that pages from `access.control.allow.origin` may use."},
		{Name: "response.http.headers.config", Type: config.String, Doc: "Headers for every response, as comma-separated `add Name:value` or `set Name:value` rules."},
		{Name: "connector.client.config.override.policy", Type: config.Class, Default: "All", Doc: "Which client properties a connector may override: `All`, `None`, `Principal` or `Allowlist`."},
		{Name: "connector.client.config.override.allowlist", Type: config.List, Doc: "The properties that the `Allowlist` policy allows."},
		{Name: "config.providers", Type: config.List, Doc: "Aliases of the providers that resolve `${alias:path:key}`."},
		{Name: "config.providers.*", Type: config.String, Doc: "`<alias>.class` is Kafka's `FileConfigProvider`, `DirectoryConfigProvider` or `EnvVarConfigProvider`. `<alias>.param.allowed.paths` and `<alias>.param.allowlist.pattern` restrict what a provider may read."},
		{Name: "topic.creation.enable", Type: config.Boolean, Default: "true", Doc: "Whether connectors may create topics through `topic.creation.*`."},
		{Name: "topic.tracking.enable", Type: config.Boolean, Default: "true", Doc: "Whether to record the topics that each connector has written to."},
		{Name: "topic.tracking.allow.reset", Type: config.Boolean, Default: "true", Doc: "Whether a connector's list of tracked topics may be reset."},
		{Name: "exactly.once.source.support", Type: config.String, Default: "disabled", Choices: []string{"disabled", "preparing", "enabled"}, Doc: "`enabled` commits records, offsets and state in one Kafka transaction. It needs a distributed worker."},
		{Name: "session.timeout.ms", Type: config.Int, Default: "10000", Check: positive, Doc: "How long a worker may miss heartbeats before it is removed from the cluster. A worker that is cut off stops its tasks one heartbeat interval before that."},
		{Name: "heartbeat.interval.ms", Type: config.Int, Default: "1000", Check: positive, Doc: "How often a worker reports to the group's coordinator. At most half the session time-out."},
		{Name: "scheduled.rebalance.max.delay.ms", Type: config.Int, Default: "300000", Check: config.AtLeast(0), Doc: "How long to wait for a departed worker to return, or for a new one to join, before its connectors and tasks are reassigned to the others."},
		{Name: "ledger.cache.dir", Type: config.String, Doc: "The folder where tasks cache their [ledgers](repairing.md#the-ledger). It is safe to lose at any time: the ledger topics are then read again. By default `tidemark-ledger` in the user's cache folder."},
		{Name: UnknownKey, Type: config.String, Default: "refuse", Choices: []string{"refuse", "ignore"}, Doc: "Whether to start when the config topic holds sinks or other connectors that Tidemark cannot run. `ignore`, which `--force` sets, leaves them stored and not running."},
		{Name: "cub.kafka.timeout", Type: config.Int, Default: "40", Check: positive, Doc: "Seconds to wait for Kafka at start."},
		{Name: "log4j.root.loglevel", Type: config.String, Default: "INFO", Choices: []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}, Doc: "The lowest level that is logged."},
		{Name: logging.FormatKey, Type: config.String, Default: logging.Text, Choices: []string{logging.Text, logging.JSON}, Doc: "How each line of the log is written. `--log-format` sets it."},
		{Name: "producer.*", Type: config.String, Doc: "Client properties of the tasks' producers. If none of them is a connection setting, the worker's own connection settings are used."},
		{Name: "admin.*", Type: config.String, Doc: "Client properties for creating the connectors' topics."},
		{Name: "consumer.*", Type: config.String, Doc: "Client properties for reading a connector's own offsets topic."},
	}
	keys = append(keys, restauth.Keys()...)
	for _, part := range []string{"key", "value", "header"} {
		keys = append(keys, config.Key{Name: part + ".converter.*", Type: config.String, Doc: "Settings of the worker's converter."})
	}
	for _, store := range []string{"config", "offset", "status", "state"} {
		keys = append(keys, config.Key{Name: store + ".storage.*", Type: config.String, Doc: "Topic settings, used if that topic has to be created."})
	}
	return keys
}

// jvmKeys are the settings of a Java worker that mean nothing to the runtime, and can do no harm.
func jvmKeys() config.Keys {
	var keys config.Keys
	for _, name := range []string{"plugin.path", "plugin.discovery", "metric.reporters", "metrics.*", "internal.*",
		"log4j.*", "cub.*", "zookeeper.connect", "rest.port", "rest.host.name", "connect.protocol", "inter.worker.*",
		"rebalance.timeout.ms", "worker.sync.timeout.ms", "worker.unsync.backoff.ms"} {
		keys = append(keys, config.Key{Name: name})
	}
	return keys
}
