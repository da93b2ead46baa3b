package lifecycle

import (
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/test/harness"
)

type (
	deployment string
	source     string
	format     string
	// concealment is how the secret column is kept out of the topic.
	concealment string
)

const (
	standalone  deployment = "standalone"
	atLeastOnce deployment = "at-least-once"
	exactlyOnce deployment = "exactly-once"

	fromTable source = "table"
	fromView  source = "view"
	fromQuery source = "query"

	rowFormat format = "row"
	versioned format = "versioned"
	delta     format = "delta"

	unconcealed     concealment = "none"
	masked          concealment = "masked"
	maskedByTopic   concealment = "masked under a predicate"
	excludedByField concealment = "excluded"
	excludeList     concealment = "column.exclude.list"
	maskList        concealment = "column.mask.list"
	hashList        concealment = "column.hash.list"
)

// setup is the table and the configuration with which a history begins.
type setup struct {
	engine     engine
	deployment deployment
	table      shape
	rows       int
	source     source
	// standingPolicy is row-level security that is there before the connector.
	standingPolicy bool
	walJournal     bool
	// seesServer is set if the account has the grants that show the server's role and its transactions.
	seesServer bool

	mode    string
	format  format
	capture capture
	// sweeps is reconcile.interval.ms, or bulk.emit=changes.
	sweeps, deletes bool
	keyed           bool
	keyByTransform  bool
	routed          bool
	concealment     concealment
	avro            bool
	partitions      int
	isolation       string
	shortLookback   bool
	lateChanges     bool
	micros          bool
	halt            bool
	limitsDeletes   bool
	skipsRows       bool
	// hashesKey is set only beside a list for the secret column.
	hashesKey bool
	// These stand for topic.template, message.key.mapping, schema.nullability and record.headers.
	templated, mapsKey, optional, headers bool
}

func (s setup) mirrors() bool   { return s.mode == "auto" }
func (s setup) bulk() bool      { return s.mode == "bulk" }
func (s setup) usesTime() bool  { return strings.HasPrefix(s.mode, "timestamp") }
func (s setup) usesID() bool    { return strings.HasSuffix(s.mode, "incrementing") }
func (s setup) hasLedger() bool { return s.sweeps || s.deletes }

func (s setup) String() string {
	var columns []string
	for _, c := range s.table.columns() {
		columns = append(columns, fmt.Sprintf("%s %s", c.name, c.kind))
	}
	return fmt.Sprintf("%s, %s; %d rows of (%s), keyed by %s (declared %t); standing policy %t, WAL %t, sees the server %t\n%s",
		s.engine, s.deployment, s.rows, strings.Join(columns, ", "), names(s.table.key), !s.table.keyless, s.standingPolicy, s.walJournal, s.seesServer,
		strings.ReplaceAll(strings.TrimSpace(s.settings().Properties()), "\n", "  "))
}

const transforms = "org.apache.kafka.connect.transforms."

// settings returns those of the connector that do not depend on where the history runs.
func (s setup) settings() harness.Settings {
	c := harness.Settings{
		"mode": s.mode, "poll.interval.ms": "150", "table.poll.interval.ms": "500", "connection.backoff.ms": "300", "errors.retry.delay.max.ms": "300",
	}
	set := func(wanted bool, pairs ...string) {
		if wanted {
			c = c.With(pairs...)
		}
	}
	set(s.sweeps && !s.bulk(), "reconcile.interval.ms", "200", "reconcile.max.load.percent", "100")
	set(s.capture != pollsOnly, "capture", "log")
	set(s.capture == logAlone, "reconcile.interval.ms", "")
	set(!s.mirrors() || s.partitions > 1, "topic.creation.default.partitions", fmt.Sprint(s.partitions), "topic.creation.default.replication.factor", "1")
	if !s.mirrors() {
		c = s.withMode(c)
	}
	set(s.templated, "topic.template", "{schema}-{table}"+templateSuffix)
	set(s.mapsKey, "message.key", "", "message.key.mapping", ".*"+tableName+":["+strings.ReplaceAll(names(s.table.key), ",", "|")+"]")
	set(s.optional, "schema.nullability", "optional")
	set(s.headers, "record.headers", "true")
	if s.concealment.isList() {
		c = withLists(c, s.concealment, secretColumn, s.hashesKey)
	}
	for _, part := range []string{"key", "value"} {
		set(!s.avro, part+".converter", "org.apache.kafka.connect.json.JsonConverter",
			part+".converter.schemas.enable", "false", part+".converter.decimal.format", "NUMERIC")
	}
	return c
}

