package core

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const connectionCap = "jdbc.connections.per.server"

func onEachServer(t *testing.T, test func(*testing.T, engine)) {
	t.Parallel()
	for _, e := range []engine{mysql(), mariadb(), postgres()} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// awaitTable waits until one of a connector's tables is as wanted, and returns it.
func (s *site) awaitTable(t *testing.T, name, what string, wanted func(progress.Table) bool) (found progress.Table) {
	t.Helper()
	testrig.Eventually(t, "a table of "+name+" "+what, func() bool {
		tables := s.Progress(t, name).Tables
		i := slices.IndexFunc(tables, wanted)
		if i >= 0 {
			found = tables[i]
		}
		return i >= 0
	})
	return found
}

func (s *site) awaitWait(t *testing.T, name, part string) {
	t.Helper()
	s.awaitTable(t, name, "to wait for "+part, func(table progress.Table) bool { return strings.Contains(table.Waiting, part) })
}

// awaitVerdict waits until the worst that the status page says of a connector is a verdict.
func (s *site) awaitVerdict(t *testing.T, name, verdict string) {
	t.Helper()
	type judged struct{ Name, Worst string }
	testrig.Eventually(t, "the page to call "+name+" "+verdict, func() bool {
		var overview struct{ Connectors []judged }
		s.Call(t, http.StatusOK, "GET", "/ui/overview", nil).Decode(t, &overview)
		return slices.Contains(overview.Connectors, judged{name, verdict})
	})
}

// withRegistryDown starts a worker whose registry answers 503 until mend is called.
func withRegistryDown(t *testing.T, pairs ...string) (s *site, mend func()) {
	var up atomic.Bool
	schemas := registry.New()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() {
			schemas.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	s = newSite(t, testrig.Kafka(t), server.URL, append(pairs, "ledger.cache.dir", t.TempDir())...)
	s.makeStandalone(t)
	s.Start(t)
	return s, func() { up.Store(true) }
}

// wantHealthy expects a new connector, which needs no registry, to copy and follow the table "orders".
func (s *site) wantHealthy(t *testing.T, db *testrig.Database) {
	t.Helper()
	c := byID(db).With("table.whitelist", "orders", "value.converter", "JsonConverter")
	s.Create(t, "healthy", c)
	orders := s.feed(t, c, "orders")
	orders.Await(t, 1)
	addOrders(t, db, "orders", 2, 2)
	orders.Await(t, 2)
}

func (e engine) createMany(t *testing.T, db *testrig.Database, count int) (tables []string) {
	for i := range count {
		tables = append(tables, fmt.Sprint("t", i))
		e.createOrders(t, db, tables[i], 2)
	}
	return tables
}

func TestTablesThatWaitForTheRegistryHoldNoConnection(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		db := e.orders(t, 1)
		tables := e.createMany(t, db, 4)
		// So low a cap keeps nothing in reserve: only a connection that is given back lets another table on.
		s, mend := withRegistryDown(t, connectionCap, "3")
		plain := byID(db).With("table.whitelist", strings.Join(tables, ","), "errors.retry.delay.max.ms", "500")
		// These records reach the registry by way of the ledger.
		versions := plain.With("topic.prefix", harness.Unique("versions"), "changes.format", "versioned", "message.key", "primary", "reconcile.interval.ms", "3600000")
		s.Create(t, "plain", plain)
		s.Create(t, "versions", versions)
		testrig.Eventually(t, "every table to meet the outage", func() bool {
			all := slices.Concat(s.Progress(t, "plain").Tables, s.Progress(t, "versions").Tables)
			return len(all) == 2*len(tables) && !slices.ContainsFunc(all, func(table progress.Table) bool { return table.Error == "" })
		})
		s.wantHealthy(t, db)
		s.awaitWait(t, "plain", "registry")
		s.awaitWait(t, "versions", "registry")

		mend()
		s.awaitVerdict(t, "plain", "complete")
		for _, table := range tables {
			s.feed(t, plain, table).awaitIDs(t, 1, 2)
			s.feed(t, versions, table).awaitIDs(t, 1, 2)
		}
	})
}

