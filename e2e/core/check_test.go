package core

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func check(t *testing.T, settings harness.Settings, flags ...string) harness.Result {
	t.Helper()
	return harness.Run(t, append([]string{"check", connectorFile(t, "orders", settings)}, flags...)...)
}

func TestCheckDescribesAValidConnectorWithoutKafkaOrARegistry(t *testing.T) {
	t.Parallel()
	db := mysql().orders(t, 1)
	db.Exec(t, "DROP INDEX orders_by_time ON orders")
	closed := fmt.Sprintf("127.0.0.1:%d", testrig.FreePort(t))
	c := inMode(db, "timestamp+incrementing").With("value.converter", avroConverter, "value.converter.schema.registry.url", "http://"+closed)
	result := check(t, c, "--json")
	type connector struct {
		Valid    bool
		Problems []json.RawMessage
		Tables   []struct {
			Table, Topic, SQL, Guarantee string
			Schema                       string `json:"value_schema"`
			Warnings                     []string
		}
	}
	var all struct{ Connectors [1]connector }
	err := json.Unmarshal([]byte(result.Stdout), &all)
	report := all.Connectors[0]
	if err != nil || result.Code != 0 || !report.Valid || len(report.Problems) > 0 || len(report.Tables) != 1 {
		t.Fatalf("%v: %+v", err, result)
	}
	table := report.Tables[0]
	equal(t, "table and topic", []string{table.Table, table.Topic}, []string{db.Name + ".orders", c["topic.prefix"] + "orders"})
	contains(t, table.SQL, "ORDER BY `updated_at`, `id`")
	contains(t, table.Schema, `{"type":"record","name":"orders"`)
	contains(t, table.Guarantee, "1m0s late")
	contains(t, strings.Join(table.Warnings, "\n"), "add one on (updated_at, id)", "PROCESS")
}

func TestCheckReportsEveryProblemAtOnce(t *testing.T) {
	t.Parallel()
	db := postgres().orders(t, 1)
	result := check(t, inMode(db, "timestamp+incrementing").With("table.whitelist", "orders,retruns", "incrementing.column.name", "item",
		"timestamp.column.name", "updated", "poll.interval.ms", "5s", "db.timezone", "Mars/Olympus", "batch.max.row", "10", "message.key", "sku",
		"value.converter", "ProtobufConverter", "transforms", "a", "transforms.a.type", "com.example.Custom"))
	equal(t, "exit code", result.Code, 1)
	contains(t, result.Stdout, "error: incrementing.column.name: ", "error: timestamp.column.name: ", "error: poll.interval.ms: ", "error: db.timezone: ",
		"error: message.key: ", "error: value.converter: ", "error: transforms.a.type: ", "error: table.whitelist: no table matches retruns", "did you mean batch.max.rows?", "8 error(s)")
}

