package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/javaworker"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// plainJSON chooses the converter that both sides have. Confluent's Avro converter is not on Maven Central.
func plainJSON() []string {
	const class = "org.apache.kafka.connect.json.JsonConverter"
	return []string{"key.converter", class, "key.converter.schemas.enable", "false",
		"value.converter", class, "value.converter.schemas.enable", "false", "value.converter.schema.registry.url", ""}
}

func defineJava(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "java.rows", 300_000, 1, "rows of each load beside the Java worker")
	return func(ctx context.Context, s *stand) error {
		confluent := os.Getenv(javaworker.ConfluentVariable)
		began := time.Now()
		// One JVM serves all runs, so that the medians are those of compiled code.
		java, err := s.startJava(ctx, confluent)
		if err != nil {
			return err
		}
		t := newTable(fmt.Sprintf("java: first load by id to JSON with keys, beside the Java worker (ready after %.1f s), medians of %d runs", time.Since(began).Seconds(), s.runs),
			"database|program|"+figuresHeader+"|Tidemark's rows/s against it|Tidemark's CPU against it")
		defer t.print()
		return s.eachDatabase(ctx, *rows, func(d filled) error {
			j := job{db: d.Database, table: "orders", mode: modeID, rows: *rows, worker: plainJSON(), connector: []string{"message.key", "primary"}}
			rival := func(name string, connector func() (harness.Settings, string)) *entrant {
				return &entrant{name: name, rows: *rows, load: func(ctx context.Context, s *stand) (loadRun, error) {
					settings, topic := connector()
					return j.runJava(ctx, s, java, settings, topic)
				}}
			}
			entrants := []*entrant{j.as("Tidemark"), rival("Debezium's snapshot", d.debezium)}
			if confluent != "" {
				entrants = append(entrants, rival("Confluent's connector", d.confluent))
			}
			if err := errors.Join(d.grantReplication(ctx), s.takeTurns(ctx, entrants...)); err != nil {
				return err
			}
			ours := entrants[0]
			t.row("%s|%s|%s||", d.product, ours.name, ours.figures())
			for _, e := range entrants[1:] {
				t.row("%s|%s|%s|%.1f|%.3f", d.product, e.name, e.figures(), ours.rate()/e.rate(), ours.cpu()/e.cpu())
			}
			return nil
		})
	}
}

// startJava starts Apache Kafka's worker with the heap and collector of its own start script.
func (s *stand) startJava(ctx context.Context, confluent string) (*worker, error) {
	kafka, errKafka := testrig.Folder("kafka")
	debezium, errDebezium := testrig.Folder("debezium")
	if err := errors.Join(errKafka, errDebezium); err != nil {
		return nil, err
	}
	classpath := []string{filepath.Join(kafka, "*"), filepath.Join(debezium, "*")}
	settings := s.cluster().With(plainJSON()...).With("plugin.discovery", "service_load")
	if confluent != "" {
		classpath, settings["plugin.discovery"] = append(classpath, filepath.Join(confluent, "*"), filepath.Join(confluent, "lib", "*")), "only_scan"
	}
	return s.startConnect(ctx, settings, "java", "-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:MaxInlineLevel=15", "-Duser.timezone=UTC", "-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", strings.Join(classpath, string(os.PathListSeparator)), "org.apache.kafka.connect.cli.ConnectDistributed")
}

func (d filled) grantReplication(ctx context.Context) error {
	if d.driver == "mysql" {
		return execute(ctx, d.Admin, "GRANT RELOAD, LOCK TABLES, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+d.User)
	}
	return execute(ctx, d.Admin, "ALTER ROLE "+d.User+" REPLICATION")
}

// debezium returns a connector that takes a snapshot and stops, and its topic. Without their
// envelope, its records have the same fields as Tidemark's.
func (d filled) debezium() (harness.Settings, string) {
	prefix := harness.Unique("rows")
	settings := harness.Settings{"database.hostname": d.Host, "database.port": fmt.Sprint(d.Port), "database.user": d.User, "database.password": d.Password,
		"topic.prefix": prefix, "snapshot.mode": "initial_only", "extended.headers.enabled": "false",
		"transforms": "row", "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState"}
	if d.driver == "mysql" {
		return settings.With("connector.class", "io.debezium.connector.mysql.MySqlConnector", "database.server.id", "1",
			"database.include.list", d.Name, "table.include.list", d.Name+".orders", "include.schema.changes", "false",
			"schema.history.internal", "io.debezium.relational.history.MemorySchemaHistory"), prefix + "." + d.Name + ".orders"
	}
	return settings.With("connector.class", "io.debezium.connector.postgresql.PostgresConnector", "database.dbname", d.Name,
		"plugin.name", "pgoutput", "table.include.list", "public.orders"), prefix + ".public.orders"
}

func (d filled) confluent() (harness.Settings, string) {
	settings, topic := source(d.Database, "orders", modeID)
	return settings.With("transforms", "key", "transforms.key.type", smt+"ValueToKey", "transforms.key.fields", "id"), topic
}

// runJava is run for a connector in a Java worker that is already up.
func (j job) runJava(ctx context.Context, s *stand, w *worker, settings harness.Settings, topic string) (r loadRun, err error) {
	name := harness.Unique("load")
	errTopic := s.createTopics(ctx, topic)
	idle, errUsage := w.usage()
	began := time.Now()
	if err := errors.Join(errTopic, errUsage, w.create(name, settings)); err != nil {
		return r, w.explain(err)
	}
	if err := s.awaitRecords(ctx, w, topic, j.rows); err != nil {
		return r, err
	}
	r.took = time.Since(began)
	r.worker, errUsage = w.usage()
	r.worker.cpu -= idle.cpu
	errDelete := w.call(http.MethodDelete, "/connectors/"+name, nil, nil)
	r.repeated, err = j.verify(ctx, s, topic)
	return r, errors.Join(errUsage, errDelete, err)
}
