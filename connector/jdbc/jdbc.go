// Package jdbc is a source connector that polls MySQL, MariaDB, PostgreSQL and SQLite. It takes the
// configurations of Confluent's and Aiven's JDBC source connectors, and gives their records and
// offsets, together with the rows that they lose by committing late.
package jdbc

import (
	"os"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
)

// source implements connector.Source for one of the two Java classes.
type source struct {
	aiven bool
	// taskClass lets a Java worker run the tasks that we have stored.
	taskClass string
	// defaults holds the worker's late.* settings.
	defaults map[string]string
	// blocked lists the driver properties that no connector may set.
	blocked []string
	pool    *pool.Pool
	disk    *lease.Disk
}

// spoolBytes bounds the temporary files in which a worker's tables keep rows while they cannot send them.
const spoolBytes = 1 << 30

// Plugins returns the connector under each of its class names. They share one pool of connections.
// Of the worker's settings they take the late.* defaults and the size of that pool.
func Plugins(worker map[string]string) []connector.Plugin {
	values, _ := workerKeys().Parse(worker) // The worker reports these problems.
	defaults := map[string]string{}
	for _, k := range lateKeys() {
		defaults[k.Name] = values.String(k.Name)
	}
	shared := pool.New(values.Int(connectionsKey))
	disk := lease.NewDisk(spoolBytes)
	blocked := strings.FieldsFunc(os.Getenv(blockedVariable), func(r rune) bool { return r == ',' || r == ' ' })
	var plugins []connector.Plugin
	for _, vendor := range []string{"confluent", "aiven"} {
		prefix := "io." + vendor + ".connect.jdbc."
		plugins = append(plugins, connector.Plugin{
			Class: prefix + "JdbcSourceConnector", Keys: keys(), WorkerKeys: workerKeys(),
			Source: &source{aiven: vendor == "aiven", taskClass: prefix + "source.JdbcSourceTask", defaults: defaults, blocked: blocked, pool: shared, disk: disk},
		})
	}
	return plugins
}

// keyError is an error that a setting is to blame for.
type keyError struct {
	key string
	error
}

func (e keyError) Error() string {
	return config.Problem{Key: e.key, Message: e.error.Error()}.String()
}
func (e keyError) Unwrap() error { return e.error }