func TestCheckNamesEachKindOfMistake(t *testing.T) {
	t.Parallel()
	db := postgres().orders(t, 1)
	db.Exec(t, "CREATE VIEW recent AS SELECT * FROM orders; CREATE TABLE drafts (id INT); CREATE TABLE secrets (id INT PRIMARY KEY); REVOKE ALL ON secrets FROM "+db.User)
	query := func(sql string, more ...string) []string {
		return append([]string{"table.whitelist", "", "query", sql}, more...)
	}
	for _, c := range []struct {
		name  string
		pairs []string
		want  []string
	}{
		{"Oracle", []string{"connection.url", "jdbc:oracle:thin:@" + db.Address() + ":SHOP"}, []string{"error: connection.url: no JDBC driver for Oracle", "ojdbc11.jar", "jdbc.drivers"}},
		{"SQL Server", []string{"connection.url", "jdbc:sqlserver://" + db.Address() + ";database=shop"}, []string{"error: connection.url: no JDBC driver for SQL Server", "mssql-jdbc.jar"}},
		{"Db2", []string{"connection.url", "jdbc:db2://" + db.Address() + "/shop"}, []string{"error: connection.url: no JDBC driver for Db2", "jcc.jar"}},
		{"another database", []string{"connection.url", "jdbc:trino://" + db.Address() + "/shop"}, []string{"error: connection.url: jdbc:trino: is not built in", "jdbc.bridge.allow"}},
		{"one slash", []string{"connection.url", strings.Replace(db.URL(), "//", "/", 1)}, []string{"error: connection.url: ", "//"}},
		{"quoted URL", []string{"connection.url", "«" + db.URL() + "»"}, []string{"error: connection.url: ", "quotation"}},
		{"another driver's property", []string{"connection.url", db.URL() + "?useCursorFetch=true"}, []string{"warning: connection.url: ", "useCursorFetch"}},
		{"shell variable", []string{"connection.password", "${DB_PASSWORD}"}, []string{"error: connection.password: ", "${DB_PASSWORD} names no config provider"}},
		{"missing secret file", []string{"connection.password", "${file:/missing/db.properties:password}"}, []string{"error: connection.password: cannot resolve"}},
		{"misspelt key", []string{"valdate.non.null", "false"}, []string{"warning: valdate.non.null: ", "did you mean validate.non.null?"}},
		{"another connector's key", []string{"snapshot.mode", "initial"}, []string{"warning: snapshot.mode: is not a known key"}},
		{"quoted table", []string{"table.whitelist", `"orders"`}, []string{"error: table.whitelist: ", "quotation marks"}},
		{"table in capitals", []string{"table.whitelist", "ORDERS"}, []string{"error: table.whitelist: ", "the nearest are orders"}},
		{"view", []string{"table.whitelist", "recent"}, []string{"error: table.whitelist: ", "table.types"}},
		{"pattern without a schema", []string{"table.whitelist", "", "table.include.list", "orders"}, []string{"error: table.include.list: ", "public.orders"}},
		{"table without the right", []string{"table.whitelist", "secrets"}, []string{"error: connection.user: ", "permission denied", "take the table out of table.whitelist"}},
		{"nullable cursor", []string{"table.whitelist", "drafts"}, []string{"error: incrementing.column.name: ", "validate.non.null=false"}},
		{"one column for both cursors", []string{"mode", "timestamp+incrementing", "timestamp.column.name", "item", "incrementing.column.name", "item"}, []string{"error: incrementing.column.name: item is the timestamp column too"}},
		{"text for a timestamp", []string{"mode", "timestamp", "timestamp.column.name", "item"}, []string{"error: timestamp.column.name: ", "item"}},
		{"negative delay", []string{"mode", "timestamp", "timestamp.delay.interval.ms", "-7200000"}, []string{"warning: timestamp.delay.interval.ms: ", "db.timezone"}},
		{"filter in the suffix", []string{"query.suffix", "WHERE item <> 'void'"}, []string{"error: query.suffix: ", "ORDER BY", "1 error(s)"}},
		{"query beside tables", []string{"query", "SELECT * FROM orders"}, []string{"error: table.whitelist: cannot be set together with query"}},
		{"stray comma", query("SELECT id, FROM orders"), []string{"error: query: ", "syntax error"}},
		{"two columns of one name", query("SELECT a.id, b.id FROM orders a, orders b"), []string{"error: query: ", "two columns are named id"}},
		{"cursor of the other table", query("SELECT a.id FROM orders a, orders b", "incrementing.column.name", "b.id"), []string{"error: incrementing.column.name: ", "a.id, not b.id"}},
		{"moving window", query("SELECT * FROM orders WHERE updated_at > now() - interval '1 hour'", "mode", "bulk"), []string{"warning: mode: ", "replica"}},
		{"key from a missing field", []string{"transforms", "k", "transforms.k.type", "org.apache.kafka.connect.transforms.ValueToKey", "transforms.k.fields", "sku"}, []string{"error: transforms", "sku"}},
		{"quoted class", []string{"connector.class", `"JdbcSourceConnector"`}, []string{"error: connector.class: ", "quotation marks"}},
		{"another connector", []string{"connector.class", "io.debezium.connector.mysql.MySqlConnector"}, []string{"error: connector.class: ", "Java plugins cannot be loaded"}},
		{"seconds for milliseconds", []string{"transforms", "t", "transforms.t.type", "org.apache.kafka.connect.transforms.TimestampConverter$Value",
			"transforms.t.field", "updated_at", "transforms.t.target.type", "string", "transforms.t.format", "HH:mm:ss.sss"}, []string{"warning: transforms.t.format: ", "SSS"}},
		{"Avro without a registry", []string{"value.converter", avroConverter}, []string{"error: value.converter.schema.registry.url: is required"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := check(t, inMode(db, "incrementing").With(c.pairs...))
			contains(t, result.Stdout, c.want...)
			equal(t, "valid", result.Code == 0, strings.HasPrefix(c.want[0], "warning"))
		})
	}
}

