package jdbc

import (
	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/outlet"
)

// source implements connector.Source for one of the two Java classes.
type source struct {
	worker settings.Worker
	// taskClass lets a Java worker run the tasks that we have stored.
	taskClass string
	pool      *pool.Pool
	disk      *lease.Disk
}

// spoolBytes bounds the temporary files in which a worker's tables keep rows while they cannot send them.
const spoolBytes = 1 << 30

// Plugins returns the connector under each of its class names. They share one pool of connections.
// Of the worker's settings they take the late.* defaults, the size of that pool, and those of JDBC drivers.
func Plugins(worker map[string]string) []connector.Plugin {
	w := settings.NewWorker(worker)
	shared, disk := pool.New(w.Connections), lease.NewDisk(spoolBytes)
	var plugins []connector.Plugin
	for _, vendor := range []string{"confluent", "aiven"} {
		prefix := "io." + vendor + ".connect.jdbc."
		w.Aiven = vendor == "aiven"
		plugins = append(plugins, connector.Plugin{
			Class: prefix + "JdbcSourceConnector", Keys: settings.Keys(), WorkerKeys: settings.WorkerKeys(),
			Source: &source{worker: w, taskClass: prefix + "source.JdbcSourceTask", pool: shared, disk: disk},
		})
	}
	return plugins
}

// URLKeys defines the properties of JDBC URLs, by the name of the database.
func URLKeys() map[string]config.Keys {
	keys := map[string]config.Keys{}
	for _, d := range db.Drivers() {
		keys[d.Name] = d.Keys()
	}
	return keys
}

// Needs implements outlet.Needer.
func (s *source) Needs(raw map[string]string) outlet.Needs { return s.worker.Needs(raw) }
