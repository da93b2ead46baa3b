package settings

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
)

var topicPrefix = regexp.MustCompile(`^[A-Za-z0-9._-]{0,249}$`)

// Keys defines a connector's settings. Both Java connectors' keys are accepted under either class.
func Keys() config.Keys {
	return slices.Concat(connectionKeys(), tableKeys(), cursorKeys(), loadKeys(), columnKeys(), typeKeys(), lateKeys(), repairKeys(), captureKeys(), streamKeys())
}

func connectionKeys() config.Keys {
	return config.Keys{
		{Name: "connection.url", Type: config.String, Required: true, Doc: "The JDBC URL: " + db.List("`jdbc:%s:`", "or") + ", or that of [another database](bridge.md)."},
		{Name: "connection.user", Type: config.String, Doc: "The account. It needs only SELECT."},
		{Name: "connection.password", Type: config.Password, Doc: "Its password."},
		{Name: "connection.attempts", Type: config.Int, Default: "3", Check: config.AtLeast(1), Doc: "Accepted. An outage of the database is waited out however long it lasts."},
		{Name: "connection.backoff.ms", Type: config.Long, Default: "10000", Check: config.AtLeast(0), Doc: "The longest pause between two tries during an outage."},
		{Name: "connection.*", Type: config.String, Doc: "A property of the JDBC URL, given apart from it."},
		{Name: "dialect.name", Type: config.String, Doc: "For a built-in database, accepted if it agrees with the URL. For [another](bridge.md#profiles), it chooses the profile."},
		{Name: "jdbc.credentials.provider.class", Type: config.Class, Doc: "Only Java's default is accepted. Use a config provider for secrets.",
			Check: func(class string) error {
				if class != "io.confluent.connect.jdbc.util.DefaultJdbcCredentialsProvider" {
					return errors.New("Java classes cannot be loaded; supply the credentials through a config provider")
				}
				return nil
			}},
		{Name: "transaction.isolation.mode", Type: config.String, Default: "DEFAULT", Doc: "The isolation level of every statement. With a ledger, MySQL, MariaDB and JDBC drivers use `READ_COMMITTED` in place of `READ_UNCOMMITTED` or the default.",
			Choices: []string{"DEFAULT", "READ_UNCOMMITTED", "READ_COMMITTED", "REPEATABLE_READ", "SERIALIZABLE", "SQL_SERVER_SNAPSHOT"}},
		{Name: "query.retry.attempts", Type: config.Int, Default: "-1", Doc: "If positive, a table stops after this many passing faults in a row while it is read."},
		{Name: "query.timeout.ms", Type: config.Long, Default: "3600000", Check: config.AtLeast(1), Doc: "How long a statement may go without returning rows before it is cancelled and retried. For a step on an index the limit is five minutes at most."},
		{Name: "quote.sql.identifiers", Type: config.String, Default: "always", Choices: []string{"always", "never"}, Doc: "Names are always quoted. As in Java, `never` lower-cases a PostgreSQL table's name, and upper-cases an Oracle one's, in its topic, schema and offset."},
		{Name: "sql.quote.identifiers", Type: config.Boolean, Default: "true", Doc: "Aiven's key. Accepted; names are always quoted."},
	}
}

