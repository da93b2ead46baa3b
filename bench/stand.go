package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// stand holds the servers, and owns whatever a workload makes on them.
type stand struct {
	// binary is the one that is measured, and release one to compare it with.
	binary, release string
	runs            int

	dir      string
	mysql    *testrig.DatabaseServer
	kafka    *testrig.KafkaServer
	admin    *kadm.Client
	registry *httptest.Server
	// measured is the database server that loads are reading from.
	measured *testrig.DatabaseServer

	workers   []*worker
	databases []*testrig.Database
	topics    []string
}

func (s *stand) launch() (err error) {
	if s.dir, err = os.MkdirTemp("", "tidemark-bench-"); err != nil {
		return err
	}
	s.registry = httptest.NewServer(registry.New())
	var servers errgroup.Group
	servers.Go(func() (err error) {
		s.mysql, err = testrig.LaunchMySQL(testrig.FullSize(), testrig.Setting("max-connections", fmt.Sprint(writerConnections+200)),
			testrig.Setting("performance-schema-consumer-events-statements-cpu", "ON"),
			// Debezium insists on a binary log, even for a snapshot. The filter keeps it empty.
			testrig.Setting("log-bin", "binlog"), testrig.Setting("binlog-do-db", "none"))
		return err
	})
	servers.Go(func() (err error) {
		s.kafka, err = testrig.LaunchKafka(testrig.FullSize())
		return err
	})
	if err := servers.Wait(); err != nil {
		return err
	}
	s.measured = s.mysql
	s.admin, err = kadm.NewOptClient(kgo.SeedBrokers(s.kafka.Address()))
	return err
}

// close ends whatever launch got as far as starting.
func (s *stand) close() (err error) {
	if s.admin != nil {
		s.admin.Close()
	}
	if s.registry != nil {
		s.registry.Close()
	}
	if s.kafka != nil {
		err = s.kafka.Close()
	}
	if s.mysql != nil {
		err = errors.Join(err, s.mysql.Close())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// clear removes what a workload has made, so that the next one has the machine to itself.
func (s *stand) clear(ctx context.Context) (err error) {
	for _, w := range s.workers {
		w.kill()
	}
	for _, db := range s.databases {
		err = errors.Join(err, execute(ctx, db.Admin, "DROP DATABASE "+db.Name), db.Admin.Close())
	}
	s.workers, s.databases = nil, nil
	return errors.Join(err, s.deleteTopics(ctx))
}

func (s *stand) describe(ctx context.Context) error {
	var version string
	if err := s.mysql.Admin.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version); err != nil {
		return err
	}
	memory, err := procBytes("/proc/meminfo", "MemTotal")
	if err != nil {
		return err
	}
	fmt.Printf("%s, %d cores, %.0f GB, %s/%s, %s\n", cmp.Or(procField("/proc/cpuinfo", "model name"), "Unnamed processor"),
		runtime.NumCPU(), float64(memory)/1e9, runtime.GOOS, runtime.GOARCH, runtime.Version())
	fmt.Printf("MySQL %s, PostgreSQL, Apache Kafka (one node), the registry and the workers all run on this machine.\n", version)
	return nil
}

// database makes a database with an account that has SELECT on it and nothing else.
func (s *stand) database(name string) (*testrig.Database, error) {
	db, err := s.mysql.CreateDatabase(name)
	if err == nil {
		s.databases = append(s.databases, db)
	}
	return db, err
}

// account makes one more account with SELECT on a database, whose cost is then counted apart.
func (s *stand) account(ctx context.Context, db *testrig.Database) (*testrig.Database, error) {
	own, err := s.database(fmt.Sprint("account", len(s.databases)))
	if err != nil {
		return nil, err
	}
	account := *db
	account.User, account.Password = own.User, own.Password
	return &account, execute(ctx, db.Admin, fmt.Sprintf("GRANT SELECT ON %s.* TO %s", db.Name, own.User))
}

// grantSight lets an account see open transactions, and that the server is no replica.
func grantSight(ctx context.Context, db *testrig.Database) error {
	return execute(ctx, db.Admin, "GRANT PROCESS, REPLICATION CLIENT ON *.* TO "+db.User, "GRANT SELECT ON performance_schema.* TO "+db.User)
}

// createTopics makes topics of one partition ahead of a run, so that the run does not time that.
func (s *stand) createTopics(ctx context.Context, names ...string) error {
	created, err := s.admin.CreateTopics(ctx, 1, 1, nil, names...)
	s.topics = append(s.topics, names...)
	if err = errors.Join(err, created.Error()); err != nil {
		return err
	}
	return await(ctx, "the topics to have leaders", 10*time.Millisecond, patience, func() (bool, error) {
		ends, err := s.admin.ListEndOffsets(ctx, names...)
		return err == nil && ends.Error() == nil && len(ends) == len(names), nil
	})
}

func (s *stand) deleteTopics(ctx context.Context) error {
	deleted, err := s.admin.DeleteTopics(ctx, s.topics...)
	s.topics = nil
	return errors.Join(err, deleted.Error())
}

// cluster returns the settings of a new cluster: the defaults, but for what a worker must be told.
func (s *stand) cluster() harness.Settings {
	group := harness.Unique("bench")
	settings := harness.Settings{"bootstrap.servers": s.kafka.Address(), "group.id": group,
		"value.converter": "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url": s.registry.URL}
	for _, store := range []string{"config", "offset", "status"} {
		settings[store+".storage.topic"], settings[store+".storage.replication.factor"] = group+"-"+store, "1"
	}
	return settings
}

// source returns the settings of a connector to one table, and its topic. The table's cursor
// columns are id and updated_at.
func source(db *testrig.Database, table, mode string) (settings harness.Settings, topic string) {
	prefix := harness.Unique("rows") + "-"
	settings = harness.Settings{"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "connection.url": db.URL(),
		"connection.user": db.User, "connection.password": db.Password, "table.whitelist": table, "topic.prefix": prefix, "mode": mode}
	if strings.Contains(mode, "incrementing") {
		settings["incrementing.column.name"] = "id"
	}
	if strings.Contains(mode, "timestamp") {
		settings["timestamp.column.name"] = "updated_at"
	}
	return settings, prefix + table
}

func execute(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%w, in: %.200s", err, statement)
		}
	}
	return nil
}
