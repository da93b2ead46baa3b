package setup

import "github.com/tidemark/tidemark/config"

// ConnectorKeys defines the settings that every connector has.
func ConnectorKeys() config.Keys {
	keys := config.Keys{
		{Name: "name", Type: config.String, Required: true, Doc: "Names the connector. Offsets belong to the name, so a renamed connector starts from the beginning."},
		{Name: "connector.class", Type: config.String, Required: true, Doc: "The connector's class, or its simple name."},
		{Name: "tasks.max", Type: config.Int, Default: "1", Check: config.AtLeast(1), Doc: "The most tasks to split the work into."},
		{Name: "tasks.max.enforce", Type: config.Boolean, Default: "true", Doc: "Whether a connector fails if it plans more tasks than `tasks.max`."},
		{Name: "key.converter", Type: config.Class, Doc: "Replaces the worker's key converter, and all of its settings."},
		{Name: "value.converter", Type: config.Class, Doc: "Replaces the worker's value converter, and all of its settings."},
		{Name: "header.converter", Type: config.Class, Doc: "Replaces the worker's header converter, and all of its settings."},
		{Name: "transforms", Type: config.List, Doc: "Aliases of the transforms to apply, in order."},
		{Name: "transforms.*", Type: config.String, Doc: "`<alias>.type`, `<alias>.predicate`, `<alias>.negate` and the transform's own keys."},
		{Name: "predicates", Type: config.List, Doc: "Aliases of the predicates that transforms refer to."},
		{Name: "predicates.*", Type: config.String, Doc: "`<alias>.type` and the predicate's own keys."},
		{Name: "errors.tolerance", Type: config.String, Default: "none", Choices: []string{"none", "all"}, Doc: "`all` skips and counts any row that a transform or converter cannot handle or that is too large to send. It never covers an outage or a refused schema."},
		{Name: "errors.log.enable", Type: config.Boolean, Default: "false", Doc: "Log every skipped row, rather than the first of each table."},
		{Name: "errors.log.include.messages", Type: config.Boolean, Default: "false", Doc: "Include a skipped row's content when it is logged."},
		{Name: "errors.deadletterqueue.topic.name", Type: config.String, Doc: "A topic that gets the table, key and cause of each row that is skipped under `errors.tolerance=all`."},
		{Name: "errors.deadletterqueue.topic.replication.factor", Type: config.Int, Default: "-1", Doc: "The replication factor for creating the dead-letter topic; -1 for the broker's default."},
		{Name: "errors.retry.timeout", Type: config.Long, Default: "0", Doc: "Accepted, but has no effect: the task retries for as long as the Schema Registry is down."},
		{Name: "errors.retry.delay.max.ms", Type: config.Long, Default: "5000", Check: config.AtLeast(1), Doc: "The longest pause between two tries while the Schema Registry is down."},
		{Name: "topic.creation.groups", Type: config.List, Doc: "Groups of topics that are created with settings of their own."},
		{Name: "topic.creation.*", Type: config.String, Doc: "Settings for the topics of `default` or of a group: `partitions`, `replication.factor` and any topic setting. A group also takes `include` and `exclude`. If none is set, the broker creates the topics."},
		{Name: "exactly.once.support", Type: config.String, Default: "requested", Choices: []string{"requested", "required"}, Doc: "`required` is refused unless the worker has `exactly.once.source.support=enabled`."},
		{Name: "transaction.boundary", Type: config.String, Default: "poll", Choices: []string{"poll", "interval", "connector"}, Doc: "When to commit a transaction under exactly-once. `poll` commits after each batch, together with any batches already queued behind it. `interval` commits after a fixed time. `connector` makes each read of a whole table in `bulk` mode one transaction, and acts like `poll` in other modes."},
		{Name: "transaction.boundary.interval.ms", Type: config.Long, Check: config.AtLeast(0), Doc: "The time between commits under `transaction.boundary=interval`. By default the worker's `offset.flush.interval.ms`."},
		{Name: "offsets.storage.topic", Type: config.String, Doc: "An offsets topic for this connector alone. The connector's state then goes in a second topic, whose name ends in `-tidemark`."},
		{Name: "ledger.topic", Type: config.String, Check: checkTopicName, Doc: "The compacted, single-partition topic for the connector's [ledger](repairing.md#the-ledger), if it needs one. By default `<offsets topic>-ledger-<name>`, or `tidemark-ledger-<name>` on a standalone worker."},
		{Name: "config.action.reload", Type: config.String, Default: "restart", Choices: []string{"restart", "none"}, Doc: "Accepted, but has no effect: secrets are read again at each start and after a failed login."},
		{Name: "connector.plugin.version", Type: config.String, Doc: "Accepted, and has no effect."},
	}
	for _, part := range []string{"key", "value", "header"} {
		keys = append(keys, config.Key{Name: part + ".converter.*", Type: config.String, Doc: "Settings of the converter. They apply only if the connector also sets the converter's class."})
	}
	for _, client := range []string{"producer", "admin", "consumer"} {
		keys = append(keys, config.Key{Name: client + ".override.*", Type: config.String, Doc: "Overrides the worker's `" + client + ".*`, as far as `connector.client.config.override.policy` allows."})
	}
	return keys
}