func tableKeys() config.Keys {
	return config.Keys{
		{Name: "topic.prefix", Type: config.String, Doc: "Goes before a table's name to make its topic. For a query it is the whole topic.",
			Check: func(prefix string) error {
				if !topicPrefix.MatchString(prefix) {
					return errors.New("a topic name has up to 249 letters, digits, dots, dashes and underscores")
				}
				return nil
			}},
		{Name: "topic.template", Type: config.String, Check: checkTemplate,
			Doc: "Follows `topic.prefix`, with `{schema}` and `{table}` filled in, and what Kafka forbids replaced. On MySQL the schema is the database. By default the table's name as it is."},
		{Name: "table.whitelist", Type: config.List, Doc: "The tables to read, each by its bare, qualified or quoted name. With no list and no query, every table is read."},
		{Name: "table.blacklist", Type: config.List, Doc: "The tables not to read."},
		{Name: "table.include.list", Type: config.List, Doc: "Regular expressions for the whole qualified names of the tables to read."},
		{Name: "table.exclude.list", Type: config.List, Doc: "Likewise, of the tables not to read."},
		{Name: "table.types", Type: config.List, Default: "TABLE", Doc: "The kinds of table to read, such as `TABLE`, `VIEW` and `PARTITIONED TABLE`. A partitioned table in `table.whitelist` counts as a `TABLE`."},
		{Name: "catalog.pattern", Type: config.String, Doc: "The MySQL database to look in. By default, every one that the account can see."},
		{Name: "schema.pattern", Type: config.String, Doc: "A LIKE pattern for the PostgreSQL schemas to look in."},
		{Name: "table.poll.interval.ms", Type: config.Long, Default: "60000", Check: config.AtLeast(1), Doc: "How often to look for tables that have appeared or vanished."},
		{Name: "table.names.qualify", Type: config.Boolean, Default: "true", Doc: "Aiven's key. `false` keeps offsets under bare table names."},
		{Name: "query", Type: config.String, Doc: "One SELECT to read in place of tables. It may have its own WHERE, JOIN, GROUP BY or WITH."},
		{Name: "query.masked", Type: config.Password, Doc: "The same, but kept out of logs and errors."},
		{Name: "query.suffix", Type: config.String, Doc: "Appended to the statement that reads new rows, after its ORDER BY. A table is then read by one statement per poll."},
		{Name: "poll.interval.ms", Type: config.Long, Default: "5000", Check: config.AtLeast(0), Doc: "The time from one poll of a table to the next, give or take 8%. It runs from the start of the poll if an index serves the cursor, and otherwise from its end."},
		{Name: "batch.max.rows", Type: config.Int, Default: "1000", Check: config.AtLeast(1), Doc: "The most rows to hand on at once, unless they share a cursor value. Memory is bounded whatever this says."},
		{Name: "message.key", Type: config.List, Default: "none", Doc: "`primary` keys each record by a struct of the table's primary key; a list of columns keys it by those."},
		{Name: "message.key.mapping", Type: config.List, Doc: "The key's columns by table, as `regex:[column|column]` items. The first that matches counts, and `message.key` where none does."},
		{Name: "record.headers", Type: config.Boolean, Default: "false", Doc: "Gives each record the headers `tidemark.table` and `tidemark.job`."},
		{Name: "max.buffer.size", Type: config.Int, Doc: "Accepted. Buffers are bounded in bytes."},
		{Name: "poll.linger.ms", Type: config.Long, Doc: "Accepted. Rows never wait for a batch to fill."},
		{Name: "table.monitoring.startup.polling.limit.ms", Type: config.Long, Doc: "Accepted. Tasks start as soon as the tables are known."},
		{Name: "engine.shutdown.timeout", Type: config.Int, Doc: "Accepted. See the worker's `task.shutdown.graceful.timeout.ms`."},
	}
}

func cursorKeys() config.Keys {
	return config.Keys{
		{Name: "mode", Type: config.String, Required: true, Choices: []string{string(Bulk), string(ByID), string(ByTime), string(ByTimeAndID), string(Auto)},
			Doc: "How new rows are found. `bulk` sends every row at every poll. `auto` [mirrors the database](mirror.md), and changes some defaults."},
		{Name: "incrementing.column.name", Type: config.String, Doc: "The rising integer column. By default, a table's auto-increment column."},
		{Name: "timestamp.column.name", Type: config.List, Doc: "The timestamp column. Of several, each row uses the first that is not null."},
		{Name: "timestamp.column.unit", Type: config.String, Choices: []string{"seconds", "milliseconds", "microseconds"},
			Doc: "Lets an integer be the timestamp column, and says what it counts since 1970."},
		{Name: "incrementing.column.mapping", Type: config.List, Doc: "The incrementing column by table, as `regex:column` items. The first that matches counts."},
		{Name: "timestamp.columns.mapping", Type: config.List, Doc: "The timestamp columns by table, as `regex:[column|column]` items. The first that matches counts."},
		{Name: "timestamp.initial", Type: config.Long, Doc: "Where to start if no offset is stored, in epoch milliseconds; -1 is the database's present time. By default there is no lower bound."},
		{Name: "timestamp.initial.ms", Type: config.Long, Doc: "Aiven's key for the same, without the meaning of -1."},
		{Name: "incrementing.initial", Type: config.Long, Doc: "Aiven's key. Start above this id if no offset is stored."},
		{Name: "timestamp.delay.interval.ms", Type: config.Long, Default: "0", Doc: "Rows are read only once their timestamp is this far behind the database's clock."},
		{Name: "validate.non.null", Type: config.Boolean, Default: "true", Doc: "Refuse a table whose cursor can be null, since such rows are never found."},
	}
}