func TestAStreamedViewGivesUpItsConnectionAndIsSentOnce(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, e engine) {
		const rows = 3000
		db := e.orders(t, 1)
		db.Exec(t, "CREATE TABLE wide (id INTEGER NOT NULL, filler VARCHAR(600)); CREATE VIEW everything AS SELECT * FROM wide")
		filler := func(id int) string { return strings.Repeat(fmt.Sprintf("%05d", id), 100) }
		insert(t, db, "wide", 1, rows, func(id int) string { return fmt.Sprintf("%d, '%s'", id, filler(id)) })
		s, mend := withRegistryDown(t, connectionCap, "1")
		c := harness.Connector(db).With("mode", "bulk", "table.types", "VIEW", "table.whitelist", "everything", "poll.interval.ms", "3600000", "errors.retry.delay.max.ms", "500")
		s.Create(t, "view", c)
		s.awaitError(t, "view", "503")
		s.wantHealthy(t, db)

		mend()
		s.awaitVerdict(t, "view", "complete")
		view := s.feed(t, c, "everything")
		equal(t, "ids", sorted(view.ids(t)), upTo(rows))
		records := view.Records(t)
		for i, id := range s.avro.Ints(t, records, "id") {
			equal[any](t, "filler", s.avro.Row(t, records[i].Value)["filler"], filler(int(id)))
		}
	})
}

func TestTablesThatWaitForKafkaInMidRunHoldNoConnection(t *testing.T) {
	t.Parallel()
	broker, db := testrig.StartKafka(t), postgres().orders(t, 1)
	db.Exec(t, "CREATE TABLE quiet (id INTEGER PRIMARY KEY); CREATE TABLE wide (id INTEGER PRIMARY KEY, filler TEXT); INSERT INTO wide VALUES (1, '')")
	s := newSite(t, broker.Address(), harness.Registry(t), connectionCap, "1")
	s.makeStandalone(t)
	s.Start(t)
	// The producer takes so few rows that the rest wait in Send.
	wide := byID(db).With("table.whitelist", "wide", "producer.override.buffer.memory", "2000000")
	s.Create(t, "wide", wide)
	s.Create(t, "orders", inMode(db, "incrementing"))
	s.Create(t, "quiet", byID(db).With("table.whitelist", "quiet"))
	s.AwaitPoll(t, "wide")
	s.AwaitPoll(t, "orders")

	broker.Stop(t)
	const rows = 200
	db.Exec(t, "INSERT INTO wide SELECT id, repeat('x', 100000) FROM generate_series(2, $1::int) id", rows)
	addOrders(t, db, "orders", 2, 2)
	s.awaitWait(t, "wide", "Kafka")
	s.awaitError(t, "orders", "Kafka")
	// A request is confirmed only once it is stored, after the records before it.
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { _, _ = s.Try("POST", "/connectors/orders/resync", nil) }) // It may time out.
	s.awaitWait(t, "orders", "to be stored")
	s.AwaitPoll(t, "quiet")

	broker.Start(t)
	s.feed(t, wide, "wide").awaitDistinct(t, rows)
	s.awaitVerdict(t, "wide", "complete")
}

// lock keeps all readers from some tables, until unlock is called.
func (e engine) lock(t *testing.T, db *testrig.Database, tables []string) (unlock func()) {
	statements := [2]string{"LOCK TABLES " + strings.Join(tables, " WRITE, ") + " WRITE", "UNLOCK TABLES"}
	if e.name == "PostgreSQL" {
		statements = [2]string{"BEGIN; LOCK TABLE " + strings.Join(tables, ", "), "ROLLBACK"}
	}
	conn, err := db.Admin.Conn(t.Context())
	if err == nil {
		_, err = conn.ExecContext(t.Context(), statements[0])
	}
	if err != nil {
		t.Fatal(err)
	}
	unlock = sync.OnceFunc(func() {
		if _, err := conn.ExecContext(context.WithoutCancel(t.Context()), statements[1]); err != nil {
			t.Error(err)
		}
		conn.Close()
	})
	t.Cleanup(unlock)
	return unlock
}

func TestLockedTablesSaySoAndLeaveConnectionsToOthers(t *testing.T) {
	onEachServer(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), standalone(t, connectionCap, "4")
		tables := e.createMany(t, db, 5)
		c := byID(db).With("table.whitelist", strings.Join(tables, ","))
		s.Create(t, "locked", c)
		s.AwaitPoll(t, "locked")
		unlock := e.lock(t, db, tables)
		s.awaitWait(t, "locked", "a lock")
		s.awaitWait(t, "locked", connectionCap)
		s.wantHealthy(t, db)

		s.awaitVerdict(t, "locked", "waiting")
		testrig.Eventually(t, "the task's trace to name the lock", func() bool {
			return strings.Contains(s.Status(t, "locked").Tasks[0].Trace, "waiting for a lock")
		})
		status := harness.Run(t, "status", "locked", "--url", s.URL)
		equal(t, "exit code of status", status.Code, 1)
		contains(t, status.Stdout, "POLLING, waiting", "a lock")
		// A statement that waits on the server is not taken for a dead connection.
		lacks(t, s.Log(), "gone silent")

		unlock()
		s.awaitVerdict(t, "locked", "complete")
	})
}

