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
		{Name: "connection.url", Type: config.String, Required: true, Doc: "The JDBC URL: " + db.List("`jdbc:%s:`", "or") + ", or the URL of [another database](bridge.md)."},
		{Name: "connection.user", Type: config.String, Doc: "The database user. It needs only SELECT."},
		{Name: "connection.password", Type: config.Password, Doc: "The database user's password."},
		{Name: "connection.attempts", Type: config.Int, Default: "3", Check: config.AtLeast(1), Doc: "Accepted, but has no effect: the connector retries for as long as the database is down."},
		{Name: "connection.backoff.ms", Type: config.Long, Default: "10000", Check: config.AtLeast(0), Doc: "The longest pause between two tries while the database is down."},
		{Name: "connection.*", Type: config.String, Doc: "A property of the JDBC URL, given as a separate key."},
		{Name: "dialect.name", Type: config.String, Doc: "For a built-in database, it must agree with the URL. For [another database](bridge.md#profiles), it chooses the profile."},
		{Name: "jdbc.credentials.provider.class", Type: config.Class, Doc: "Only the Java connector's default class is accepted. Use a config provider for secrets.",
			Check: func(class string) error {
				if class != "io.confluent.connect.jdbc.util.DefaultJdbcCredentialsProvider" {
					return errors.New("Java classes cannot be loaded; supply the credentials through a config provider")
				}
				return nil
			}},
		{Name: "transaction.isolation.mode", Type: config.String, Default: "DEFAULT", Doc: "The isolation level of every statement. If the connector keeps a [ledger](repairing.md#the-ledger), MySQL, MariaDB and JDBC drivers use `READ_COMMITTED` in place of `READ_UNCOMMITTED` or the default.",
			Choices: []string{"DEFAULT", "READ_UNCOMMITTED", "READ_COMMITTED", "REPEATABLE_READ", "SERIALIZABLE", "SQL_SERVER_SNAPSHOT"}},
		{Name: "query.retry.attempts", Type: config.Int, Default: "-1", Doc: "If positive, a table stops after this many consecutive transient errors in reading it."},
		{Name: "query.timeout.ms", Type: config.Long, Default: "3600000", Check: config.AtLeast(1), Doc: "How long a statement may go without returning rows before it is cancelled and retried. For a short statement on an indexed range, the limit is at most five minutes."},
		{Name: "quote.sql.identifiers", Type: config.String, Default: "always", Choices: []string{"always", "never"}, Doc: "Names are always quoted. As in Java, `never` changes the table name that is used in the topic, schema and offset: to lower case on PostgreSQL, and to upper case on Oracle."},
		{Name: "sql.quote.identifiers", Type: config.Boolean, Default: "true", Doc: "A key of Aiven's connector. Accepted, but has no effect: names are always quoted."},
	}
}

func tableKeys() config.Keys {
	return config.Keys{
		{Name: "topic.prefix", Type: config.String, Doc: "Put before a table's name to make the name of its topic. For a query, it is the whole topic name.",
			Check: func(prefix string) error {
				if !topicPrefix.MatchString(prefix) {
					return errors.New("a topic name has up to 249 letters, digits, dots, dashes and underscores")
				}
				return nil
			}},
		{Name: "topic.template", Type: config.String, Check: checkTemplate,
			Doc: "The part of a topic's name after `topic.prefix`. `{schema}` and `{table}` are filled in, and characters that Kafka forbids are replaced. On MySQL the schema is the database. The default is the table's name, unchanged."},
		{Name: "table.whitelist", Type: config.List, Doc: "The tables to read, each by its bare, qualified or quoted name. With no list and no query, every table is read."},
		{Name: "table.blacklist", Type: config.List, Doc: "The tables not to read."},
		{Name: "table.include.list", Type: config.List, Doc: "Regular expressions for the whole qualified names of the tables to read."},
		{Name: "table.exclude.list", Type: config.List, Doc: "Regular expressions for the whole qualified names of the tables not to read."},
		{Name: "table.types", Type: config.List, Default: "TABLE", Doc: "The kinds of table to read, such as `TABLE`, `VIEW` and `PARTITIONED TABLE`. A partitioned table in `table.whitelist` counts as a `TABLE`."},
		{Name: "catalog.pattern", Type: config.String, Doc: "The MySQL database to look in. By default, every one that the account can see."},
		{Name: "schema.pattern", Type: config.String, Doc: "A LIKE pattern for the PostgreSQL schemas to look in."},
		{Name: "table.poll.interval.ms", Type: config.Long, Default: "60000", Check: config.AtLeast(1), Doc: "How often to look for tables that have appeared or vanished."},
		{Name: "table.names.qualify", Type: config.Boolean, Default: "true", Doc: "A key of Aiven's connector. `false` stores offsets under unqualified table names."},
		{Name: "query", Type: config.String, Doc: "One SELECT to read in place of tables. It may have its own WHERE, JOIN, GROUP BY or WITH."},
		{Name: "query.masked", Type: config.Password, Doc: "Like `query`, but the SQL is kept out of logs and errors."},
		{Name: "query.suffix", Type: config.String, Doc: "Appended to the statement that reads new rows, after its ORDER BY. A table is then read by one statement per poll."},
		{Name: "poll.interval.ms", Type: config.Long, Default: "5000", Check: config.AtLeast(0), Doc: "The time from one poll of a table to the next, give or take 8%. It is measured from the start of the poll if the timestamp or incrementing column has a usable index, and otherwise from the end of the poll."},
		{Name: "batch.max.rows", Type: config.Int, Default: "1000", Check: config.AtLeast(1), Doc: "The most rows in one batch. A batch may be larger if its rows share a cursor value. Memory use is bounded however high this is set."},
		{Name: "message.key", Type: config.List, Default: "none", Doc: "`primary` keys each record by a struct of the table's primary key; a list of columns keys it by those columns."},
		{Name: "message.key.mapping", Type: config.List, Doc: "The message key's columns for each table, as `regex:[column|column]` items. The first item that matches a table is used. If none matches, `message.key` applies."},
		{Name: "record.headers", Type: config.Boolean, Default: "false", Doc: "Gives each record the headers `tidemark.table` and `tidemark.job`."},
		{Name: "max.buffer.size", Type: config.Int, Doc: "Accepted, but has no effect: buffers are bounded in bytes."},
		{Name: "poll.linger.ms", Type: config.Long, Doc: "Accepted, but has no effect: rows never wait for a batch to fill."},
		{Name: "table.monitoring.startup.polling.limit.ms", Type: config.Long, Doc: "Accepted, but has no effect: tasks start as soon as the tables are known."},
		{Name: "engine.shutdown.timeout", Type: config.Int, Doc: "Accepted, but has no effect. See the worker's `task.shutdown.graceful.timeout.ms`."},
	}
}

