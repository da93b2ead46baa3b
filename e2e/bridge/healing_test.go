package bridge

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// builtIn is a connector to a database that needs no Java.
type builtIn struct {
	*reader
	db   *testrig.Database
	rows int
}

func (w worker) readBuiltIn(t *testing.T) *builtIn {
	t.Helper()
	db := testrig.Postgres(t)
	db.Exec(t, "CREATE TABLE t (id BIGSERIAL PRIMARY KEY)")
	b := &builtIn{reader: w.read(t, harness.Connector(db).With("table.whitelist", "t", "mode", "incrementing")), db: db}
	b.wantNewRowSent(t)
	return b
}

func (b *builtIn) wantNewRowSent(t *testing.T) {
	t.Helper()
	b.db.Exec(t, "INSERT INTO t DEFAULT VALUES")
	b.rows++
	b.topic().Await(t, b.rows)
}

// wantUndisturbed expects each row once, from a task that has been started once.
func (b *builtIn) wantUndisturbed(t *testing.T) {
	t.Helper()
	equal(t, "the built-in database's rows", b.settled(t, "ID"), span(1, b.rows))
	starts := 0
	for entry := range strings.Lines(b.Log()) {
		if strings.Contains(entry, b.name) {
			lacks(t, entry, "Java")
			starts += strings.Count(entry, "task started")
		}
	}
	equal(t, "the starts of the built-in database's task", starts, 1)
}

// refusal returns why the worker does not create a connector.
func (w worker) refusal(t *testing.T, settings harness.Settings) string {
	t.Helper()
	return w.Call(t, http.StatusBadRequest, "PUT", "/connectors/refused/config", settings).Body
}

func TestAWorkerWithoutJavaReadsABuiltInDatabaseAndNamesWhatTheBridgeNeeds(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	w := newWorker(t)
	w.Env = []string{"PATH=" + t.TempDir(), "JAVA_HOME="}
	w.Start(t)
	neighbour := w.readBuiltIn(t)
	contains(t, w.refusal(t, connectorAt("jdbc:h2:tcp://"+closedAddress(t)+"/shop")), "needs Java", "install a JDK", "jdbc.bridge.java")
	neighbour.wantNewRowSent(t)
	neighbour.wantUndisturbed(t)
}

func TestAMissingDriverIsNamedAndIsFoundOnceItIsCopiedBelowThePluginPath(t *testing.T) {
	t.Parallel()
	needOwnServers(t)
	x := newEvents(t, testrig.JDBC(t, "h2"), "events")
	x.insert(t, event(1)...)
	plugins := t.TempDir()
	jar := filepath.Join(plugins, "kafka-connect-jdbc", "lib", "h2.jar")
	w := startWorker(t, "jdbc.drivers", "", "plugin.path", plugins)
	contains(t, w.refusal(t, x.inMode("incrementing")), "no JDBC driver for H2", "h2.jar", plugins, "jdbc.drivers")
	copyDriver(t, "h2-*.jar", jar)
	r := w.read(t, x.inMode("incrementing"))
	r.poll(t)

	// A connector that exists already waits for its driver, here among the jars of another.
	w.Stop(t)
	check(t, os.Remove(jar))
	copyDriver(t, "postgresql-*.jar", filepath.Join(filepath.Dir(jar), "postgresql.jar"))
	x.insert(t, event(2)...)
	w.Start(t)
	contains(t, r.awaitComplaint(t, "no JDBC driver for H2"), "h2.jar", plugins)
	copyDriver(t, "h2-*.jar", jar)
	equal(t, "the rows", r.settled(t, "ID"), span(1, 2))
}

// copyDriver copies the one of the rig's jars that matches a pattern.
func copyDriver(t *testing.T, pattern, target string) {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(testrig.Fetched(t, "jdbc-drivers"), pattern))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s matches %v: %v", pattern, found, err)
	}
	content, err := os.ReadFile(found[0])
	check(t, err)
	check(t, os.MkdirAll(filepath.Dir(target), 0o700))
	check(t, os.WriteFile(target, content, 0o600))
}

// databaseRestart kills a server of the test's own.
func databaseRestart(t *testing.T, w worker) {
	needOwnServers(t)
	server := testrig.StartJDBC(t, "firebird")
	x := newEvents(t, server.NewDatabase(t), "events")
	x.insert(t, event(1)...)
	r := w.read(t, x.inMode("timestamp+incrementing"))
	r.poll(t)

	server.Kill(t)
	r.awaitComplaint(t, "cannot connect to "+server.Address())
	server.Start(t)
	x.insert(t, event(2)...)
	equal(t, "the rows", r.settled(t, "ID"), span(1, 2))
}