func columnKeys() config.Keys {
	return config.Keys{
		{Name: "column.exclude.list", Type: config.List, Doc: "Regular expressions for whole `schema.table.column` names. Such columns are never selected. See [Keeping columns out](columns.md)."},
		{Name: "column.mask.list", Type: config.List, Doc: "Likewise, of the columns that are sent blank."},
		{Name: "column.hash.list", Type: config.List, Doc: "Likewise, of the columns that are sent as a keyed hash, which can still be joined on."},
		{Name: "column.hash.salt", Type: config.Password, Doc: "The key of those hashes. Required beside `column.hash.list`."},
	}
}

func typeKeys() config.Keys {
	return config.Keys{
		{Name: "schema.nullability", Type: config.String, Default: "source", Choices: []string{"source", "optional"},
			Doc: "`optional` makes each field outside the key optional, so that adding, dropping or renaming a column is compatible."},
		{Name: "types", Type: config.String, Default: "jdbc", Choices: []string{"jdbc", "complete"}, Doc: "`jdbc` gives Java's schemas. `complete` carries every column without loss, under schemas unlike Java's."},
		{Name: "db.timezone", Type: config.String, Default: "UTC", Doc: "The zone of timestamps and times that have none of their own.",
			Check: func(id string) error {
				_, err := zone.Load(id)
				return err
			}},
		{Name: "timestamp.granularity", Type: config.String, Default: "connect_logical", Doc: "The type of timestamp fields.",
			Choices: []string{"connect_logical", "micros_long", "nanos_long", "micros_string", "nanos_string", "micros_iso_datetime_string", "nanos_iso_datetime_string"}},
		{Name: "date.calendar.system", Type: config.String, Default: "PROLEPTIC_GREGORIAN", Choices: []string{"PROLEPTIC_GREGORIAN", "LEGACY"},
			Doc: "`LEGACY` counts dates before 1582-10-15 in the Julian calendar, as Java does by default."},
		{Name: "numeric.mapping", Type: config.String, Default: "none", Choices: []string{"none", "precision_only", "best_fit", "best_fit_eager_double"},
			Doc: "Sends NUMERIC columns as integers or doubles. As in Java, it does nothing on MySQL and MariaDB."},
		{Name: "numeric.precision.mapping", Type: config.Boolean, Default: "false", Doc: "The older spelling of `numeric.mapping=precision_only`."},
		{Name: "sql.complex.types.enable", Type: config.Boolean, Default: "false", Doc: "Sends PostgreSQL arrays, and names the schema of JSON columns."},
		{Name: "hstore.handling.mode", Type: config.String, Default: "none", Choices: []string{"none", "json"}, Doc: "With complex types, `json` sends an hstore as JSON text. `map` is not supported."},
	}
}

// lateKeys are those whose defaults a worker can change.
func lateKeys() config.Keys {
	return config.Keys{
		{Name: "late.lookback.ms", Type: config.Long, Default: "60000", Check: config.AtLeast(0), Doc: "How late a row may become visible and still be found. 0 polls as Java does, and loses such rows."},
		{Name: "late.changes", Type: config.Boolean, Default: "false", Doc: "Also resend a row of the open window whose content changed under the same timestamp. Right for an `updated_at` in whole seconds, wrong for a `created_at`."},
		{Name: "late.policy", Type: config.String, Default: "emit", Choices: []string{"emit", "route", "drop"}, Doc: "Send late rows to their topic, to `<topic>.late`, or nowhere. They are always counted."},
		{Name: "late.key", Type: config.List, Doc: "The columns that tell rows apart where there is no primary key. By default the incrementing column and those of `message.key` or, with neither, one named `id`."},
	}
}

