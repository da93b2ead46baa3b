package setup

import "github.com/tidemark/tidemark/config"

// ConnectorKeys defines the settings that every connector has.
func ConnectorKeys() config.Keys {
	keys := config.Keys{
		{Name: "name", Type: config.String, Required: true, Doc: "Names the connector. Offsets belong to the name, so a renamed connector starts from the beginning."},
		{Name: "connector.class", Type: config.String, Required: true, Doc: "The connector's class, or its simple name."},
		{Name: "tasks.max", Type: config.Int, Default: "1", Check: config.AtLeast(1), Doc: "The most tasks to split the work into."},
		{Name: "tasks.max.enforce", Type: config.Boolean, Default: "true", Doc: "Whether a connector that plans more tasks than that fails."},
		{Name: "key.converter", Type: config.Class, Doc: "Replaces the worker's key converter, and all of its settings."},
		{Name: "value.converter", Type: config.Class, Doc: "Replaces the worker's value converter, and all of its settings."},
		{Name: "header.converter", Type: config.Class, Doc: "Replaces the worker's header converter, and all of its settings."},
		{Name: "transforms", Type: config.List, Doc: "Aliases of the transforms to apply, in order."},
		{Name: "transforms.*", Type: config.String, Doc: "`<alias>.type`, `<alias>.predicate`, `<alias>.negate` and the transform's own keys."},
		{Name: "predicates", Type: config.List, Doc: "Aliases of the predicates that transforms refer to."},
		{Name: "predicates.*", Type: config.String, Doc: "`<alias>.type` and the predicate's own keys."},
		{Name: "errors.tolerance", Type: config.String, Default: "none", Choices: []string{"none", "all"}, Doc: "`all` skips, and counts, a row that a transform or converter cannot handle or that is too large to send. It never covers an outage or a refused schema."},
		{Name: "errors.log.enable", Type: config.Boolean, Default: "false", Doc: "Log every skipped row, rather than the first of each table."},
		{Name: "errors.log.include.messages", Type: config.Boolean, Default: "false", Doc: "Include the skipped row's content in that log."},
		{Name: "errors.deadletterqueue.topic.name", Type: config.String, Doc: "A topic that gets the table, key and cause of each row that is skipped under `errors.tolerance=all`."},
		{Name: "errors.deadletterqueue.topic.replication.factor", Type: config.Int, Default: "-1", Doc: "The replication factor that it is created with; -1 for the broker's default."},
		{Name: "errors.retry.timeout", Type: config.Long, Default: "0", Doc: "Accepted. An outage of the registry is waited out whatever this says."},
		{Name: "errors.retry.delay.max.ms", Type: config.Long, Default: "5000", Check: config.AtLeast(1), Doc: "The longest pause between two tries during such an outage."},
		{Name: "topic.creation.groups", Type: config.List, Doc: "Groups of topics that are created with settings of their own."},
		{Name: "topic.creation.*", Type: config.String, Doc: "For `default` or a group: `partitions`, `replication.factor` and topic settings; for a group also `include` and `exclude`. Without any, the broker creates the topics."},
		{Name: "exactly.once.support", Type: config.String, Default: "requested", Choices: []string{"requested", "required"}, Doc: "`required` is refused unless the worker delivers exactly once."},
		{Name: "transaction.boundary", Type: config.String, Default: "poll", Choices: []string{"poll", "interval", "connector"}, Doc: "Under exactly-once, when to commit: after each batch and those already waiting behind it, or after an interval. `connector` makes each bulk pass one transaction, and is otherwise `poll`."},
		{Name: "transaction.boundary.interval.ms", Type: config.Long, Check: config.AtLeast(0), Doc: "That interval. By default the worker's `offset.flush.interval.ms`."},
		{Name: "offsets.storage.topic", Type: config.String, Doc: "An offsets topic for this connector alone. Its state goes in one whose name ends in `-tidemark`."},
		{Name: "ledger.topic", Type: config.String, Check: CheckTopic, Doc: "The compacted topic, of one partition, for the connector's ledger if it needs one. By default `<offsets topic>-ledger-<name>`, or `tidemark-ledger-<name>` on a standalone worker."},
		{Name: "config.action.reload", Type: config.String, Default: "restart", Choices: []string{"restart", "none"}, Doc: "Accepted. Secrets are read again at each start and after a failed login."},
		{Name: "connector.plugin.version", Type: config.String, Doc: "Accepted, and has no effect."},
	}
	for _, part := range []string{"key", "value", "header"} {
		keys = append(keys, config.Key{Name: part + ".converter.*", Type: config.String, Doc: "Settings of that converter. They count only if the connector names the class too."})
	}
	for _, client := range []string{"producer", "admin", "consumer"} {
		keys = append(keys, config.Key{Name: client + ".override.*", Type: config.String, Doc: "Overrides the worker's `" + client + ".*`, as far as its policy allows."})
	}
	return keys
}