func cursorKeys() config.Keys {
	return config.Keys{
		{Name: "mode", Type: config.String, Required: true, Choices: []string{string(Bulk), string(ByID), string(ByTime), string(ByTimeAndID), string(Auto)},
			Doc: "How new rows are found. `bulk` sends every row at every poll. `auto` [mirrors the database](mirror.md), and changes some defaults."},
		{Name: "incrementing.column.name", Type: config.String, Doc: "The integer column whose value increases with each new row. By default, a table's auto-increment column."},
		{Name: "timestamp.column.name", Type: config.List, Doc: "The timestamp column. If several are listed, each row uses the first that is not null."},
		{Name: "timestamp.column.unit", Type: config.String, Choices: []string{"seconds", "milliseconds", "microseconds"},
			Doc: "Allows an integer column as the timestamp column, and gives the unit in which it counts time since 1970."},
		{Name: "incrementing.column.mapping", Type: config.List, Doc: "The incrementing column for each table, as `regex:column` items. The first item that matches a table is used."},
		{Name: "timestamp.columns.mapping", Type: config.List, Doc: "The timestamp columns for each table, as `regex:[column|column]` items. The first item that matches a table is used."},
		{Name: "timestamp.initial", Type: config.Long, Doc: "Where to start if no offset is stored, in epoch milliseconds; -1 means the database's current time. By default there is no lower bound."},
		{Name: "timestamp.initial.ms", Type: config.Long, Doc: "Aiven's name for `timestamp.initial`. Here -1 does not mean the current time."},
		{Name: "incrementing.initial", Type: config.Long, Doc: "A key of Aiven's connector. Start above this id if no offset is stored."},
		{Name: "timestamp.delay.interval.ms", Type: config.Long, Default: "0", Doc: "Rows are read only once their timestamp is this far behind the database's clock."},
		{Name: "validate.non.null", Type: config.Boolean, Default: "true", Doc: "Refuse a table whose timestamp or incrementing column can be null, since such rows are never found."},
	}
}

func columnKeys() config.Keys {
	return config.Keys{
		{Name: "column.exclude.list", Type: config.List, Doc: "Regular expressions for whole `schema.table.column` names. Such columns are never selected. See [Keeping columns out](columns.md)."},
		{Name: "column.mask.list", Type: config.List, Doc: "Patterns as in `column.exclude.list`, for the columns that are sent blank."},
		{Name: "column.hash.list", Type: config.List, Doc: "Patterns as in `column.exclude.list`, for the columns that are sent as a keyed hash. The hashes can still be used in joins."},
		{Name: "column.hash.salt", Type: config.Password, Doc: "The secret key for the hashes of `column.hash.list`. Required if that list is set."},
	}
}