func repairKeys() config.Keys {
	return config.Keys{
		{Name: "reconcile.interval.ms", Type: config.Long, Default: "0", Check: config.AtLeast(0), Doc: "The pause between two sweeps, which find and send whatever polling cannot see. 0 turns them off."},
		{Name: "reconcile.max.load.percent", Type: config.Int, Default: "25", Doc: "The most of one database connection's time that a task's sweeps may take. Under `mode=auto` they share it with the polls.",
			Check: percentFrom(1)},
		{Name: "deletes", Type: config.String, Default: "ignore", Choices: []string{"ignore", "tombstone"},
			Doc: "`tombstone` sends one for each row that the log, a sweep or a bulk pass finds gone. Under another `changes.format` it sends that format's deletion, and is the default for tables."},
		{Name: "deletes.max.percent", Type: config.Int, Default: "100", Check: percentFrom(0),
			Doc: "A sweep that would delete more than this of a table of over 1,000 rows is held, until its token is in `deletes.accept`."},
		{Name: "deletes.accept", Type: config.List, Doc: "The held deletions to send, by the tokens that the status gives. A token is good for one hold."},
		{Name: "bulk.emit", Type: config.String, Default: "all", Choices: []string{"all", "changes"}, Doc: "`changes` sends only the rows of a bulk pass that differ from what was last sent."},
	}
}

func percentFrom(least int) func(string) error {
	return func(text string) error {
		if n, _ := strconv.Atoi(text); n < least || n > 100 {
			return fmt.Errorf("must be from %d to 100", least)
		}
		return nil
	}
}

func streamKeys() config.Keys {
	return config.Keys{
		{Name: "changes.format", Type: config.String, Default: "row", Choices: []string{"row", "versioned", "delta"},
			Doc: "`versioned` adds the fields `_version` and `_deleted`. `delta` sends differences of the measures with a field `_count`, and needs exactly-once."},
		{Name: "changes.measures", Type: config.List, Doc: "The numeric columns that deltas add up."},
		{Name: "schema.change.policy", Type: config.String, Default: "evolve", Choices: []string{"evolve", "halt"}, Doc: "`evolve` follows a table's changes as far as the registry allows. `halt` stops the table at any."},
		{Name: "schema.change.accept", Type: config.List, Doc: "The changes of columns to go on with, by the tokens that their errors give: any under `halt`, and those that may uncover a masked column."},
		{Name: "windows.ms", Type: config.Long, Default: "0", Check: config.AtLeast(0), Doc: "The length of the windows of the timestamp column that get markers on `<topic>.windows`. 0 turns them off."},
		{Name: "windows.min.rows", Type: config.Long, Default: "0", Check: config.AtLeast(0), Doc: "A window with fewer rows is marked incomplete."},
		{Name: "windows.sum.column", Type: config.String, Doc: "A numeric column that markers give the sum of."},
		{Name: "windows.min.sum", Type: config.String, Doc: "A window with a lower sum is marked incomplete.",
			Check: func(text string) error {
				if !PlainNumber.MatchString(text) {
					return errors.New("must be a number such as 100 or 0.5")
				}
				return nil
			}},
		{Name: "windows.group.by", Type: config.String, Doc: "A column, such as a sensor's name, each of whose values is judged by itself."},
	}
}

// PlainNumber matches a decimal number without an exponent.
var PlainNumber = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)

const connectionsKey, temporaryKey = "jdbc.connections.per.server", "jdbc.temporary.slots"

// WorkerKeys defines the settings that the source takes from its worker.
func WorkerKeys() config.Keys {
	return append(slices.Concat(lateKeys(), db.WorkerKeys()), config.Key{Name: connectionsKey, Type: config.Int, Default: "16", Check: config.AtLeast(1),
		Doc: "The most connections that the worker's connectors, together, keep to one database server. Validating a configuration briefly opens one more."},
		config.Key{Name: temporaryKey, Type: config.Boolean, Default: "false",
			Doc: "Gives PostgreSQL's replication slots names of their own, and has them vanish with their connections, so that each start costs a sweep. `tidemark dev` sets it."})
}