// withMode adds the settings that a mirror leaves at their defaults.
func (s setup) withMode(c harness.Settings) harness.Settings {
	c = c.With("transaction.isolation.mode", s.isolation, "changes.format", string(s.format))
	set := func(wanted bool, pairs ...string) {
		if wanted {
			c = c.With(pairs...)
		}
	}
	key := names(s.table.key)
	set(s.source == fromTable, "table.whitelist", tableName)
	set(s.source == fromView, "table.whitelist", viewName, "table.types", "VIEW", "late.key", key)
	set(s.source == fromQuery, "query", "SELECT * FROM "+tableName, "late.key", key)
	set(s.usesTime(), "timestamp.column.name", stampColumn)
	set(s.usesID(), "incrementing.column.name", idColumn)
	set(s.table.nullsAt || s.source != fromTable, "validate.non.null", "false")
	set(s.shortLookback, "late.lookback.ms", "3000")
	set(s.lateChanges, "late.changes", "true")
	set(s.sweeps && s.bulk(), "bulk.emit", "changes")
	set(s.deletes, "deletes", "tombstone")
	set(s.limitsDeletes, "deletes.max.percent", "50")
	set(s.format == delta, "changes.measures", amountColumn)
	set(s.micros, "timestamp.granularity", "micros_long")
	set(s.halt, "schema.change.policy", "halt")
	set(s.skipsRows, "errors.tolerance", "all")
	set(s.keyed && !s.keyByTransform, "message.key", key)
	set(s.keyed && !s.keyByTransform && s.source == fromTable, "message.key", "primary")
	if s.keyByTransform {
		c = withTransform(c, "key", "ValueToKey", "fields", key)
	}
	c = s.concealment.apply(c, secretColumn)
	if s.routed {
		c = withTransform(c, "route", "RegexRouter", "regex", "(.*)", "replacement", "$1"+routedSuffix)
	}
	return c
}

const (
	routedSuffix   = "-routed"
	templateSuffix = "-v1"
	// ourTopics matches a history's data topic, and nothing that merely begins like it.
	ourTopics = `db-\w{8}-(\w+-)?(orders|orders_view)?(-v1)?(-routed)?`
)

// apply adds the transform that keeps a column out, if it is one.
func (k concealment) apply(c harness.Settings, column string) harness.Settings {
	switch k {
	case masked:
		return withTransform(c, "hide", "MaskField$Value", "fields", column)
	case maskedByTopic:
		return withTransform(c, "hide", "MaskField$Value", "fields", column, "predicate", "ours").
			With("predicates", "ours", "predicates.ours.type", transforms+"predicates.TopicNameMatches", "predicates.ours.pattern", ourTopics)
	case excludedByField:
		return withTransform(c, "hide", "ReplaceField$Value", "exclude", column)
	}
	return c
}

func withTransform(c harness.Settings, alias, class string, pairs ...string) harness.Settings {
	prefix := "transforms." + alias + "."
	c = c.With("transforms", strings.TrimPrefix(c["transforms"]+","+alias, ","), prefix+"type", transforms+class)
	for i := 0; i < len(pairs); i += 2 {
		c[prefix+pairs[i]] = pairs[i+1]
	}
	return c
}