// blackHole is a proxy that can swallow all that its present connections carry, as a firewall does that
// has forgotten them. It closes nothing, and later connections work.
type blackHole struct {
	db *testrig.Database
	// era rises with each swallow, and mute is set while new connections are swallowed too.
	era  atomic.Int64
	mute atomic.Bool
}

func newBlackHole(t *testing.T, db *testrig.Database) *blackHole {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	h := &blackHole{db: new(*db)}
	h.db.Port = listener.Addr().(*net.TCPAddr).Port //nolint:forcetypeassert // It listens on TCP.
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { h.serve(t.Context(), client, db.Address()) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return h
}

func (h *blackHole) serve(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	era, muted := h.era.Load(), h.mute.Load()
	hangUp := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()
	var ways sync.WaitGroup
	for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
		ways.Go(func() {
			defer hangUp()
			_, _ = io.Copy(sieve{way[0], func() bool { return !muted && h.era.Load() == era }}, way[1]) // However it ends, both sides are closed.
		})
	}
	ways.Wait()
}

// sieve drops what is written while it does not pass.
type sieve struct {
	to     io.Writer
	passes func() bool
}

func (s sieve) Write(data []byte) (int, error) {
	if s.passes() {
		return s.to.Write(data)
	}
	return len(data), nil
}

func TestASilentlyDeadConnectionIsShownAndReplaced(t *testing.T) {
	onEachServer(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), standalone(t)
		// The first begins each poll by reading the clock, and the second with a statement that could be slow.
		connectors := map[string]harness.Settings{}
		var holes []*blackHole
		for name, lookback := range map[string]string{"clock": "60000", "statement": "0"} {
			hole := newBlackHole(t, db)
			holes = append(holes, hole)
			connectors[name] = inMode(hole.db, "incrementing").With("late.lookback.ms", lookback)
			s.Create(t, name, connectors[name])
			s.AwaitPoll(t, name)
		}
		for _, hole := range holes {
			hole.era.Add(1)
		}
		for name := range connectors {
			s.awaitWait(t, name, "the database's answer")
		}
		addOrders(t, db, "orders", 2, 2)
		for _, c := range connectors {
			s.feed(t, c, "orders").awaitIDs(t, 1, 2)
		}
		contains(t, s.Log(), "gone silent")
	})
}

func TestAServerThatDoesNotGreetIsAWaitWithAName(t *testing.T) {
	t.Parallel()
	hole, s := newBlackHole(t, mysql().orders(t, 1)), standalone(t)
	s.Create(t, "orders", inMode(hole.db, "incrementing"))
	s.AwaitPoll(t, "orders")
	s.Call(t, http.StatusAccepted, "PUT", "/connectors/orders/pause", nil)
	s.AwaitTasks(t, "orders", 1, "PAUSED")
	hole.mute.Store(true)
	s.Call(t, http.StatusAccepted, "PUT", "/connectors/orders/resume", nil)
	s.awaitWait(t, "orders", "to accept a connection")
	s.awaitError(t, "orders", "the search for tables is waiting for the database server to accept")
}

func TestASlowStatementIsNamedAndLeftToFinish(t *testing.T) {
	onEachServer(t, func(t *testing.T, e engine) {
		db, s := e.orders(t, 1), standalone(t)
		// Longer than a dead connection is waited for.
		query := "SELECT id, SLEEP(13) AS slept FROM orders"
		if e.name == "PostgreSQL" {
			query = "SELECT id, pg_sleep(13)::text AS slept FROM orders"
		}
		c := harness.Connector(db).With("mode", "bulk", "query", query, "poll.interval.ms", "3600000")
		s.Create(t, "slow", c)
		s.awaitWait(t, "slow", "a statement that it is working on")
		s.feed(t, c, "").awaitIDs(t, 1)
		lacks(t, s.Log(), "gone silent")
	})
}
