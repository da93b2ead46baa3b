package testrig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

// The variables that hold the shared servers' loopback ports.
const (
	mysqlVariable    = "TIDEMARK_TEST_MYSQL_PORT"
	mariadbVariable  = "TIDEMARK_TEST_MARIADB_PORT"
	postgresVariable = "TIDEMARK_TEST_POSTGRES_PORT"
	kafkaVariable    = "TIDEMARK_TEST_KAFKA_PORT"
	apicurioVariable = "TIDEMARK_TEST_APICURIO_PORT"
)

// MySQL returns a fresh database on the shared MySQL server.
func MySQL(t testing.TB, opts ...DatabaseOption) *Database {
	t.Helper()
	return sharedServer(t, "MySQL", mysqlVariable, mysqlEngine("mysql")).NewDatabase(t, opts...)
}

// MariaDB returns a fresh database on the shared MariaDB server.
func MariaDB(t testing.TB, opts ...DatabaseOption) *Database {
	t.Helper()
	return sharedServer(t, "MariaDB", mariadbVariable, mysqlEngine("mariadb")).NewDatabase(t, opts...)
}

// Postgres returns a fresh database on the shared PostgreSQL server.
func Postgres(t testing.TB, opts ...DatabaseOption) *Database {
	t.Helper()
	return sharedServer(t, "PostgreSQL", postgresVariable, postgresEngine{}).NewDatabase(t, opts...)
}

// Kafka returns the bootstrap address of the shared broker, which creates topics on first use.
func Kafka(t testing.TB) string {
	t.Helper()
	return address(sharedPort(t, "Apache Kafka", kafkaVariable))
}

// Apicurio returns the URL of the shared registry's Confluent-compatible API.
func Apicurio(t testing.TB) string {
	t.Helper()
	return apicurioURL(sharedPort(t, "Apicurio Registry", apicurioVariable))
}

func sharedPort(t testing.TB, name, variable string) int {
	t.Helper()
	skipIfShort(t, name)
	port, err := strconv.Atoi(os.Getenv(variable))
	if err != nil {
		t.Fatalf("needs %s, but %s holds no port; run make test, or go test -short", name, variable)
	}
	return port
}

func sharedServer(t testing.TB, name, variable string, e engine) *DatabaseServer {
	t.Helper()
	p := &process{Host: loopback, Port: sharedPort(t, name, variable), name: name}
	s := &DatabaseServer{process: p, engine: e, options: options{shared: true}}
	check(t, s.connect())
	t.Cleanup(func() { s.Admin.Close() })
	return s
}

// Shared is the set of servers that all tests share.
type Shared struct {
	servers map[string]*process // By variable.
}

// LaunchShared starts the shared servers side by side. The caller must close them.
func LaunchShared() (*Shared, error) {
	shared := func(o *options) { o.shared = true }
	database := func(launch func(...Option) (*DatabaseServer, error)) func() (*process, error) {
		return func() (*process, error) {
			s, err := launch(shared)
			if err != nil {
				return nil, err
			}
			return s.process, nil
		}
	}
	launchers := map[string]func() (*process, error){
		mysqlVariable:    database(LaunchMySQL),
		mariadbVariable:  database(LaunchMariaDB),
		postgresVariable: database(LaunchPostgres),
		apicurioVariable: launchApicurio,
		kafkaVariable: func() (*process, error) {
			s, err := LaunchKafka(shared)
			if err != nil {
				return nil, err
			}
			return s.process, nil
		},
	}
	var (
		s    = &Shared{servers: map[string]*process{}}
		mu   sync.Mutex
		wg   sync.WaitGroup
		errs []error
	)
	for variable, launch := range launchers {
		wg.Go(func() {
			p, err := launch()
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs = append(errs, err)
				return
			}
			s.servers[variable] = p
		})
	}
	wg.Wait()
	if len(errs) > 0 {
		return nil, errors.Join(append(errs, s.Close())...)
	}
	return s, nil
}

// Environ returns the variables by which tests find the servers, as "NAME=value".
func (s *Shared) Environ() []string {
	var environ []string
	for variable, p := range s.servers {
		environ = append(environ, variable+"="+strconv.Itoa(p.Port))
	}
	return environ
}

// Close ends the servers and removes their data.
func (s *Shared) Close() error {
	var errs []error
	for _, p := range s.servers {
		errs = append(errs, p.Close())
	}
	return errors.Join(errs...)
}

func apicurioURL(port int) string { return "http://" + address(port) + "/apis/ccompat/v6" }

func launchApicurio() (*process, error) {
	dir, err := fetched("apicurio")
	if err != nil {
		return nil, err
	}
	p, err := newProcess("apicurio")
	if err != nil {
		return nil, err
	}
	p.argv = java(false, "-Djava.io.tmpdir="+p.dir, "-Dquarkus.http.host="+loopback, "-Dquarkus.http.port="+strconv.Itoa(p.Port),
		"-Dquarkus.log.level=WARN", "-jar", filepath.Join(dir, "runner.jar"))
	p.ready = func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, apicurioURL(p.Port)+"/subjects", nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("listing subjects: %s", response.Status)
		}
		return nil
	}
	if err := p.start(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}