func typeKeys() config.Keys {
	return config.Keys{
		{Name: "schema.nullability", Type: config.String, Default: "source", Choices: []string{"source", "optional"},
			Doc: "`optional` makes each field outside the key optional, so that adding, dropping or renaming a column is compatible."},
		{Name: "types", Type: config.String, Default: "jdbc", Choices: []string{"jdbc", "complete"}, Doc: "`jdbc` gives the same schemas as the Java connector. `complete` sends every column without loss, so its schemas differ from Java's."},
		{Name: "db.timezone", Type: config.String, Default: "UTC", Doc: "The time zone assumed for timestamps and times that are stored without one.",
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
		{Name: "numeric.precision.mapping", Type: config.Boolean, Default: "false", Doc: "The older form of `numeric.mapping=precision_only`."},
		{Name: "sql.complex.types.enable", Type: config.Boolean, Default: "false", Doc: "Sends PostgreSQL arrays, and names the schema of JSON columns."},
		{Name: "hstore.handling.mode", Type: config.String, Default: "none", Choices: []string{"none", "json"}, Doc: "With `sql.complex.types.enable`, `json` sends an hstore as JSON text. `map` is not supported."},
	}
}

// lateKeys are those whose defaults a worker can change.
func lateKeys() config.Keys {
	return config.Keys{
		{Name: "late.lookback.ms", Type: config.Long, Default: "60000", Check: config.AtLeast(0), Doc: "How late a row may become visible and still be found. With 0, the connector polls as Java does, and loses late rows."},
		{Name: "late.changes", Type: config.Boolean, Default: "false", Doc: "Also resend a recent row, one in the [open window](guarantees.md#why-it-holds), if its content changes but its timestamp does not. Turn it on for an `updated_at` in whole seconds, and leave it off for a `created_at`."},
		{Name: "late.policy", Type: config.String, Default: "emit", Choices: []string{"emit", "route", "drop"}, Doc: "Where late rows go: `emit` sends them to the table's topic, `route` sends them to `<topic>.late`, and `drop` discards them. They are always counted."},
		{Name: "late.key", Type: config.List, Doc: "The columns that identify a row in a table without a primary key. The default is the incrementing column plus the columns of `message.key`. With neither, it is a column named `id`."},
	}
}

func repairKeys() config.Keys {
	return config.Keys{
		{Name: "reconcile.interval.ms", Type: config.Long, Default: "0", Check: config.AtLeast(0), Doc: "The pause between two [sweeps](repairing.md#sweeps). A sweep compares the table with what was sent, and sends the changes that polling cannot see. 0 turns sweeps off."},
		{Name: "reconcile.max.load.percent", Type: config.Int, Default: "25", Doc: "The largest share of one database connection's time that a task's sweeps may take. Under `mode=auto`, sweeps and polls share this limit.",
			Check: percentFrom(1)},
		{Name: "deletes", Type: config.String, Default: "ignore", Choices: []string{"ignore", "tombstone"},
			Doc: "`tombstone` sends a tombstone for each row that the log, a sweep or a bulk poll finds deleted. If `changes.format` is `versioned` or `delta`, it sends that format's delete record instead, and is the default for tables."},
		{Name: "deletes.max.percent", Type: config.Int, Default: "100", Check: percentFrom(0),
			Doc: "If a sweep would delete more than this percentage of a table of over 1,000 rows, its deletes are held until you add the token from the status to `deletes.accept`."},
		{Name: "deletes.accept", Type: config.List, Doc: "Tokens that approve held deletes. The status gives the token, which is valid for that hold only."},
		{Name: "bulk.emit", Type: config.String, Default: "all", Choices: []string{"all", "changes"}, Doc: "In `bulk` mode, `changes` sends only the rows that differ from what was last sent."},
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
			Doc: "`versioned` adds the fields `_version` and `_deleted`. `delta` sends the differences in the `changes.measures` columns, with a field `_count`, and needs exactly-once."},
		{Name: "changes.measures", Type: config.List, Doc: "The numeric columns whose differences are sent under `changes.format=delta`."},
		{Name: "schema.change.policy", Type: config.String, Default: "evolve", Choices: []string{"evolve", "halt"}, Doc: "`evolve` follows a table's changes as far as the registry allows. `halt` stops the table at any schema change."},
		{Name: "schema.change.accept", Type: config.List, Doc: "Tokens that approve changes to a table's columns. The error that stops the table gives the token. Every change needs one under `schema.change.policy=halt`, and so does any change that may expose a masked column."},
		{Name: "windows.ms", Type: config.Long, Default: "0", Check: config.AtLeast(0), Doc: "Divides the timestamp column into [windows](streams.md#windows) of this length. Each window gets a marker record on `<topic>.windows`. 0 turns windows off."},
		{Name: "windows.min.rows", Type: config.Long, Default: "0", Check: config.AtLeast(0), Doc: "A window with fewer rows is marked incomplete."},
		{Name: "windows.sum.column", Type: config.String, Doc: "A numeric column whose sum over the window is included in each marker."},
		{Name: "windows.min.sum", Type: config.String, Doc: "A window whose sum of `windows.sum.column` is lower is marked incomplete.",
			Check: func(text string) error {
				if !PlainNumber.MatchString(text) {
					return errors.New("must be a number such as 100 or 0.5")
				}
				return nil
			}},
		{Name: "windows.group.by", Type: config.String, Doc: "A column to group by, such as a sensor's name. Each group is judged complete or incomplete separately."},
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
			Doc: "Uses temporary PostgreSQL replication slots, which get names of their own and are dropped when their connections close. Each start then needs a sweep. `tidemark dev` sets it."})
}
