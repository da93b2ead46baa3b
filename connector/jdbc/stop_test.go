package jdbc_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
	"github.com/tidemark/tidemark/runtime"
)

// These run the source in this process, so that TestMain can look for the goroutines that it has left.

// serve runs a worker until the test ends.
func serve(t *testing.T) harness.API {
	settings := harness.Distributed(testrig.Kafka(t), harness.Registry(t)).With("listeners", "http://127.0.0.1:0", "ledger.cache.dir", t.TempDir(), "session.timeout.ms", "10000")
	ctx, stop := context.WithCancel(context.Background())
	ready, stopped := make(chan string), make(chan error, 1)
	go func() {
		stopped <- runtime.Run(ctx, runtime.Options{Settings: settings, Plugins: plugins.All(settings),
			Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Ready: func(url string) { ready <- url }})
	}()
	var api harness.API
	select {
	case api.URL = <-ready:
	case err := <-stopped:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return api
}

func awaitTable(t *testing.T, api harness.API, name, what string, holds func(progress.Table) bool) {
	t.Helper()
	testrig.Eventually(t, name+": "+what, func() bool { return slices.ContainsFunc(api.Progress(t, name).Tables, holds) })
}

func TestTheSourceStopsInEveryState(t *testing.T) {
	for name, open := range map[string]func(testing.TB, ...testrig.DatabaseOption) *testrig.Database{
		"MySQL": testrig.MySQL, "MariaDB": testrig.MariaDB, "PostgreSQL": testrig.Postgres,
		"SQLite": func(t testing.TB, _ ...testrig.DatabaseOption) *testrig.Database { return testrig.SQLite(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t)
			db.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, note VARCHAR(20))")
			db.Exec(t, "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
			var proxy *testrig.Proxy
			reached := db
			if name != "SQLite" {
				proxy = testrig.StartProxy(t, db.Address())
				reached = db.Via(proxy)
			}
			silent, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { silent.Close() })
			api := serve(t)
			byID := func() harness.Settings {
				return harness.Connector(reached).With("table.include.list", `(.*\.)?t`, "mode", "incrementing", "incrementing.column.name", "id", "connection.backoff.ms", "200")
			}
			api.Create(t, "swept", byID().With("reconcile.interval.ms", "200", "message.key", "primary", "deletes", "tombstone"))
			api.Create(t, "bulk", byID().With("mode", "bulk", "incrementing.column.name", ""))
			api.Create(t, "failing", byID().With("transforms", "cast", "transforms.cast.type", "Cast$Value", "transforms.cast.spec", "note:int32"))
			api.Create(t, "unregistered", byID().With("value.converter", "AvroConverter", "value.converter.schema.registry.url", fmt.Sprint("http://127.0.0.1:", testrig.FreePort(t))))
			api.Call(t, 400, "PUT", "/connectors/refused/config", byID().With("incrementing.column.name", "absent"))

			awaitTable(t, api, "swept", "a sweep", func(p progress.Table) bool { return p.Sweep != nil && p.Sweep.Completed > 0 })
			awaitTable(t, api, "bulk", "two passes", func(p progress.Table) bool { return p.Records >= 4 })
			awaitTable(t, api, "failing", "a failure", func(p progress.Table) bool { return p.State == "FAILED" })
			awaitTable(t, api, "unregistered", "an outage", func(p progress.Table) bool { return strings.Contains(p.Error, "registry") })
			api.Call(t, 202, "POST", "/connectors/swept/resync", "{}")
			api.Call(t, 204, "POST", "/connectors/swept/tasks/0/restart", nil)
			api.Call(t, 204, "DELETE", "/connectors/bulk", nil)
			if proxy == nil {
				return
			}
			retrying := func(p progress.Table) bool { return p.State == "RETRYING" }
			api.AwaitPoll(t, "swept")
			proxy.Cut()
			awaitTable(t, api, "swept", "a cut", retrying)
			proxy.Restore(t)
			api.AwaitPoll(t, "swept")

			// The worker is stopped while it waits for a server that never answers.
			proxy.Switch(t, silent.Addr().String())
			awaitTable(t, api, "swept", "silence", func(p progress.Table) bool { return p.Error != "" || p.Waiting != "" })
		})
	}
}