func TestFilesAsPeopleSaveThemGiveTheSameReport(t *testing.T) {
	t.Parallel()
	db := testrig.SQLite(t)
	db.Exec(t, "CREATE TABLE orders (id INTEGER, prénom TEXT)")
	flat := `{
"name": "café", "connector.class": "JdbcSourceConnector", "connection.url": "` + db.URL() + `", "topic.prefix": "db-",
"mode": "incrementing", "incrementing.column.name": "id", "message.key": "prénom", "validate.non.null": "false", "batch.max.rows": "10"
}`
	var settings harness.Settings
	if err := json.Unmarshal([]byte(flat), &settings); err != nil {
		t.Fatal(err)
	}
	properties := settings.Properties()
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(flat)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	report := func(text string) harness.Result {
		return harness.Run(t, "check", "--json", harness.WriteFile(t, "connector", text))
	}
	want := report(flat)
	contains(t, want.Stdout, `"name": "café"`, `"valid": true`, "prénom")
	for name, text := range map[string]string{
		"wrapped":              `{"name": "café", "config": ` + flat + `}`,
		"mark and CRLF":        "\ufeff" + strings.ReplaceAll(flat, "\n", "\r\n"),
		"UTF-16":               wide,
		"unquoted":             strings.NewReplacer(`"false"`, "false", `"10"`, "10").Replace(flat),
		"spaces in values":     strings.ReplaceAll(flat, `",`, ` ",`),
		"decomposed accents":   strings.ReplaceAll(flat, "prénom", "pre\u0301nom"),
		"properties":           properties,
		"untidy properties":    "\ufeff" + strings.NewReplacer("\n", "  \r\n", "=", " : ").Replace(properties),
		"Latin-1 properties":   strings.ReplaceAll(properties, "é", "\xe9"),
		"escapes in the value": strings.ReplaceAll(properties, "é", `\u00e9`),
	} {
		equal(t, name, report(text), want)
	}
	for text, message := range map[string]string{
		strings.Replace(flat, `"10"`, `"10",`, 1):     "line 4, column 1: remove the comma",
		strings.Replace(flat, `"café",`, `"café"`, 1): "line 2, column 16",
		"apiVersion: kafka.strimzi.io/v1beta2\n":      "Kubernetes resource",
		"CREATE SOURCE CONNECTOR orders WITH ();":     "ksqlDB statement",
		"\n": "empty",
	} {
		result := report(text)
		equal(t, "exit code", result.Code, 2)
		contains(t, result.Stderr, message)
	}
}

func TestCheckWarnsThatSQLitesDatetimeLosesItsTimeOfDay(t *testing.T) {
	t.Parallel()
	db := testrig.SQLite(t)
	db.Exec(t, "CREATE TABLE orders (Updated_At DATETIME)")
	c := inMode(db, "timestamp").With("validate.non.null", "false")
	contains(t, check(t, c).Stdout, "warning: types: column Updated_At", "is valid")
	lacks(t, check(t, c.With("types", "complete")).Stdout, "time of day")
}
